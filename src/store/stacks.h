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

/* Where else than at their paths to look for modules; see struct binary. */
void stacks_set_program(struct stacks *stacks, const char *spool, uint64_t pid);

/* Stores the sites of the stacks that were added. Call it before each commit. */
void stacks_flush(struct stacks *stacks);

void stacks_add_module(struct stacks *stacks, const struct spool_module *module);
void stacks_add_python_place(struct stacks *stacks, uint32_t id, const struct symbol *place);
/* Gives the Python places so far that lie in `file` the name of a notebook's cell. */
void stacks_name_cell(struct stacks *stacks, const char *file, unsigned number);
void stacks_add(struct stacks *stacks, const struct spool_stack *stack);
void stacks_add_resolved(struct stacks *stacks, uint32_t id, const struct ingest_frame *frames,
                         size_t depth);

/* Gives symbols to the frames that have no line, from `files`: paths by build id. Returns the
 * number of modules that have a file there. */
unsigned stacks_resolve_again(struct stacks *stacks, GHashTable *files);

#endif
