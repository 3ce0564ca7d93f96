/* All that the page shows of one process, gathered while its trace is scanned. */
#ifndef GPUHEAP_REPORT_HTML_PROCESS_H
#define GPUHEAP_REPORT_HTML_PROCESS_H

#include "report/html/space.h"

#define PHASE_LANES 4

struct process_views {
    struct trace *trace;
    double share;      /* of the page's room */
    GPtrArray *spaces; /* struct space_views, as in trace.spaces */

    /* What activity_gather() finds. */
    struct lane phases[PHASE_LANES];
    uint64_t phase_ends[PHASE_LANES];
    uint64_t deep_ranges; /* those for which no lane was free */
    struct lane gaps;
    GHashTable *kernels; /* struct kernel, by name */
    GStringChunk *names;
};

/* These three follow a pass's begin, event and end. The last must be called even if the first
 * set `error`. */
struct process_views *process_views_new(struct trace *trace, double share, GError **error);
void process_views_event(struct process_views *views, const struct change *change);
bool process_views_finish(struct process_views *views, GError **error);

void process_views_free(void *views);

/* Finds or adds. */
struct space_views *process_views_space(struct process_views *views, const struct space *space);

/* All but the spaces, which can wait until the catalog is full. */
json_t *process_views_json(struct process_views *views, enum memory_class main_class,
                           struct catalog *catalog);
json_t *process_views_spaces_json(struct process_views *views, struct catalog *catalog);

#endif
