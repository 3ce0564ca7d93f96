/* Keeps a trace under its size limit. The oldest events fold into totals and levels, as reader.h
 * describes; the oldest CUPTI records and NVTX ranges are only counted. Whichever of the
 * three takes the most room gives way first. */
#ifndef GPUHEAP_STORE_FOLD_H
#define GPUHEAP_STORE_FOLD_H

#include "store/db.h"

/* Call it in a write transaction, with `progress` up to date. The limit is passed only when what
 * must stay is itself too large. */
void fold_to_limit(struct db *db, uint64_t max_bytes);

#endif
