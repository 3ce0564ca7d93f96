/* A snapshot of PyTorch's allocator, as torch.cuda.memory._dump_snapshot() writes it: the segments
 * and blocks that existed at one moment, and the history of what led up to it. */
#ifndef GPUHEAP_STORE_IMPORT_SNAPSHOT_H
#define GPUHEAP_STORE_IMPORT_SNAPSHOT_H

#include "store/import/frames.h"

enum snapshot_action {
    SNAPSHOT_SEGMENT_OPEN,
    SNAPSHOT_SEGMENT_CLOSE,
    SNAPSHOT_BLOCK_OPEN,
    SNAPSHOT_BLOCK_CLOSE,    /* the program has let go, though another stream may still use it */
    SNAPSHOT_BLOCK_REUSABLE, /* and now none does */
    SNAPSHOT_FAILURE,        /* `address` is the bytes that were free on the device */
};

struct snapshot_entry {
    uint64_t address;
    uint64_t bytes;   /* of a block in the history: as requested */
    uint64_t unix_us; /* 0 where unknown */
    uint32_t stack;
    int32_t device;
    enum snapshot_action action;
    /* A part of an expandable segment. Such ranges are cut wherever another starts or ends, so
     * that each part is mapped and unmapped as a whole. */
    bool mapped;
};

struct snapshot {
    GArray *history;        /* struct snapshot_entry, of all devices, by time */
    GArray *final;          /* the same, for opening what existed at the end */
    uint32_t earlier_stack; /* stands for the frames of what came before the history */
};

/* Adds its stacks to the trace. Clear it afterwards, even if this fails. */
bool snapshot_decode(struct snapshot *snapshot, const struct pickle_value *root,
                     struct ingest *ingest, GError **error);
void snapshot_clear(struct snapshot *snapshot);

#endif
