#include "store/fold_events.h"

#include <string.h>

#include "store/rows.h"

/* The events that open and close a block of any level, or a lock. */
struct pair {
    struct event open;
    struct event end;
    struct pair *freed; /* of a lock: its block, which was freed and is not yet unlocked */
};

/* Of the kinds that fold as FOLD_STATE: one thing whose value they give. */
struct state {
    struct event latest;
    uint64_t kept_bytes; /* as the events that stay have it so far */
};

struct total {
    struct total_key {
        uint64_t start_ns;
        uint32_t kind;
        uint32_t traits;
        int32_t device;
        uint32_t stack;
    } key;
    uint64_t count;
    uint64_t bytes;
    uint64_t detail;
    uint64_t lifetime_ns;
    uint64_t largest;
};

struct sorting {
    const struct fold_plan *plan;
    GHashTable *blocks; /* open pairs, by id */
    GHashTable *locks;  /* open pairs, by address */
    GHashTable *states;
    GHashTable *totals;
    GArray *with_blocks; /* events that share the fate of their blocks */
    GArray *kept;
    struct event gc_before_retry; /* the latest; it stays with a failure that follows it */
};

static unsigned hash_total(const void *pointer)
{
    const struct total_key *key = pointer;

    return g_int64_hash(&key->start_ns) + key->stack * 7919 + key->traits * 31 + key->kind +
           (unsigned)key->device * 104729;
}

static gboolean same_total(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof(struct total_key));
}

static void keep(struct sorting *sorting, const struct event *event)
{
    if (event->id)
        g_array_append_vals(sorting->kept, event, 1);
}

static void add_to_total(struct sorting *sorting, const struct event *event, uint64_t lifetime_ns)
{
    struct total_key key = {event->time_ns - event->time_ns % sorting->plan->width_ns, event->kind,
                            rows_traits(event), event->device, event->stack};

    if (!event->id)
        return;
    struct total *total = g_hash_table_lookup(sorting->totals, &key);
    if (!total) {
        total = g_new0(struct total, 1);
        total->key = key;
        g_hash_table_add(sorting->totals, total);
    }
    total->count++;
    total->largest = MAX(total->largest, event->bytes);
    total->bytes += event->bytes;
    total->detail += event->detail;
    total->lifetime_ns += lifetime_ns;
}

/* Decides about a pair that matters up to `end_id`, and frees it. */
static void decide_pair(struct sorting *sorting, struct pair *pair, uint64_t end_id)
{
    bool is_leak =
        pair->end.reason == REASON_CONTEXT && pair->end.id > sorting->plan->last_alloc_id;

    if (pair->freed)
        decide_pair(sorting, pair->freed, end_id);
    if (end_id > sorting->plan->until_id || is_leak ||
        fold_levels_has_mark(sorting->plan->levels, &pair->open, end_id)) {
        keep(sorting, &pair->open);
        keep(sorting, &pair->end);
    } else {
        add_to_total(sorting, &pair->open, pair->end.time_ns - pair->open.time_ns);
        add_to_total(sorting, &pair->end, 0);
    }
    g_free(pair);
}

static void open_pair(struct sorting *sorting, GHashTable *pairs, uint64_t key,
                      const struct event *event)
{
    if (g_hash_table_contains(pairs, GSIZE_TO_POINTER(key))) {
        add_to_total(sorting, event, 0);
        return;
    }
    struct pair *pair = g_new0(struct pair, 1);
    pair->open = *event;
    g_hash_table_insert(pairs, GSIZE_TO_POINTER(key), pair);
}

static void close_pair(struct sorting *sorting, GHashTable *pairs, uint64_t key,
                       const struct event *event)
{
    struct pair *pair = g_hash_table_lookup(pairs, GSIZE_TO_POINTER(key));
    struct pair *lock = g_hash_table_lookup(sorting->locks, GSIZE_TO_POINTER(event->address));

    if (!pair) {
        add_to_total(sorting, event, 0);
        return;
    }
    g_hash_table_remove(pairs, GSIZE_TO_POINTER(key));
    pair->end = *event;
    if (event_kinds[event->kind].level == LEVEL_ALLOCATION && lock && !lock->freed)
        lock->freed = pair;
    else
        decide_pair(sorting, pair, event->id);
}

/* The events that open and close a block are tied by the block's id. Those of a lock both name the
 * allocation, so they are tied by its address. */
static void sort_block(struct sorting *sorting, const struct event *event)
{
    const struct event_kind_info *kind = &event_kinds[event->kind];
    bool is_lock = kind->level == LEVEL_LOCK;
    GHashTable *pairs = is_lock ? sorting->locks : sorting->blocks;

    if (kind->effect == EFFECT_OPENS)
        open_pair(sorting, pairs, is_lock ? event->address : event->id, event);
    else
        close_pair(sorting, pairs, is_lock ? event->address : event->ref, event);
}

static void sort_failure(struct sorting *sorting, const struct event *event)
{
    if (!fold_levels_has_mark(sorting->plan->levels, event, event->id + 1)) {
        add_to_total(sorting, event, 0);
        return;
    }
    keep(sorting, event);
    keep(sorting, &sorting->gc_before_retry);
    sorting->gc_before_retry.id = 0;
}

static unsigned hash_state(const void *pointer)
{
    const struct event *event = &((const struct state *)pointer)->latest;

    return g_int64_hash(&event->address) + (unsigned)event->device * 7919 + event->kind;
}

static gboolean same_state(const void *left, const void *right)
{
    const struct event *a = &((const struct state *)left)->latest;
    const struct event *b = &((const struct state *)right)->latest;

    return a->kind == b->kind && a->device == b->device && a->memory == b->memory &&
           a->reason == b->reason && a->address == b->address;
}

/* A value of 0 is worth keeping only where it undoes one that stays. */
static void decide_state(struct sorting *sorting, struct state *state, uint64_t end_id)
{
    const struct event *event = &state->latest;
    bool stays = event->bytes ? end_id == UINT64_MAX ||
                                    fold_levels_has_mark(sorting->plan->levels, event, end_id)
                              : state->kept_bytes != 0;

    if (stays) {
        keep(sorting, event);
        state->kept_bytes = event->bytes;
    } else {
        add_to_total(sorting, event, 0);
    }
}

static void sort_state(struct sorting *sorting, const struct event *event)
{
    struct state *state = g_hash_table_lookup(sorting->states, &(struct state){*event});

    if (state) {
        decide_state(sorting, state, event->id);
        state->latest = *event;
    } else {
        state = g_new(struct state, 1);
        *state = (struct state){*event};
        g_hash_table_add(sorting->states, state);
    }
}

static void sort_total(struct sorting *sorting, const struct event *event)
{
    if (event->kind == EVENT_GC && event->reason == REASON_OOM) {
        add_to_total(sorting, &sorting->gc_before_retry, 0);
        sorting->gc_before_retry = *event;
    } else {
        add_to_total(sorting, event, 0);
    }
}

static bool sort_event(const struct event *event, void *data)
{
    struct sorting *sorting = data;

    switch (event->id > sorting->plan->until_id ? FOLD_ALWAYS : event_kinds[event->kind].fold) {
    case FOLD_TOTAL:
        sort_total(sorting, event);
        break;
    case FOLD_BLOCK:
        sort_block(sorting, event);
        break;
    case FOLD_FAILURE:
        sort_failure(sorting, event);
        break;
    case FOLD_STATE:
        sort_state(sorting, event);
        break;
    case FOLD_WITH_BLOCK:
        g_array_append_vals(sorting->with_blocks, event, 1);
        break;
    case FOLD_ALWAYS:
        keep(sorting, event);
    }
    return true;
}

static void keep_open_pair(void *key, void *pair, void *sorting)
{
    (void)key;
    decide_pair(sorting, pair, UINT64_MAX);
}

static void keep_last_state(void *key, void *state, void *sorting)
{
    (void)key;
    decide_state(sorting, state, UINT64_MAX);
}

/* Last, since such an event may come after the end of its block. */
static void sort_with_blocks(struct sorting *sorting)
{
    g_autoptr(GHashTable) room = g_hash_table_new(NULL, NULL); /* by the id of a block that stays */

    for (unsigned i = 0; sorting->with_blocks->len && i < sorting->kept->len; i++)
        g_hash_table_insert(room,
                            GSIZE_TO_POINTER(g_array_index(sorting->kept, struct event, i).id),
                            GSIZE_TO_POINTER(FOLD_MAX_WITH_BLOCK));
    for (unsigned i = sorting->with_blocks->len; i-- > 0;) {
        const struct event *event = &g_array_index(sorting->with_blocks, struct event, i);
        size_t left = GPOINTER_TO_SIZE(g_hash_table_lookup(room, GSIZE_TO_POINTER(event->ref)));

        if (left) {
            g_hash_table_insert(room, GSIZE_TO_POINTER(event->ref), GSIZE_TO_POINTER(left - 1));
            keep(sorting, event);
        } else {
            add_to_total(sorting, event, 0);
        }
    }
}

static void store_total(void *key, void *value, void *db)
{
    const struct total *total = value;

    (void)key;
    DB_RUN(db, "add_fold_total", total->key.start_ns, total->key.kind, total->key.traits,
           total->key.device, total->key.stack, total->count, total->bytes, total->detail,
           total->lifetime_ns, total->largest);
}

static int by_id(const void *left, const void *right)
{
    const struct event *a = left, *b = right;

    return (a->id > b->id) - (a->id < b->id);
}

/* Writing the few that stay anew is quicker than deleting the others, and packs their pages. */
static void replace_rows(struct db *db, uint64_t until_id, GArray *kept)
{
    struct row_batch *batch = row_batch_new(db);

    DB_RUN(db, "remove_rows", until_id);
    g_array_sort(kept, by_id);
    for (unsigned i = 0; i < kept->len; i++)
        row_batch_add(batch, &g_array_index(kept, struct event, i));
    row_batch_flush(batch);
    row_batch_free(batch);
}

uint64_t fold_events(struct db *db, const struct fold_plan *plan)
{
    g_autoptr(GHashTable) blocks = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) locks = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) totals = g_hash_table_new_full(hash_total, same_total, g_free, NULL);
    g_autoptr(GArray) kept = g_array_new(FALSE, FALSE, sizeof(struct event));
    g_autoptr(GHashTable) states = g_hash_table_new_full(hash_state, same_state, g_free, NULL);
    g_autoptr(GArray) with_blocks = g_array_new(FALSE, FALSE, sizeof(struct event));
    struct sorting sorting = {plan, blocks, locks, states, totals, with_blocks, kept};

    rows_scan(db, 0, plan->until_id, sort_event, &sorting);
    g_hash_table_foreach(blocks, keep_open_pair, &sorting);
    g_hash_table_foreach(locks, keep_open_pair, &sorting);
    g_hash_table_foreach(states, keep_last_state, &sorting);
    keep(&sorting, &sorting.gc_before_retry);
    sort_with_blocks(&sorting);
    g_hash_table_foreach(totals, store_total, db);
    replace_rows(db, plan->until_id, kept);
    return kept->len;
}
