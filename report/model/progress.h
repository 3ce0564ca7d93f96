/* A line on stderr that shows how far long work has come. Only a terminal gets it. */
#ifndef GPUHEAP_REPORT_MODEL_PROGRESS_H
#define GPUHEAP_REPORT_MODEL_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress {
    unsigned part; /* of `parts`, from 0 */
    unsigned parts;
    uint64_t next_ns;
    bool terminal;
    bool shown;
};

struct progress progress_begin(unsigned parts);

/* `fraction` is of the current part. */
void progress_update(struct progress *progress, double fraction);
void progress_end(struct progress *progress);

#endif
