/* Recording the pieces that a framework's cache cuts from its allocations. The framework may hold
 * its own allocator's lock during any of these calls, so none of them calls back into it. */
#ifndef GPUHEAP_HOOKS_FRAMEWORKS_SUBALLOC_H
#define GPUHEAP_HOOKS_FRAMEWORKS_SUBALLOC_H

#include "format/event.h"

struct suballoc {
    enum event_framework framework;
    uint64_t address;
    uint64_t bytes;
    int device;
    uint8_t flags; /* enum event_flag */
};

void suballoc_open(const struct suballoc *piece);

/* Call it before the framework can hand the memory out again. `bytes` and `device` are used only
 * for a piece from before the recording began. */
void suballoc_close(const struct suballoc *piece);

/* Closes every piece that overlaps the range. */
void suballoc_close_within(uint64_t address, uint64_t bytes);

/* A request that the framework gave up on. `reserved` is all that its cache holds on the device. */
void suballoc_failed(const struct suballoc *request, uint64_t reserved);

#endif
