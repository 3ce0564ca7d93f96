/* A frame of a stack, and whose code it is. The writer and the reports judge frames alike. */
#ifndef GPUHEAP_STORE_FRAMES_H
#define GPUHEAP_STORE_FRAMES_H

#include <stdbool.h>
#include <stdint.h>

/* What stack_frames has as the module of a Python frame. */
#define PYTHON_MODULE_NAME "<python>"
/* And of a native frame from a PyTorch snapshot, which names no module. */
#define SNAPSHOT_MODULE_NAME "<native>"

struct frame {
    const char *function; /* demangled; empty when unknown */
    const char *file;     /* empty when unknown */
    const char *module;
    uint64_t address; /* in the module, where that is all that is known; else 0 */
    uint32_t line;    /* 0 when unknown */
    uint32_t index;   /* for reports: in symbols.frames */
    bool library;     /* CUDA, Thrust, the C and C++ libraries, gpuheap or a framework */
    bool installed;   /* Python code of any other package, such as a model of transformers */
    bool cuda_entry;
    bool wrapper;  /* by its name, it only allocates or frees for its caller */
    bool alloc_fn; /* the user says so, and of all that it calls too */
};

/* Sets `library`, `installed`, `cuda_entry` and `wrapper`. */
void frame_classify(struct frame *frame);

/* A function's name without its return type, template arguments and parameters. Caller frees. */
char *frame_short_function(const struct frame *frame);

bool frame_is_python(const struct frame *frame);
bool frame_is_wrapper(const struct frame *frame);

/* Whether it runs one node of a backward pass, such as MulBackward0. */
bool frame_is_autograd_node(const struct frame *frame);

static inline bool frame_is_users(const struct frame *frame)
{
    return !frame->library && !frame->installed;
}

/* Whether a source file belongs to CUDA, a language's own library or a framework. */
bool frame_file_is_library(const char *file);

#endif
