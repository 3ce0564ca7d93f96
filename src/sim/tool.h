/* Running another program from inside the user's: the C++ compiler, or cuobjdump. */
#ifndef GPUHEAP_SIM_TOOL_H
#define GPUHEAP_SIM_TOOL_H

#include <spawn.h>

/* Runs it to its end, with nothing preloaded. Returns 0 or an errno value. There is no exit status,
 * as the user's program may ignore SIGCHLD: judge by what the tool has made. */
int tool_run(const char **words, const posix_spawn_file_actions_t *actions);

#endif
