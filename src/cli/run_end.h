/* The end of `gpuheap run`: the summary, the report, and where the files are. */
#ifndef GPUHEAP_CLI_RUN_END_H
#define GPUHEAP_CLI_RUN_END_H

#include <time.h>

#include "cli/child.h"
#include "cli/job.h"
#include "cli/run_options.h"
#include "cli/writers.h"

/* Whatever goes wrong here is said on stderr, and does not change the run's exit status. */
void run_end(const struct run_options *options, const struct child *child,
             const struct writers *writers, const struct job *job, time_t started);

#endif
