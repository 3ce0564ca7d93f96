/* The layers of the timeline, from the bottom up. report/html/web/memory.js names them. */
#ifndef GPUHEAP_REPORT_HTML_LAYERS_H
#define GPUHEAP_REPORT_HTML_LAYERS_H

#include "report/model/trace.h"

enum layer {
    LAYER_POOLED,
    LAYER_LIVE,
    LAYER_ROUNDING,
    LAYER_LOCKED,
    LAYER_RESERVED,
    LAYER_DEVICE,
    LAYERS
};

/* The top edge of each layer, which includes those below it. */
struct layers {
    uint64_t top[LAYERS];
};

static inline struct layers layers_of(const struct levels *levels)
{
    return (struct layers){{
        [LAYER_POOLED] = levels->live - levels->outside,
        [LAYER_LIVE] = levels->live,
        [LAYER_ROUNDING] = levels->live + levels->rounding,
        [LAYER_LOCKED] = levels->live + levels->rounding + levels->locked,
        [LAYER_RESERVED] = levels->reserved,
        [LAYER_DEVICE] = levels->reserved + levels->others,
    }};
}

#endif
