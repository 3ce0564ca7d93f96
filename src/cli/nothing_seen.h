/* Why `gpuheap run` saw no allocation: by evidence if there is any, and else what it may be. */
#ifndef GPUHEAP_CLI_NOTHING_SEEN_H
#define GPUHEAP_CLI_NOTHING_SEEN_H

#include "cli/child.h"
#include "cli/run_options.h"
#include "cli/writers.h"

/* `has_trace` says that some process got as far as starting CUDA. */
void nothing_seen_explain(const struct run_options *options, const struct child *child,
                          const struct writers *writers, bool has_trace);

#endif
