#include "hooks/use/missed.h"

#include "format/use.h"
#include "hooks/capture.h"
#include "hooks/use/blocks.h"
#include "record/cupti.h"

/* CUPTI's record of a kernel costs more than all else that is done for a launch, so it counts only
 * during this many. A library that goes around the hooks does so from its first launch. */
#define LAUNCHES_CHECKED 10000
#define GRAPHS_CHECKED 100

static _Atomic uint64_t kernels, graphs;

void missed_start(void)
{
    cupti_count_kernels(true);
}

void missed_count(const struct work *launch)
{
    if (capture_active(launch->stream))
        return;
    if (launch->kind == WORK_GRAPH ? ++graphs == GRAPHS_CHECKED : ++kernels == LAUNCHES_CHECKED)
        cupti_count_kernels(false);
}

void missed_check(void)
{
    uint64_t alone = cupti_kernels_seen(false), in_graphs = cupti_kernels_seen(true);

    if (work_unseen)
        blocks_give_up(USE_UNKNOWN_CALL);
    else if (alone > kernels || (in_graphs && !graphs))
        blocks_give_up(USE_MISSED_LAUNCHES);
}
