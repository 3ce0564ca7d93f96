/* Stores modules and stacks, and gives each frame its symbols the first time that it is seen. */
#ifndef GPUHEAP_STORE_STACKS_H
#define GPUHEAP_STORE_STACKS_H

#include "format/spool.h"
#include "store/db.h"
#include "store/ingest.h"
#include "store/symbols.h"

struct stacks;

struct stacks *stacks_new(struct db *db);
void stacks_free(struct stacks *stacks);

void stacks_add_module(struct stacks *stacks, const struct spool_module *module);
void stacks_add_python_place(struct stacks *stacks, uint32_t id, const struct symbol *place);
void stacks_add(struct stacks *stacks, const struct spool_stack *stack);
void stacks_add_resolved(struct stacks *stacks, uint32_t id, const struct ingest_frame *frames,
                         size_t depth);

/* Gives symbols to the frames that have no line, from `files`: paths by build id. Returns the
 * number of modules that have a file there. */
unsigned stacks_resolve_again(struct stacks *stacks, GHashTable *files);

#endif
