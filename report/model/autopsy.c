/* What a refusal by the driver means shows only in what its thread does next: a framework may pass
 * it on, or empty its cache and ask again. So each stays unresolved until then. */
#include "report/model/autopsy.h"

#include "base/clock.h"
#include "report/model/account.h"
#include "report/model/caches.h"
#include "report/model/table.h"
#include "report/model/tallies.h"

#define AUTOPSIES_KEPT 16
#define HOLDERS_KEPT 10

/* A program that ignores errors makes the rest of its buffers before it crashes. One that makes
 * this many has gone on with its work. */
#define ALLOCATIONS_OF_RECOVERY 32

extern const struct pass autopsy_pass;

const struct failures *trace_failures(const struct trace *trace)
{
    return trace_pass_state(trace, &autopsy_pass);
}

const struct autopsy *trace_fatal_failure(const struct trace *trace)
{
    const GPtrArray *autopsies = trace_failures(trace)->autopsies;
    const struct autopsy *last = autopsies->len ? autopsies->pdata[autopsies->len - 1] : NULL;

    return last && !last->recovered ? last : NULL;
}

static void count(struct failures *failures, struct space *space, int64_t change)
{
    failures->count += (uint64_t)change;
    space->failures += (uint64_t)change;
}

uint64_t space_failures(const struct space *space)
{
    const struct process *process = &space->trace->process;
    const struct map *unresolved = &trace_failures(space->trace)->unresolved;
    uint64_t failures = space->failures;
    const struct autopsy *autopsy;

    for (size_t cursor = 0; process->running && (autopsy = map_next(unresolved, &cursor));)
        failures -= failures && autopsy->space == space && (autopsy->cache || process->spill) &&
                    space->trace->end_ns - autopsy->time_ns < NS_PER_SECOND;
    return failures;
}

uint64_t autopsy_need(const struct autopsy *autopsy)
{
    return saturating_add(autopsy->levels.live + autopsy->levels.locked, autopsy->request);
}

static int compare_holders(gconstpointer left, gconstpointer right)
{
    const struct holder *a = left, *b = right;

    return falling(a->amount.bytes, b->amount.bytes);
}

GArray *autopsy_holders(const struct autopsy *autopsy)
{
    g_autoptr(GArray) shares = g_array_copy(autopsy->shares);
    GArray *holders = g_array_new(FALSE, FALSE, sizeof(struct holder));
    struct map places = {0}; /* in `holders`, from 1 */

    g_array_sort(shares, compare_holders);
    for (guint i = 0; i < shares->len; i++) {
        struct holder share = g_array_index(shares, struct holder, i);
        uint64_t key = (uint64_t)share.stack->site->index << 1 | share.locked;
        guint place = GPOINTER_TO_UINT(map_get(&places, key));

        if (place)
            amount_add(&g_array_index(holders, struct holder, place - 1).amount, share.amount);
        else
            table_put(&places, key, GUINT_TO_POINTER(g_array_append_val(holders, share)->len));
    }
    map_clear(&places);
    g_array_sort(holders, compare_holders);
    return g_array_set_size(holders, MIN(holders->len, HOLDERS_KEPT));
}

static void add_shares(struct autopsy *autopsy, const struct space *space)
{
    TABLE_EACH (struct usage, usage, space->usages) {
        struct holder share = {usage->stack, usage->totals.live,
                               .tensors = space->class == CLASS_TENSOR};

        if (!share.amount.blocks || usage->has_tensors)
            continue;
        g_array_append_val(autopsy->shares, share);
        autopsy->unseen += usage->cache ? share.amount.bytes : 0;
    }
}

static void add_locked_shares(struct autopsy *autopsy)
{
    const struct space *space = autopsy->space;
    const struct block *block;

    for (size_t cursor = 0;
         space->now.locked && (block = map_next(&space->trace->blocks, &cursor));)
        if (!block->held && block->locked && block->usage->space == space)
            g_array_append_vals(autopsy->shares,
                                &(struct holder){block->lock->stack, {1, block->bytes}, true}, 1);
}

/* `refusal` is the driver's, or NULL. */
static struct autopsy *autopsy_new(const struct change *change, const struct event *refusal)
{
    struct space *space = change->space->parent ? change->space->parent : change->space;
    struct autopsy *autopsy = g_new(struct autopsy, 1);

    *autopsy = (struct autopsy){
        .space = space,
        .stack = trace_stack(change->trace, change->event->stack),
        .phase = change->phase,
        .event = refusal ? *refusal : (struct event){0},
        .id = change->event->id,
        .time_ns = change->event->time_ns,
        .failures = 1,
        .request = change->event->bytes,
        .levels = space->now,
        .shares = g_array_new(FALSE, FALSE, sizeof(struct holder)),
    };
    add_shares(autopsy, space);
    if (space->tensors)
        add_shares(autopsy, space->tensors);
    add_locked_shares(autopsy);
    if (space->class == CLASS_DEVICE && refusal && refusal->ref) {
        autopsy->capacity = refusal->ref;
        autopsy->free = refusal->detail;
        autopsy->moving = space_account(space)->moving;
        autopsy->levels.others =
            saturating_sub(refusal->ref, refusal->detail + space->now.reserved);
    } else if (!refusal) {
        autopsy->capacity = space->capacity;
        autopsy->free = saturating_sub(space->capacity, space->now.reserved + space->now.others);
    }
    return autopsy;
}

static void autopsy_free(void *autopsy)
{
    g_array_unref(((struct autopsy *)autopsy)->shares);
    g_free(autopsy);
}

/* Takes over an autopsy of a failure that the program was told of. */
static void keep(struct failures *failures, struct autopsy *autopsy)
{
    GPtrArray *kept = failures->autopsies;

    for (guint i = 0; i < kept->len; i++) {
        struct autopsy *earlier = kept->pdata[i];

        if (earlier->space != autopsy->space || earlier->stack != autopsy->stack)
            continue;
        autopsy->failures += earlier->failures;
        /* An attempt straight after the first finds nothing left to collect. */
        if (!earlier->later_allocations)
            autopsy->collected += earlier->collected;
        g_ptr_array_remove_index(kept, i);
        break;
    }
    if (kept->len == AUTOPSIES_KEPT)
        g_ptr_array_remove_index(kept, kept->len - 1);
    g_ptr_array_add(kept, autopsy);
}

static void on_refusal(const struct change *change, struct failures *failures)
{
    const struct event *event = change->event, *gc = &failures->last_gc;
    struct autopsy *earlier = map_remove(&failures->unresolved, event->thread);
    struct autopsy *autopsy = autopsy_new(change, event);

    if (gc->id && gc->thread == event->thread && gc->stack == event->stack)
        autopsy->collected = gc->bytes;
    failures->last_gc.id = 0;
    if (change->space->class == CLASS_DEVICE)
        autopsy->cache = cache_behind(change->trace, autopsy->stack);
    count(failures, autopsy->space, 1);
    /* A cache asks a second time before it gives up. */
    if (earlier && earlier->cache && autopsy->cache && earlier->request == autopsy->request) {
        autopsy->collected += earlier->collected;
        count(failures, earlier->space, -1);
        autopsy_free(earlier);
    } else if (earlier) {
        keep(failures, earlier);
    }
    table_put(&failures->unresolved, event->thread, autopsy);
}

static void on_framework_failure(const struct change *change, struct failures *failures)
{
    struct autopsy *refused = map_remove(&failures->unresolved, change->event->thread);
    struct autopsy *autopsy = autopsy_new(change, refused ? &refused->event : NULL);

    autopsy->cache = cache_of_event(change->event);
    autopsy->of_tensor = true;
    count(failures, autopsy->space, !refused);
    if (refused) {
        autopsy->collected = refused->collected;
        autopsy_free(refused);
    }
    keep(failures, autopsy);
}

static void resolve(struct trace *trace, struct failures *failures, const struct event *success)
{
    struct autopsy *autopsy = map_remove(&failures->unresolved, success->thread);

    if (!autopsy)
        return;
    if (success->kind == EVENT_ALLOC && success->memory == MEMORY_SPILLED) {
        count(failures, autopsy->space, -1);
        autopsy_free(autopsy);
    } else if (autopsy->cache &&
               (success->bytes == autopsy->request || cache_shows_tensors(trace, autopsy->cache))) {
        count(failures, autopsy->space, -1);
        failures->retries++;
        failures->retrier = autopsy->cache;
        failures->retried_segments |= autopsy->event.memory != MEMORY_VIRTUAL;
        autopsy_free(autopsy);
    } else {
        keep(failures, autopsy);
    }
}

static void note_success(struct trace *trace, struct autopsy *autopsy, const struct event *success)
{
    if (autopsy->site_succeeded || autopsy->later_allocations >= ALLOCATIONS_OF_RECOVERY ||
        autopsy->space != trace_space(trace, success->memory, success->device))
        return;
    autopsy->later_allocations++;
    autopsy->site_succeeded = trace_stack(trace, success->stack)->site == autopsy->stack->site;
}

static void follow_recovery(struct trace *trace, const struct event *event, void *state)
{
    struct failures *failures = state;
    struct autopsy *unresolved;

    if (!failures->count || (event->kind != EVENT_ALLOC && event->kind != EVENT_SUBALLOC))
        return;
    resolve(trace, failures, event);
    TABLE_EACH (struct autopsy, autopsy, failures->autopsies)
        note_success(trace, autopsy, event);
    for (size_t cursor = 0; (unresolved = map_next(&failures->unresolved, &cursor));)
        note_success(trace, unresolved, event);
}

static void on_event(struct change *change, void *state)
{
    const struct event *event = change->event;
    struct failures *failures = state;

    /* The refusal that led to this spill has been folded away. */
    if (change->allocated && event->memory == MEMORY_SPILLED &&
        !change->block->usage->has_tensors && change->space->class == CLASS_DEVICE &&
        event->time_ns <= change->trace->folded_ns &&
        !map_get(&failures->unresolved, event->thread))
        change->space->folded_spills++;
    if (event->kind == EVENT_GC && event->reason == REASON_OOM)
        failures->last_gc = *event;
    else if (event->kind == EVENT_OOM)
        on_refusal(change, failures);
    else if (event->kind == EVENT_FRAMEWORK_OOM)
        on_framework_failure(change, failures);
    else
        follow_recovery(change->trace, event, failures);
}

/* The order of folded events is lost, so a cache's refusals cannot be told from its retries. */
void failures_add_folded(struct trace *trace, const struct folded_total *total)
{
    struct failures *failures = trace_pass_state(trace, &autopsy_pass);
    struct space *space = trace_space(trace, total->memory, total->device);
    bool spilled = total->kind == EVENT_ALLOC && total->memory == MEMORY_SPILLED;
    bool counts =
        (total->kind == EVENT_OOM || spilled) &&
        !cache_shows_tensors(trace, cache_behind(trace, trace_stack(trace, total->stack)));

    if (counts && spilled)
        space->folded_spills += total->count;
    else if (counts || total->kind == EVENT_FRAMEWORK_OOM)
        count(failures, space, (int64_t)total->count);
}

void failures_end_folded(struct trace *trace)
{
    TABLE_EACH (struct space, space, trace->spaces)
        count(trace_pass_state(trace, &autopsy_pass), space,
              -(int64_t)MIN(space->folded_spills, space->failures));
}

static bool has_recovered(const struct autopsy *autopsy, enum ending ending)
{
    if (ending == ENDING_FAILURE)
        return autopsy->site_succeeded || autopsy->later_allocations >= ALLOCATIONS_OF_RECOVERY;
    return ending == ENDING_SUCCESS || autopsy->later_allocations;
}

static int compare_ids(gconstpointer a, gconstpointer b)
{
    return falling((*(struct autopsy *const *)b)->id, (*(struct autopsy *const *)a)->id);
}

static bool end(struct trace *trace, void *state, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GPtrArray) unresolved = g_ptr_array_new();
    struct failures *failures = state;
    struct autopsy *next;

    for (size_t cursor = 0; (next = map_next(&failures->unresolved, &cursor));)
        g_ptr_array_add(unresolved, next);
    map_clear(&failures->unresolved);
    g_ptr_array_sort(unresolved, compare_ids);
    TABLE_EACH (struct autopsy, autopsy, unresolved)
        keep(failures, autopsy);
    g_ptr_array_sort(failures->autopsies, compare_ids);
    TABLE_EACH (struct autopsy, autopsy, failures->autopsies)
        autopsy->recovered = has_recovered(autopsy, trace->process.ending);
    return true;
}

static bool open_failures(G_GNUC_UNUSED struct trace *trace, void *failures,
                          G_GNUC_UNUSED GError **error)
{
    ((struct failures *)failures)->autopsies = g_ptr_array_new_with_free_func(autopsy_free);
    return true;
}

static void clear(void *state)
{
    struct failures *failures = state;
    struct autopsy *autopsy;

    for (size_t cursor = 0; (autopsy = map_next(&failures->unresolved, &cursor));)
        autopsy_free(autopsy);
    map_clear(&failures->unresolved);
    g_clear_pointer(&failures->autopsies, g_ptr_array_unref);
}

const struct pass autopsy_pass = {.size = sizeof(struct failures),
                                  .open = open_failures,
                                  .event = on_event,
                                  .later = follow_recovery,
                                  .end = end,
                                  .clear = clear};
