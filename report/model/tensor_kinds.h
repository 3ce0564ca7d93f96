/* What each tensor is for, judged by where it was made, what it outlived and what freed it. */
#ifndef GPUHEAP_REPORT_MODEL_TENSOR_KINDS_H
#define GPUHEAP_REPORT_MODEL_TENSOR_KINDS_H

#include "report/model/stages.h"

/* Symbol, key in JSON, and words. */
#define TENSOR_KIND_ROWS(X)                                  \
    X(PARAMETER, "parameters", "parameters")                 \
    X(GRADIENT, "gradients", "gradients")                    \
    X(OPTIMIZER_STATE, "optimizer_state", "optimizer state") \
    X(ACTIVATION, "activations", "activations")              \
    X(TEMPORARY, "temporaries", "temporaries")               \
    X(OTHER, "other", "other")

enum tensor_kind {
#define X(symbol, ...) TENSOR_##symbol,
    TENSOR_KIND_ROWS(X)
#undef X
    TENSOR_KINDS
};

/* A device when its tensors were at their peak. */
struct peak_split {
    uint64_t bytes[TENSOR_KINDS];
    uint64_t idle;    /* in the framework's cache */
    uint64_t outside; /* the process's other allocations, such as NCCL's */
    uint64_t peaks;   /* the pass's own */
};

const char *tensor_kind_key(enum tensor_kind kind);
const char *tensor_kind_words(enum tensor_kind kind);

/* A tensor's `kind` is set for the passes after this one: when it is freed, or else at the end. */

/* After the scan, for a space of tensors. NULL if the peak's owners were folded away. */
const struct peak_split *space_peak_split(const struct space *space);

/* Whether any of it is of a kind other than "other". */
bool peak_split_is_telling(const struct peak_split *split);

#endif
