/* The facts about a run that head its trace. No variable of the environment is among them, but for
 * the rank and gpuheap's own. */
#ifndef GPUHEAP_RECORD_DESCRIBE_H
#define GPUHEAP_RECORD_DESCRIBE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/options.h"

void describe_run(const struct options *options, bool cuda);
void describe_number(const char *key, uint64_t value);

#endif
