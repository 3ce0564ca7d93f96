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

static const char *fit_word(const struct comparison *comparison, const struct outcome *outcome)
{
    if (outcome->failures)
        return comparison->tensors_that_fit ? "maybe" : "no";
    if (comparison->crowded.idle)
        return "maybe";
    return comparison->needed ? "so far" : "yes";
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
    GRID_ROW(grid, comparison->names[pool], fit_word(comparison, outcome),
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

static bool is_folded(const struct analysis *analysis)
{
    const struct trace *trace = analysis->traces->pdata[0];

    return trace->folded_ns > trace->since_ns;
}

static void print_caveats(const struct comparison *comparison, const struct analysis *analysis)
{
    const struct trace *failed = analysis ? verdict_failed_trace(analysis) : NULL;

    if (comparison->tensors_that_fit)
        printf("Those are the framework's segments as it laid them out. Its tensors peaked at %s, "
               "and on such a device it would give back idle segments first, so it may still fit. "
               "To know, run it with --memory-limit.\n",
               text_bytes(comparison->tensors_that_fit).s);
    if (comparison->crowded.idle)
        printf("After %s, %s was live on device %d and the driver's own pools held %s idle. That "
               "fits only if they give it back, as after cudaMemPoolTrimTo or "
               "cudaDeviceGraphMemTrim.\n",
               text_duration(comparison->crowded.time_ns).s,
               text_bytes(comparison->live_when_crowded).s, comparison->crowded.device,
               text_bytes(comparison->crowded.idle).s);
    if (comparison->needed)
        printf("The run stopped at a request for %s that failed, so it needs at least %s, and may "
               "need more.\n",
               text_bytes(comparison->last_failure.bytes).s, text_bytes(comparison->needed).s);
    else if (failed)
        printf("The program failed (%s), so a whole run may need more.\n", failed->process.ended);
    if (comparison->failed.blocks && !comparison->needed)
        printf("Left out: %s of %s in all, from which the program recovered.\n",
               text_count(comparison->failed.blocks, "failed allocation").s,
               text_bytes(comparison->failed.bytes).s);
    if (comparison->unmatched.blocks)
        printf("Left out: %s of %s in all, allocated before the log began.\n",
               text_count(comparison->unmatched.blocks, "freed block").s,
               text_bytes(comparison->unmatched.bytes).s);
    if (analysis && is_folded(analysis))
        puts("Left out: the blocks that were folded away.");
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
    const struct data_field fields[] = {
        {"line", data_optional(step->line)},
        {"device", json_integer(step->device)},
        {"time_ns", data_number(step->time_ns)},
        {"request_bytes", data_number(step->bytes)},
        {"reserved_bytes", data_number(outcome->reserved_at_failure)},
    };
    return DATA_OBJECT(fields);
}

static json_t *pool_json(const struct comparison *comparison, unsigned pool)
{
    const struct outcome *outcome = outcome_of(comparison, pool);
    const struct outcome *off = outcome_of(comparison, POOL_OFF);
    json_int_t saved = (json_int_t)(off->counts.calls - outcome->counts.calls);
    const struct data_field fields[] = {
        {"pool", json_string(comparison->names[pool])},
        {"fits", json_boolean(!outcome->failures)},
        {"peak_reserved_bytes", data_number(outcome->counts.peak_reserved)},
        {"driver_calls", data_number(outcome->counts.calls)},
        {"driver_calls_saved",
         outcome->failures || off->failures ? json_null() : json_integer(saved)},
        {"map_calls", data_number(outcome->counts.maps)},
        {"unmap_calls", data_number(outcome->counts.unmaps)},
        {"failed_allocations", data_number(outcome->failures)},
        {"first_failure", failure_json(outcome)},
    };

    return DATA_OBJECT(fields);
}

void comparison_print_json(const struct comparison *comparison, const struct analysis *analysis,
                           int chosen)
{
    json_t *pools = json_array();
    const struct data_field fields[] = {
        {"capacity_bytes", data_number(comparison->smallest)},
        {"allocations", data_number(comparison->allocations)},
        {"operations", data_number(comparison->operations)},
        {"peak_live_bytes", data_number(comparison->peak_live)},
        {"needed_bytes", comparison->needed ? data_number(comparison->needed) : NULL},
        {"idle_reserve_bytes",
         comparison->crowded.idle ? data_number(comparison->crowded.idle) : NULL},
        {"leaked_bytes", data_number(analysis ? analysis->totals[CLASS_DEVICE].leaked.bytes
                                              : comparison->live_at_end)},
        {"lost_events", data_number(analysis ? analysis->lost_events : 0)},
        {"ended", data_name(analysis ? summary_ended(analysis) : "unknown")},
        {"simulated", json_boolean(analysis && analysis->simulated)},
        {"recorded_failures", data_number(comparison->failed.blocks)},
        {"unmatched_frees", data_number(comparison->unmatched.blocks)},
        {"pools", pools},
    };

    for (unsigned pool = 0; pool < comparison->count; pool++)
        json_array_append_new(pools, pool_json(comparison, pool));
    data_print(DATA_SET(pool_json(comparison, (unsigned)chosen), fields));
}
