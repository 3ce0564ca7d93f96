/* A pool's back end that only counts. It rounds and packs as the driver does, and its calls finish
 * at once. A context is a struct model_device. For one thread only. */
#ifndef GPUHEAP_REPORT_WHATIF_MODEL_H
#define GPUHEAP_REPORT_WHATIF_MODEL_H

#include "base/map.h"
#include "pool/backend.h"
#include "report/whatif/slabs.h"

struct model_counts {
    uint64_t calls; /* that take or return memory: allocate, free, create and release */
    uint64_t maps;
    uint64_t unmaps;
    uint64_t peak_reserved; /* on any one device */
};

struct model_device {
    int ordinal;
    uint64_t capacity;
    uint64_t reserved;
    struct slabs slabs;
    uint64_t slab_address; /* where its slabs start; 0 before the first */
};

/* Starts zeroed. */
struct model {
    struct model_counts counts;
    struct map devices; /* by ordinal */
    uint64_t now_ns;
    uint64_t last_address;
    uint64_t chunks;
};

extern const struct pool_backend model_backend;

/* Makes the back end's calls go to this model. */
void model_select(struct model *chosen);
void model_clear(struct model *model);

/* Finds a device of the selected model, or adds it with this capacity. */
struct model_device *model_device(int ordinal, uint64_t capacity);

/* One driver call each, of exactly this size. The first returns a pool_status. */
int model_take(struct model_device *device, uint64_t size);
void model_give_back(struct model_device *device, uint64_t size);

#endif
