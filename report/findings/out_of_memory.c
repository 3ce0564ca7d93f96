/* An allocation failed, and the program was told. */
#include "report/findings/causes.h"
#include "report/findings/words.h"
#include "report/model/table.h"

static void examine(struct findings *findings, const struct trace *trace)
{
    TABLE_EACH (struct autopsy, autopsy, trace_failures(trace)->autopsies)
        findings_add(findings, (struct finding){.weight = !autopsy->recovered,
                                                .trace = trace,
                                                .space = autopsy->space,
                                                .stack = autopsy->stack,
                                                .autopsy = autopsy,
                                                .first_ns = autopsy->time_ns,
                                                .last_ns = autopsy->time_ns,
                                                .count = autopsy->failures});
}

static bool matters(struct finding *finding)
{
    finding->bytes = finding->autopsy->request;
    if (finding->autopsy->recovered)
        finding->rank = RANK_RECOVERED;
    return true;
}

static void say_outcome(GString *text, const struct finding *finding)
{
    const struct autopsy *autopsy = finding->autopsy;

    if (autopsy->recovered && autopsy->later_allocations)
        say(text, " The program went on, and later allocations succeeded.");
    else if (autopsy->recovered)
        say(text, " The program allocated no more, and exited with 0.");
    else if (autopsy == trace_fatal_failure(finding->trace) &&
             autopsy->request <= autopsy->capacity)
        say(text, " As it is, the run needs at least %s.", text_bytes(autopsy_need(autopsy)).s);
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    const struct autopsy *autopsy = finding->autopsy;
    const struct oom_cause *cause = autopsy_cause(autopsy);

    say(text, "Out of memory%s: %s asked for %s%s", autopsy->recovered ? ", recovered" : "",
        finding_site(finding), text_bytes(autopsy->request).s, finding_of_class(finding));
    if (autopsy->capacity && autopsy->event.id)
        say(text, " with %s free on device %d", text_bytes(autopsy->free).s,
            autopsy->space->device);
    if (finding->count > 1)
        say(text, " (%s there)", text_count(finding->count, "failure").s);
    say(text, ". ");
    cause->explain(autopsy, text);
    say_outcome(text, finding);
    if (autopsy->recovered)
        say(advice, "Nothing, if the program expects this failure. Otherwise: ");
    cause->advise(autopsy, advice);
}

const struct finding_kind out_of_memory_finding = {.name = "out_of_memory",
                                                   .rank = RANK_FAILURE,
                                                   .examine = examine,
                                                   .matters = matters,
                                                   .describe = describe};
