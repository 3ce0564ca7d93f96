/* The passes of every scan. One may use the results of those above it. */
#include "report/model/pass.h"

#define PASSES(X)        \
    X(phases_pass)       \
    X(leaks_pass)        \
    X(tallies_pass)      \
    X(totals_pass)       \
    X(growth_pass)       \
    X(account_pass)      \
    X(spills_pass)       \
    X(regrowths_pass)    \
    X(autopsy_pass)      \
    X(level_log_pass)    \
    X(uses_pass)         \
    X(plan_pass)         \
    X(stages_pass)       \
    X(tensor_kinds_pass) \
    X(steps_pass)        \
    X(lives_pass)        \
    X(retention_pass)    \
    X(gain_pass)         \
    /* Add rows above this line. */

#define X(name) extern const struct pass name;
PASSES(X)
#undef X

const struct pass *const passes[] = {
#define X(name) &(name),
    PASSES(X) NULL,
#undef X
};

void *trace_pass_state(const struct trace *trace, const struct pass *pass)
{
    size_t i = 0;

    while (passes[i] && passes[i] != pass)
        i++;
    g_assert(passes[i]);
    return trace->pass_states[i];
}

void **pass_states_new(void)
{
    void **states = g_new0(void *, G_N_ELEMENTS(passes));

    for (size_t i = 0; passes[i]; i++)
        states[i] = g_malloc0(passes[i]->size);
    return states;
}

void pass_states_free(void **states)
{
    for (size_t i = 0; passes[i]; i++) {
        if (passes[i]->clear)
            passes[i]->clear(states[i]);
        g_free(states[i]);
    }
    g_free(states);
}
