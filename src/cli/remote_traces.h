/* Traces of a run's processes that could not reach its socket: those on other hosts, as under
 * `gpuheap run srun`, or in a container. Each has started a writer of its own. */
#ifndef GPUHEAP_CLI_REMOTE_TRACES_H
#define GPUHEAP_CLI_REMOTE_TRACES_H

#include <glib.h>
#include <time.h>

/* Adds those that the absolute pattern could have named, and that carry the name of the run. */
void remote_traces_find(const char *pattern, const char *run, time_t started, GPtrArray *traces);

#endif
