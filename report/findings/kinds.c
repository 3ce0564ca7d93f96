/* The kinds of finding. Each is defined in the file of its name, and described in docs/commands.md.
 */
#include "report/findings/findings.h"

#define KINDS(X)                 \
    X(out_of_memory_finding)     \
    X(spill_finding)             \
    X(bad_free_finding)          \
    X(lost_events_finding)       \
    X(leak_finding)              \
    X(growth_finding)            \
    X(forgotten_lock_finding)    \
    X(outlier_finding)           \
    X(hidden_copy_finding)       \
    X(churn_finding)             \
    X(release_threshold_finding) \
    X(gc_storm_finding)          \
    X(free_wait_finding)         \
    X(unused_finding)            \
    X(late_free_finding)         \
    X(early_alloc_finding)       \
    X(dead_write_finding)        \
    X(idle_finding)              \
    X(kept_tensors_finding)      \
    X(kept_graph_finding)        \
    X(cycle_finding)             \
    X(no_grad_finding)           \
    /* Add rows above this line. */

#define X(name) extern const struct finding_kind name;
KINDS(X)
#undef X

const struct finding_kind *const finding_kinds[] = {
#define X(name) &(name),
    KINDS(X) NULL,
#undef X
};
