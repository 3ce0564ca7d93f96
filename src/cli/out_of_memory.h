/* GLib ends a process whose memory runs out with a trap and a core file. This makes it one line. */
#ifndef GPUHEAP_CLI_OUT_OF_MEMORY_H
#define GPUHEAP_CLI_OUT_OF_MEMORY_H

void out_of_memory_watch(void);

/* The exit status for it, where that is not EXIT_FAILURE. */
void out_of_memory_set_status(int status);

#endif
