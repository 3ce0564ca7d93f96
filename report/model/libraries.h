/* Which library an allocation was made by, such as NCCL or cuDNN. */
#ifndef GPUHEAP_REPORT_MODEL_LIBRARIES_H
#define GPUHEAP_REPORT_MODEL_LIBRARIES_H

#include "report/model/pass.h"

/* Any further ones count as the program. */
#define LIBRARIES_KEPT 24

/* It starts zeroed. */
struct libraries {
    const char *names[LIBRARIES_KEPT]; /* safe to print; the first is NULL, for the program */
    unsigned last;
    struct map of_usage;
};

/* The index of the usage's library in `names`. */
unsigned libraries_find(struct libraries *libraries, const struct usage *usage);

void libraries_clear(struct libraries *libraries);

#endif
