#include "report/html/tables.h"

#include "report/findings/causes.h"
#include "report/html/space.h"
#include "report/model/phases.h"
#include "report/model/table.h"
#include "report/model/tallies.h"

/* For all the processes of a page together. */
#define TALLY_ROWS 200 /* of each kind */
#define PHASE_ROWS 500
#define AUTOPSIES 64

#define LONGEST_PHASE_NAME 200

static const struct {
    enum event_kind kind;
    const char *name;
    const char *rows; /* what the page calls those that it omits */
} tally_kinds[] = {
    {EVENT_BAD_FREE, "bad_free", "stacks with bad frees"},
    {EVENT_LOCK, "lock", "stacks that locked"},
    {EVENT_COPY, "copy", "stacks with hidden copies"},
    {EVENT_GC, "gc", "stacks that collected"},
    {EVENT_EVAL, "eval", "stacks that evaluated"},
    {EVENT_FREE, "free", "stacks that freed"},
};

static int by_tally_weight(const void *a, const void *b)
{
    const struct tally *first = *(struct tally *const *)a, *second = *(struct tally *const *)b;

    if (first->forgotten.bytes != second->forgotten.bytes)
        return FALLING(first->forgotten.bytes, second->forgotten.bytes);
    if (first->kind == EVENT_FREE && first->detail != second->detail)
        return FALLING(first->detail, second->detail);
    return FALLING(first->count, second->count);
}

static json_t *tally_json(const struct tally *tally, const char *kind, struct catalog *catalog)
{
    const struct data_field fields[] = {
        {"kind", json_string(kind)},
        {"reason", json_string(reason_name(tally->reason))},
        {"stack", json_integer(catalog_stack(catalog, tally->stack))},
        {"count", data_number(tally->count)},
        {"bytes", data_number(tally->bytes)},
        {"detail", data_number(tally->detail)},
        {"compiled", data_number(tally->compiled)},
        {"first", data_number(tally->first_ns)},
        {"unlocks", data_number(tally->unlocks)},
        {"longest", data_number(tally->longest_ns)},
        {"forgottenBlocks", data_number(tally->forgotten.blocks)},
        {"forgottenBytes", data_number(tally->forgotten.bytes)},
    };

    return DATA_OBJECT(fields);
}

json_t *tables_tallies(const struct trace *trace, double share, struct catalog *catalog,
                       json_t *omitted)
{
    json_t *rows = json_array();

    for (size_t k = 0; k < G_N_ELEMENTS(tally_kinds); k++) {
        g_autoptr(GPtrArray) ranked = g_ptr_array_new();
        size_t shown;

        TABLE_EACH (struct tally, tally, trace_tallies(trace))
            if (tally->kind == tally_kinds[k].kind && (tally->count || tally->unlocks))
                g_ptr_array_add(ranked, tally);
        g_ptr_array_sort(ranked, by_tally_weight);
        shown = MIN(ranked->len, share_of(TALLY_ROWS, share));
        for (size_t i = 0; i < shown; i++)
            json_array_append_new(rows, tally_json(ranked->pdata[i], tally_kinds[k].name, catalog));
        data_omit(omitted, tally_kinds[k].rows, ranked->len - shown);
    }
    return rows;
}

static int by_phase_weight(const void *a, const void *b)
{
    const struct phase *first = *(struct phase *const *)a, *second = *(struct phase *const *)b;

    if (first->leaked.bytes != second->leaked.bytes)
        return FALLING(first->leaked.bytes, second->leaked.bytes);
    return FALLING(first->peak_live, second->peak_live);
}

json_t *tables_phases(const struct trace *trace, double share, json_t *omitted)
{
    g_autoptr(GPtrArray) ranked = g_ptr_array_new();
    json_t *rows = json_array();

    TABLE_EACH (struct phase, phase, trace_phases(trace))
        if (phase->ranges)
            g_ptr_array_add(ranked, phase);
    g_ptr_array_sort(ranked, by_phase_weight);
    for (size_t i = 0; i < MIN(ranked->len, share_of(PHASE_ROWS, share)); i++) {
        const struct phase *phase = ranked->pdata[i];
        const struct data_field fields[] = {
            {"name", data_clipped(phase->name, LONGEST_PHASE_NAME)},
            {"ranges", data_number(phase->ranges)},
            {"time", data_number(phase->time_ns)},
            {"peakLive", data_number(phase->peak_live)},
            {"allocations", data_number(phase->allocated.blocks)},
            {"allocatedBytes", data_number(phase->allocated.bytes)},
            {"unfreedBytes", data_number(phase->leaked.bytes)},
        };

        json_array_append_new(rows, DATA_OBJECT(fields));
    }
    data_omit(omitted, "lesser phases", ranked->len - json_array_size(rows));
    return rows;
}

static json_t *holders_json(const struct autopsy *autopsy, struct catalog *catalog)
{
    g_autoptr(GArray) holders = autopsy_holders(autopsy);
    json_t *rows = json_array();

    for (guint i = 0; i < holders->len; i++) {
        const struct holder *holder = &g_array_index(holders, struct holder, i);
        const struct data_field fields[] = {
            {"stack", json_integer(catalog_stack(catalog, holder->stack))},
            {"blocks", data_number(holder->amount.blocks)},
            {"bytes", data_number(holder->amount.bytes)},
            {"locked", json_boolean(holder->locked)},
        };

        json_array_append_new(rows, DATA_OBJECT(fields));
    }
    return rows;
}

/* Caller frees. */
static char *explain(const struct autopsy *autopsy)
{
    GString *text = g_string_new(NULL);

    autopsy_cause(autopsy)->explain(autopsy, text);
    return g_string_free(text, FALSE);
}

static json_t *autopsy_json(const struct autopsy *autopsy, struct catalog *catalog)
{
    const struct space *space =
        autopsy->of_tensor && autopsy->space->tensors ? autopsy->space->tensors : autopsy->space;
    struct levels levels = space->parent ? levels_of_tensors(&autopsy->levels) : autopsy->levels;
    g_autofree char *explanation = explain(autopsy);
    struct layers layers = layers_of(&levels);
    int stack = catalog_stack(catalog, autopsy->stack);
    const struct data_field fields[] = {
        {"space", data_number(space->index)},
        {"stack", json_integer(stack)},
        {"phase", data_text(autopsy->phase ? autopsy->phase->name : "")},
        {"time", data_number(autopsy->time_ns)},
        {"failures", data_number(autopsy->failures)},
        {"request", data_number(autopsy->request)},
        {"capacity", data_number(autopsy->capacity)},
        {"free", data_number(autopsy->free)},
        {"recovered", data_number(autopsy->collected)},
        {"survived", json_boolean(autopsy->recovered)},
        {"levels", data_layers(&layers)},
        {"cause", json_string(autopsy_cause(autopsy)->name)},
        {"explanation", data_text(explanation)},
        {"holders", holders_json(autopsy, catalog)},
    };

    return DATA_OBJECT(fields);
}

json_t *tables_autopsies(const struct trace *trace, double share, struct catalog *catalog)
{
    const GPtrArray *autopsies = trace_failures(trace)->autopsies;
    json_t *rows = json_array();

    /* The latest matters most. */
    for (size_t i = autopsies->len; i-- > 0 && json_array_size(rows) < share_of(AUTOPSIES, share);)
        json_array_append_new(rows, autopsy_json(autopsies->pdata[i], catalog));
    return rows;
}
