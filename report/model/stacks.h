/* Frames, stacks and sites. Frames and sites are shared by all the traces of an analysis, so equal
 * ones have equal pointers. Their text is valid UTF-8 with no control characters, and never NULL.
 */
#ifndef GPUHEAP_REPORT_MODEL_STACKS_H
#define GPUHEAP_REPORT_MODEL_STACKS_H

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "report/model/totals.h"
#include "store/frames.h"

/* A frame that is blamed for memory; see store/sites.h. */
struct site {
    const struct frame *frame;
    /* The installed package's line or the autograd node that it led to, or NULL. A frame has a site
     * for each. */
    const struct frame *inner;
    const char *label; /* "solve at solver.cu:42", or what is known of that */
    uint32_t index;    /* in symbols.sites */
    /* Over all traces, once the analysis has run. `at_peak` is at the highest peak of the class. */
    struct totals totals[MEMORY_CLASSES];
};

struct stack {
    uint32_t id; /* in its trace; stack 0 has no frames */
    uint32_t depth;
    uint32_t site_depth; /* where the site's frame is */
    struct site *site;
    const struct frame *frames[]; /* innermost first, inlined ones included */
};

struct symbols {
    GPtrArray *frames; /* struct frame */
    GPtrArray *sites;  /* struct site */
    GHashTable *frame_set;
    GHashTable *site_of_frame;
    GStringChunk *text;
    char **alloc_fns; /* patterns for frame_matches(), ending with NULL; or NULL */
};

void symbols_init(struct symbols *symbols);
void symbols_clear(struct symbols *symbols);

/* The shared copy of a frame, whose strings may be NULL or malformed. */
const struct frame *symbols_frame(struct symbols *symbols, struct frame raw);

/* Free the result with g_free(). */
struct stack *symbols_stack(struct symbols *symbols, uint32_t id, const struct frame *const *frames,
                            uint32_t depth);

/* The shared site of a frame. */
struct site *symbols_site(struct symbols *symbols, const struct frame *frame);

/* As a site's label. Caller frees. */
char *frame_label(const struct frame *frame);

/* Whether a pattern, with * and ?, matches the function's whole or short name. In Fortran, Go and
 * Rust, where the compiler adds the module's name, the pattern may leave that out. */
bool frame_matches(const struct frame *frame, char *const *patterns, size_t count);

/* The shared copy of a string, made safe to print. */
const char *symbols_text(struct symbols *symbols, const char *text);

#endif
