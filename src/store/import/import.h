/* Makes a trace from a snapshot of PyTorch's allocator. */
#ifndef GPUHEAP_STORE_IMPORT_IMPORT_H
#define GPUHEAP_STORE_IMPORT_IMPORT_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct import_counts {
    uint64_t tensors;
    uint64_t earlier_tensors; /* of those, the ones from before the history began */
    uint64_t entries;         /* of the history */
};

/* `trace` must be missing or empty. After a failure, what it holds is of no use. */
bool import_snapshot(const char *snapshot, const char *trace, struct import_counts *counts,
                     GError **error);

#endif
