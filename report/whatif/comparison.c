#include "report/whatif/comparison.h"

#include <string.h>

#include "report/model/autopsy.h"
#include "report/model/table.h"

#define DEFAULT_CAPACITY (UINT64_C(80) << 30)

const struct option_spec *comparison_pool_option(void)
{
    const struct option_spec *spec = option_table;

    while (strcmp(spec->name, "pool") != 0)
        spec++;
    return spec;
}

void comparison_init(struct comparison *comparison, uint64_t capacity)
{
    struct options options;

    *comparison = (struct comparison){.capacity = capacity,
                                      .smallest = capacity ? capacity : DEFAULT_CAPACITY};
    comparison->names = g_strsplit(comparison_pool_option()->argument, "|", 0);
    comparison->count = g_strv_length(comparison->names);
    comparison->trials = g_new(struct trial *, comparison->count);
    options_init(&options);
    for (unsigned i = 0; i < comparison->count; i++) {
        options.pool = (int)i;
        comparison->trials[i] = trial_new(&options);
    }
}

void comparison_clear(struct comparison *comparison)
{
    for (unsigned i = 0; i < comparison->count; i++)
        trial_free(comparison->trials[i]);
    g_free(comparison->trials);
    g_strfreev(comparison->names);
    table_free_values(&comparison->live);
}

static void count_block(struct comparison *comparison, const struct step *step)
{
    uint64_t *live = map_get(&comparison->live, (uint64_t)step->device);
    uint64_t change = step->kind == STEP_ALLOC ? step->bytes : -step->bytes;

    if (!comparison->live.count || step->capacity < comparison->smallest)
        comparison->smallest = step->capacity;
    if (!live)
        table_put(&comparison->live, (uint64_t)step->device, live = g_new0(uint64_t, 1));
    *live += change;
    comparison->live_at_end += change;
    comparison->peak_live = MAX(comparison->peak_live, *live);
    if (step->kind == STEP_ALLOC && !comparison->crowded.idle && *live <= step->capacity &&
        step->idle > step->capacity - *live) {
        comparison->crowded = *step;
        comparison->live_when_crowded = *live;
    }
    /* The program never saw that refusal, and its block is replayed. */
    if (step->kind == STEP_ALLOC && step->spilled && !step->implied && comparison->failed.blocks) {
        comparison->failed.blocks--;
        comparison->failed.bytes = saturating_sub(comparison->failed.bytes, step->bytes);
    }
    comparison->allocated_since |= step->kind == STEP_ALLOC;
    comparison->operations += !step->implied;
    comparison->allocations += !step->implied && step->kind == STEP_ALLOC;
}

static void count_failure(struct comparison *comparison, struct step *step)
{
    const uint64_t *live = map_get(&comparison->live, (uint64_t)step->device);

    /* A capacity that the user names is what is left for allocations. */
    if (comparison->capacity)
        step->others = 0;
    if (!comparison->live.count)
        comparison->smallest = step->capacity;
    if (!step->implied)
        amount_add(&comparison->failed, (struct amount){1, step->bytes});
    comparison->last_failure = *step;
    comparison->allocated_since = false;
    comparison->needed = saturating_add(live ? *live : 0, step->bytes);
}

/* The peak of tensors, if the devices have room for it and for what lies outside the segments. */
static uint64_t tensors_that_fit(const struct comparison *comparison,
                                 const struct analysis *analysis)
{
    TABLE_EACH (struct trace, trace, analysis->traces) {
        TABLE_EACH (struct space, space, trace->spaces) {
            uint64_t least = space->at_peak.live - space->at_peak.segments +
                             (space->tensors ? space->tensors->at_peak.live : 0);

            if (space->class == CLASS_DEVICE && least > comparison->smallest)
                return 0;
        }
    }
    return analysis_peak(analysis, CLASS_TENSOR);
}

void comparison_finish(struct comparison *comparison, const struct analysis *analysis)
{
    if (analysis ? !analysis_fatal_failure(analysis, CLASS_DEVICE) : comparison->allocated_since)
        comparison->needed = 0;
    if (analysis && !comparison->needed && trial_outcome(comparison->trials[POOL_OFF])->failures)
        comparison->tensors_that_fit = tensors_that_fit(comparison, analysis);
    for (unsigned i = 0; comparison->needed && i < comparison->count; i++)
        trial_count_last_failure(comparison->trials[i]);
}

void comparison_step(const struct step *given, void *data)
{
    struct comparison *comparison = data;
    struct step step = *given;

    if (comparison->capacity || !step.capacity)
        step.capacity = comparison->capacity ? comparison->capacity : DEFAULT_CAPACITY;
    if (step.kind == STEP_ALLOC || step.kind == STEP_FREE)
        count_block(comparison, &step);
    else if (step.kind == STEP_FAILURE)
        count_failure(comparison, &step);
    else if (step.kind == STEP_UNMATCHED_FREE)
        amount_add(&comparison->unmatched, (struct amount){1, step.bytes});
    for (unsigned i = 0; i < comparison->count; i++)
        trial_step(comparison->trials[i], &step);
}
