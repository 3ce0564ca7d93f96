/* The site of a stack: the frame that reports blame, and that the view `sites` gives. It is the
 * innermost frame of the user's own code that is no wrapper. Failing that, it is in an installed
 * package, a wrapper or a library frame. */
#ifndef GPUHEAP_STORE_SITES_H
#define GPUHEAP_STORE_SITES_H

#include "store/db.h"
#include "store/frames.h"

/* The site's place among classified frames, which are innermost first. */
uint32_t sites_find(const struct frame *const *frames, uint32_t depth);

/* What says more about a site that only starts a model or a backward pass: the innermost line of an
 * installed package, or the autograd node. NULL if the site calls neither. */
const struct frame *sites_find_inner(const struct frame *const *frames, uint32_t site_depth);

/* Stores the sites of the stacks whose ids, as int64_t, are in the array. */
void sites_store(struct db *db, const GArray *stack_ids);

/* The same for all stacks, after their symbols have changed. */
void sites_store_all(struct db *db);

#endif
