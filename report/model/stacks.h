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

struct frame {
    const char *function; /* demangled; empty when unknown */
    const char *file;     /* empty when unknown */
    const char *module;
    uint64_t address; /* in the module, where that is all that is known; else 0 */
    uint32_t line;    /* 0 when unknown */
    uint32_t index;   /* in symbols.frames */
    bool library;     /* CUDA, Thrust, the C and C++ libraries, gpuheap or a framework */
    bool cuda_entry;
    bool wrapper;  /* by its name, it only allocates or frees for its caller */
    bool alloc_fn; /* the user says so, and of all that it calls too */
};

/* The innermost frame of the user's own code that is no wrapper. Failing that, a wrapper or a
 * library frame. */
struct site {
    const struct frame *frame;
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

/* A function's name without its return type, template arguments and parameters. Caller frees. */
char *frame_short_function(const struct frame *frame);

/* As a site's label. Caller frees. */
char *frame_label(const struct frame *frame);

bool frame_is_python(const struct frame *frame);
bool frame_is_library(const struct frame *frame);
bool frame_is_wrapper(const struct frame *frame);

/* Whether a pattern, with * and ?, matches the function's whole or short name. */
bool frame_matches(const struct frame *frame, char *const *patterns, size_t count);

/* Whether it is one of CUDA's calls that allocate or free. */
bool frame_is_cuda_entry(const struct frame *frame);

/* The shared copy of a string, made safe to print. */
const char *symbols_text(struct symbols *symbols, const char *text);

#endif
