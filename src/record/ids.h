/* The ids under which things were written to the trace, by their contents, so that a stack or a
 * library that comes again is not written again. Only 96 bits of a hash of each are kept. A zeroed
 * struct is empty. The caller serialises all calls. */
#ifndef GPUHEAP_RECORD_IDS_H
#define GPUHEAP_RECORD_IDS_H

#include "base/map.h"

struct ids {
    struct map by_digest;
    uint32_t last;
};

struct digest {
    uint64_t key, check;
};

/* Adds bytes to a digest, which starts out zeroed. */
void digest_add(struct digest *digest, const void *bytes, size_t count);

/* 0 if there is none. */
uint32_t ids_find(const struct ids *ids, struct digest digest);

/* Call it once something has been written under the id `last + 1`, which it returns. */
uint32_t ids_add(struct ids *ids, struct digest digest);

/* For a new trace. */
void ids_clear(struct ids *ids);

#endif
