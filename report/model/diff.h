/* What changed between two runs, by site. Sites are matched by function, file name and their order
 * within the function, so a rebuild or an edit that shifts lines does not part them. */
#ifndef GPUHEAP_REPORT_MODEL_DIFF_H
#define GPUHEAP_REPORT_MODEL_DIFF_H

#include "report/model/analysis.h"

/* Allocations of device memory, or tensors. The totals of a side that lacks the site are zero. */
struct diff_row {
    const struct site *old_site; /* NULL for a new site */
    const struct site *new_site; /* NULL for one that is gone */
    struct totals old;
    struct totals new;
    enum memory_class class;
};

/* The site as it now is, or as it was if it is gone. */
static inline const struct site *diff_row_site(const struct diff_row *row)
{
    g_assert(row->new_site || row->old_site);
    return row->new_site ? row->new_site : row->old_site;
}

struct diff {
    const struct analysis *old;
    const struct analysis *new;
    GArray *rows; /* struct diff_row: those that changed, what grew most first */
    unsigned unchanged;
    enum memory_class main_class; /* CLASS_TENSOR if it is that of both runs */
    char *verdict;                /* a sentence */
};

/* Both analyses must have run, and must outlive the result. */
struct diff *diff_new(const struct analysis *old, const struct analysis *new);

/* Whether both runs split the same helpers by caller. If not, their sites cannot be matched. */
bool diff_helpers_agree(const struct analysis *old, const struct analysis *new);

void diff_free(struct diff *diff);

#endif
