/* A comparison's result. Every JSON key here is public, and is described in docs/commands.md. */
#include "report/model/text.h"
#include "report/text/grid.h"
#include "report/text/summary.h"
#include "report/whatif/comparison.h"

static const struct outcome *outcome_of(const struct comparison *comparison, unsigned pool)
{
    return trial_outcome(comparison->trials[pool]);
}

static void print_heading(const struct comparison *comparison, const struct analysis *analysis)
{
    size_t devices = comparison->live.count;

    if (analysis)
        summary_print_heading(analysis, stdout);
    printf("%s, with at most %s live, replayed on %s of %s%s.\n\n",
           text_count(comparison->allocations, "allocation").s, text_bytes(comparison->peak_live).s,
           devices > 1 ? text_count(devices, "modelled device").s : "a modelled device",
           text_bytes(comparison->smallest).s,
           devices > 1 && !comparison->capacity ? " or more" : "");
}

static void add_row(struct grid *grid, const struct comparison *comparison, unsigned pool)
{
    const struct outcome *outcome = outcome_of(comparison, pool);
    const struct outcome *off = outcome_of(comparison, POOL_OFF);
    const struct model_counts *counts = &outcome->counts;
    struct figure ratio = {""}, saved = {""};

    /* After a failure, the figures are those of a smaller workload. */
    if (comparison->peak_live && !outcome->failures)
        snprintf(ratio.s, sizeof(ratio.s), "%.2f",
                 (double)counts->peak_reserved / (double)comparison->peak_live);
    if (pool != POOL_OFF && !outcome->failures && !off->failures)
        snprintf(saved.s, sizeof(saved.s), "%s%.40s", counts->calls > off->counts.calls ? "-" : "",
                 text_number(MAX(counts->calls, off->counts.calls) -
                             MIN(counts->calls, off->counts.calls))
                     .s);
    GRID_ROW(grid, comparison->names[pool], outcome->failures ? "no" : "yes",
             text_bytes(counts->peak_reserved).s, ratio.s, text_number(counts->calls).s, saved.s,
             text_number(counts->maps + counts->unmaps).s);
}

static void print_failure(const char *name, const struct outcome *outcome)
{
    const struct step *step = &outcome->first_failure;

    if (!outcome->failures)
        return;
    printf("With %s, %s would fail, the first ", name,
           text_count(outcome->failures, "allocation").s);
    if (step->line)
        printf("at line %" G_GUINT64_FORMAT, step->line);
    else
        printf("after %s on device %d", text_duration(step->time_ns).s, step->device);
    printf(": %s more beside %s.\n", text_bytes(step->bytes).s,
           text_bytes(outcome->reserved_at_failure).s);
}

static void print_caveats(const struct comparison *comparison, const struct analysis *analysis)
{
    if (comparison->failed.blocks)
        printf("Left out: %s of %s in all, so the program may need more.\n",
               text_count(comparison->failed.blocks, "failed allocation").s,
               text_bytes(comparison->failed.bytes).s);
    if (comparison->stray.blocks)
        printf("Left out: %s of %s in all, allocated before the log began.\n",
               text_count(comparison->stray.blocks, "freed block").s,
               text_bytes(comparison->stray.bytes).s);
    if (analysis && analysis->lost_events)
        printf("Left out: %s.\n", text_count(analysis->lost_events, "lost event").s);
    puts("CUDA's context and code, and other processes, need room besides.");
}

void comparison_print(const struct comparison *comparison, const struct analysis *analysis,
                      int only)
{
    struct grid *grid = grid_new("llrrrrr");

    print_heading(comparison, analysis);
    GRID_ROW(grid, "pool", "fits", "peak reserved", "x live", "driver calls", "saved",
             "maps, unmaps");
    for (unsigned pool = 0; pool < comparison->count; pool++)
        if (only < 0 || (int)pool == only || pool == POOL_OFF)
            add_row(grid, comparison, pool);
    grid_print(grid, stdout);
    putchar('\n');
    for (unsigned pool = 0; pool < comparison->count; pool++)
        if (only < 0 || (int)pool == only || pool == POOL_OFF)
            print_failure(comparison->names[pool], outcome_of(comparison, pool));
    print_caveats(comparison, analysis);
}

static json_t *failure_json(const struct outcome *outcome)
{
    const struct step *step = &outcome->first_failure;

    if (!outcome->failures)
        return json_null();
    return json_pack("{so si sI sI sI}", "line",
                     step->line ? json_integer(summary_integer(step->line)) : json_null(), "device",
                     step->device, "time_ns", summary_integer(step->time_ns), "request_bytes",
                     summary_integer(step->bytes), "reserved_bytes",
                     summary_integer(outcome->reserved_at_failure));
}

static void set_number(json_t *object, const char *key, uint64_t number)
{
    json_object_set_new(object, key, json_integer(summary_integer(number)));
}

static json_t *pool_json(const struct comparison *comparison, unsigned pool)
{
    const struct outcome *outcome = outcome_of(comparison, pool);
    const struct outcome *off = outcome_of(comparison, POOL_OFF);
    json_t *json =
        json_pack("{ss sb}", "pool", comparison->names[pool], "fits", !outcome->failures);

    set_number(json, "peak_reserved_bytes", outcome->counts.peak_reserved);
    set_number(json, "driver_calls", outcome->counts.calls);
    json_object_set_new(json, "driver_calls_saved",
                        outcome->failures || off->failures
                            ? json_null()
                            : json_integer(summary_integer(off->counts.calls) -
                                           summary_integer(outcome->counts.calls)));
    set_number(json, "map_calls", outcome->counts.maps);
    set_number(json, "unmap_calls", outcome->counts.unmaps);
    set_number(json, "failed_allocations", outcome->failures);
    json_object_set_new(json, "first_failure", failure_json(outcome));
    return json;
}

void comparison_print_json(const struct comparison *comparison, const struct analysis *analysis,
                           int chosen)
{
    json_t *json = pool_json(comparison, (unsigned)chosen), *pools = json_array();
    json_t *recorded = analysis ? summary_json_totals(analysis) : NULL;

    set_number(json, "capacity_bytes", comparison->smallest);
    set_number(json, "allocations", comparison->allocations);
    set_number(json, "operations", comparison->operations);
    set_number(json, "peak_live_bytes", comparison->peak_live);
    set_number(json, "leaked_bytes",
               analysis ? summary_leaked_bytes(analysis) : comparison->live_at_end);
    set_number(json, "lost_events", analysis ? analysis->lost_events : 0);
    json_object_set_new(json, "ended",
                        recorded ? json_incref(json_object_get(recorded, "ended"))
                                 : json_string("unknown"));
    json_object_set_new(json, "simulated", json_boolean(analysis && analysis->simulated));
    set_number(json, "recorded_failures", comparison->failed.blocks);
    set_number(json, "unmatched_frees", comparison->stray.blocks);
    for (unsigned pool = 0; pool < comparison->count; pool++)
        json_array_append_new(pools, pool_json(comparison, pool));
    json_object_set_new(json, "pools", pools);
    json_decref(recorded);
    summary_print_json(json);
}
