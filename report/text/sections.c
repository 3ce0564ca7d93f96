/* The sections of the summary, in order. Each is defined in the file of its name. */
#include "report/text/summary.h"

#define SECTIONS(X)      \
    X(totals_section)    \
    X(findings_section)  \
    X(plan_section)      \
    X(sites_section)     \
    X(training_section)  \
    X(accounts_section)  \
    X(phases_section)    \
    X(processes_section) \
    X(gpus_section)      \
    X(gain_section)      \
    /* Add rows above this line. */

#define X(name) extern const struct summary_section name;
SECTIONS(X)
#undef X

static const struct summary_section *const sections[] = {
#define X(name) &(name),
    SECTIONS(X)
#undef X
};

void summary_print(const struct verdict *verdict, FILE *out)
{
    summary_print_heading(verdict->analysis, out);
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        if (sections[i]->print)
            sections[i]->print(verdict, out);
}

json_t *summary_json(const struct verdict *verdict)
{
    json_t *object = json_object();

    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        if (sections[i]->json)
            sections[i]->json(verdict, object);
    return object;
}

void summary_print_brief(const struct verdict *verdict)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        if (sections[i]->brief)
            sections[i]->brief(verdict);
}
