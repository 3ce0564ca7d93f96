#ifndef GPUHEAP_RECORD_WRITER_START_H
#define GPUHEAP_RECORD_WRITER_START_H

/* Gets a writer started for a spool, without the program gaining a child, a signal or a descriptor.
 * Returns 0 or an errno value. */
int writer_start(const char *spool);

#endif
