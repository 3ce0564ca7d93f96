/* The order in which the causes of a failed allocation are tried. docs/commands.md has each. */
#include "report/findings/causes.h"

#include "report/findings/words.h"

/* The last always applies. */
#define CAUSES(X)                  \
    X(limit_cause)                 \
    X(too_large_cause)             \
    X(framework_limit_cause)       \
    X(locks_cause)                 \
    X(segment_fragmentation_cause) \
    X(framework_cache_cause)       \
    X(pool_reserve_cause)          \
    X(other_process_cause)         \
    X(other_thread_cause)          \
    X(unattributed_cause)          \
    X(fragmentation_cause)         \
    X(unknown_cause)               \
    X(live_data_cause)

#define X(name) extern const struct oom_cause name;
CAUSES(X)
#undef X

const struct oom_cause *autopsy_cause(const struct autopsy *autopsy)
{
    static const struct oom_cause *const causes[] = {
#define X(name) &(name),
        CAUSES(X)
#undef X
    };
    size_t i = 0;

    while (i + 1 < G_N_ELEMENTS(causes) && !causes[i]->applies(autopsy))
        i++;
    return causes[i];
}

void say_largest_holder(GString *text, const struct autopsy *autopsy, uint64_t whole, bool locked)
{
    g_autoptr(GArray) holders = autopsy_holders(autopsy);

    for (guint i = 0; i < holders->len; i++) {
        const struct holder *holder = &g_array_index(holders, struct holder, i);

        if (holder->locked == locked) {
            say(text, ", %s of it %s %s",
                holder->amount.bytes == whole ? "all" : text_bytes(holder->amount.bytes).s,
                locked ? "locked by" : "from", holder->stack->site->label);
            return;
        }
    }
}
