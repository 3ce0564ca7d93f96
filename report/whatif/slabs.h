/* How the driver packs small blocks: each goes into the first gap that fits it, in the first slab
 * of 2 MiB that has one. A zeroed struct has no slab. */
#ifndef GPUHEAP_REPORT_WHATIF_SLABS_H
#define GPUHEAP_REPORT_WHATIF_SLABS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct slabs {
    size_t room;       /* for slabs; 0 or a power of two */
    GArray **gaps;     /* of each slab, by offset; NULL where there is no slab */
    uint32_t *largest; /* a heap-ordered tree, whose leaves are each slab's largest gap */
    size_t first_free; /* no number below this is without a slab */
};

/* Whether a block of this size fits without a new slab. */
bool slabs_have_gap(const struct slabs *slabs, uint32_t size);

/* Returns the block's place: its slab's number times the size of a slab, plus its offset. */
uint64_t slabs_take(struct slabs *slabs, uint32_t size);

/* True if that was its slab's last block, and the slab is gone. */
bool slabs_give_back(struct slabs *slabs, uint64_t place, uint32_t size);

void slabs_clear(struct slabs *slabs);

#endif
