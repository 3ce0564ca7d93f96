/* Tells a trace's own process from the others in NVML's readings. In a container NVML may give the
 * host's process ids, and then only the sizes can tell. */
#ifndef GPUHEAP_REPORT_MODEL_NVML_H
#define GPUHEAP_REPORT_MODEL_NVML_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One process in one reading. */
struct nvml_row {
    uint64_t time_ns;
    int32_t device;
    bool asked;
    uint64_t pid;
    uint64_t bytes;
};

/* What has been learnt about one process on one device. It starts zeroed. */
struct nvml_process {
    uint64_t readings;
    uint64_t pid; /* NVML's number for it, or 0 */
    bool by_size; /* that is not its own number */
    bool has_first;
    uint64_t first_bytes; /* its figure before it had allocated: that of its context */

    /* These point into the caller's rows. */
    const struct nvml_row *first, *last;
    size_t first_count, last_count;
    uint64_t last_known;
};

struct nvml_split {
    bool found;
    uint64_t own;
    uint64_t others; /* at least */
};

/* Takes the next reading, whose rows must outlive `process`. `known` is what the trace says that it
 * held then, without estimates, and `fresh` that it had not allocated yet. */
struct nvml_split nvml_split(struct nvml_process *process, const struct nvml_row *rows,
                             size_t count, uint64_t own_pid, uint64_t known, bool fresh);

#endif
