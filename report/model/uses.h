/* When each block of device memory was used, in a trace that was recorded with --track-use. */
#ifndef GPUHEAP_REPORT_MODEL_USES_H
#define GPUHEAP_REPORT_MODEL_USES_H

#include "report/model/autopsy.h"

/* Allocations, frees and uses lie on one axis of *places*, on which no two of them coincide, even
 * where the clock gave them one time. A use takes up one place. */
#define PLACES_PER_NS 4

static inline uint64_t place_ns(uint64_t place)
{
    return place == NEVER ? NEVER : place / PLACES_PER_NS;
}

/* What is known of a block's use. Only the first two allow advice. */
enum knowledge {
    KNOWN_USED,
    KNOWN_UNUSED,
    UNKNOWN_UNFINISHED, /* the trace ends without its uses */
    UNKNOWN_IN_MEMORY,
    UNKNOWN_IN_TENSOR_MAP,
    UNKNOWN_IN_TEXTURE,
    UNKNOWN_IN_GRAPH,
    UNKNOWN_SHARED,
    UNKNOWN_WORK,
    UNKNOWN_LIBRARY, /* a library's own, which the program cannot free */
    UNKNOWN_SEGMENT, /* its tensors are judged in its place */
    KNOWLEDGES
};

struct use {
    uint64_t place;
    uint32_t stack;
};

struct use_gap {
    struct use from, to;
    bool quiet; /* nothing was allocated in it */
};

struct dead_write {
    struct use write, overwrite;
    uint64_t bytes; /* with later dead writes of the same line */
};

/* One allocation or tensor. */
struct block_history {
    uint64_t id;
    uint64_t bytes;
    uint64_t start, end; /* places; `end` is NEVER if it was not freed */
    const struct usage *usage;
    uint32_t free_stack;
    struct use first, last;
    struct use second;       /* only if there is a dead write, or it `starts_filled` */
    GArray *gaps;            /* struct use_gap, or NULL: only a few of the longest */
    struct dead_write *dead; /* or NULL */
    uint8_t knowledge;
    uint8_t memory;
    bool starts_filled; /* its first use was a fill or a copy from the host, which could wait */
};

struct uses {
    bool asked;           /* the run had the option */
    const char *withheld; /* why nothing can be concluded, as a clause; or NULL */
    bool cut_short;       /* the program failed or did not end, so later uses may be missing */
    const struct autopsy *failure; /* the out-of-memory that it gave up at, or NULL */
    GArray *histories; /* struct block_history, by id; NULL unless asked and not withheld */

    /* The pass's own. */
    uint64_t place;
    GHashTable *callers;
};

const struct uses *trace_uses(const struct trace *trace);

/* NULL if there is none. */
const struct block_history *uses_history(const struct uses *uses, uint64_t block);

/* The stack of a use, whose site is the line that launched or copied. Never NULL. */
const struct stack *uses_stack(struct trace *trace, struct use use);

/* Why such a block gets no advice, to follow a size: "whose address is in a texture". */
const char *knowledge_text(enum knowledge knowledge);

#endif
