#include "report/html/moments.h"

#include "report/model/table.h"
#include "report/model/tensor_kinds.h"

/* There are at most as many groups as moments, so about this many moments always fit. */
#define CHANGES_PER_MOMENT 48

#define ANY_SIZE 1023
#define FIRST_CREDIT 1000000
#define CREDIT_PER_EVENT 8

/* report/html/web/memory.js names these. */
enum block_state {
    STATE_HELD,
    STATE_HELD_LOCKED,
    STATE_LOCKED,
    STATE_CACHED,
    BLOCK_STATES
};

/* Blocks, or a difference in them. Sums wrap, so a negative one reads well once made signed. */
struct load {
    uint64_t count;
    uint64_t bytes; /* as requested */
    uint64_t size;  /* with rounding */
};

/* A change moves from the first of these to the second, and from there into a moment. */
enum change_stage {
    AFTER_CANDIDATE,
    UP_TO_CANDIDATE,
    CHANGE_STAGES
};

struct group {
    const struct usage *usage; /* NULL for cached blocks, and for the groups that stand for many */
    enum block_state state;
    uint64_t each; /* the size of every block; 0 once they differ */
    struct load now;
    uint64_t most;
    struct load waiting[CHANGE_STAGES];
    bool listed[CHANGE_STAGES];
    struct group *stand_in; /* the group that speaks for this one, or NULL */
    uint32_t index;
};

struct difference {
    struct group *group;
    struct load load;
};

struct moment {
    uint64_t time_ns;
    struct layers layers;
    guint changes_end;
    bool pinned;
    uint64_t last_block;          /* the id of the latest block to be opened before it */
    uint64_t kinds[TENSOR_KINDS]; /* the bytes of its tensors that have since been freed */
};

struct moments {
    const struct space *space;
    size_t limit;
    unsigned shift; /* a step is 1 << shift nanoseconds */
    bool thinned;
    struct map group_of_key;
    GPtrArray *groups;
    GPtrArray *waiting[CHANGE_STAGES]; /* the groups that have something in each stage */
    GArray *kept;                      /* struct moment */
    GArray *changes;
    struct moment candidate; /* the highest so far of the present step */
    bool has_candidate;
    uint64_t live; /* what the groups add up to */
    uint64_t cached;
    uint64_t last_block;
    bool doubtful;  /* they may not agree with the scan */
    int64_t credit; /* steps that may yet be spent on counting them afresh */
};

struct moments *moments_new(const struct space *space, size_t limit)
{
    struct moments *moments = g_new0(struct moments, 1);

    moments->space = space;
    moments->limit = limit;
    moments->credit = FIRST_CREDIT;
    moments->groups = g_ptr_array_new_with_free_func(g_free);
    for (int stage = 0; stage < CHANGE_STAGES; stage++)
        moments->waiting[stage] = g_ptr_array_new();
    moments->kept = g_array_new(FALSE, FALSE, sizeof(struct moment));
    moments->changes = g_array_new(FALSE, FALSE, sizeof(struct difference));
    return moments;
}

void moments_free(struct moments *moments)
{
    map_clear(&moments->group_of_key);
    g_ptr_array_unref(moments->groups);
    for (int stage = 0; stage < CHANGE_STAGES; stage++)
        g_ptr_array_unref(moments->waiting[stage]);
    g_array_unref(moments->kept);
    g_array_unref(moments->changes);
    g_free(moments);
}

static void load_add(struct load *sum, struct load part)
{
    sum->count += part.count;
    sum->bytes += part.bytes;
    sum->size += part.size;
}

static struct load load_negated(struct load load)
{
    return (struct load){-load.count, -load.bytes, -load.size};
}

static struct group *new_group(struct moments *moments, struct group model)
{
    struct group *group = g_new(struct group, 1);

    *group = model;
    group->index = moments->groups->len;
    g_ptr_array_add(moments->groups, group);
    return group;
}

/* There are four size classes to each power of two. Once there are many groups, a stack gets just
 * one more for each state, whatever the size. */
static struct group *find_group(struct moments *moments, const struct usage *usage,
                                enum block_state state, uint64_t size)
{
    unsigned dropped = MAX(g_bit_storage(size), 3) - 3;
    uint64_t owner = (usage ? usage->index + UINT64_C(1) : 0) << 2 | state;
    uint64_t key = owner << 10 | dropped << 3 | size >> dropped;
    struct group *group = map_get(&moments->group_of_key, key);

    if (!group && usage && moments->groups->len >= moments->limit / 2) {
        key = owner << 10 | ANY_SIZE;
        group = map_get(&moments->group_of_key, key);
    }
    if (!group) {
        group = new_group(moments, (struct group){.usage = usage, .state = state, .each = size});
        table_put(&moments->group_of_key, key, group);
    }
    if (group->each != size)
        group->each = 0;
    return group;
}

static void stage_load(struct moments *moments, enum change_stage stage, struct group *group,
                       struct load load)
{
    load_add(&group->waiting[stage], load);
    if (!group->listed[stage]) {
        group->listed[stage] = true;
        g_ptr_array_add(moments->waiting[stage], group);
    }
}

/* Passes on all that waits in a stage. */
static void advance(struct moments *moments, enum change_stage stage)
{
    TABLE_EACH (struct group, group, moments->waiting[stage]) {
        struct difference change = {group, group->waiting[stage]};

        group->waiting[stage] = (struct load){0};
        group->listed[stage] = false;
        if (!change.load.count && !change.load.bytes && !change.load.size)
            continue;
        if (stage == AFTER_CANDIDATE)
            stage_load(moments, UP_TO_CANDIDATE, group, change.load);
        else
            g_array_append_val(moments->changes, change);
    }
    g_ptr_array_set_size(moments->waiting[stage], 0);
}

static void change_group(struct moments *moments, struct group *group, struct load load)
{
    load_add(&group->now, load);
    group->most = MAX(group->most, group->now.size);
    stage_load(moments, AFTER_CANDIDATE, group, load);
    if (group->state == STATE_CACHED)
        moments->cached += load.size;
    else if (group->state != STATE_LOCKED)
        moments->live += load.bytes;
    moments->doubtful |= (int64_t)group->now.count < 0;
}

static void count_block(struct moments *moments, const struct block *block, bool held, bool locked,
                        bool adding)
{
    enum block_state state = !held ? STATE_LOCKED : locked ? STATE_HELD_LOCKED : STATE_HELD;
    struct load load = {1, block->bytes, block->footprint};

    if (held || locked)
        change_group(moments, find_group(moments, block->usage, state, block->footprint),
                     adding ? load : load_negated(load));
}

static void count_cached(struct moments *moments, uint64_t size, bool adding)
{
    struct load load = {1, 0, size};

    change_group(moments, find_group(moments, NULL, STATE_CACHED, size),
                 adding ? load : load_negated(load));
}

/* An arena's idle memory has no blocks, and is shown as one. */
static void recount_arena(struct moments *moments)
{
    if (moments->cached)
        count_cached(moments, moments->cached, false);
    if (moments->space->now.cached)
        count_cached(moments, moments->space->now.cached, true);
}

static void recount(struct moments *moments)
{
    const struct trace *trace = moments->space->trace;
    const struct reservation *reservation;
    const struct block *block;

    TABLE_EACH (struct group, group, moments->groups)
        change_group(moments, group, load_negated(group->now));
    for (size_t cursor = 0; (block = map_next(&trace->blocks, &cursor));)
        if (block->usage->space == moments->space) {
            count_block(moments, block, block->held, block->locked, true);
            moments->last_block = MAX(moments->last_block, block->id);
        }
    if (moments->space->has_arena)
        recount_arena(moments);
    for (size_t cursor = 0;
         !moments->space->has_arena && (reservation = map_next(&trace->reservations, &cursor));) {
        block = reservation->block;
        if (reservation->space == moments->space && !(block && (block->held || block->locked)))
            count_cached(moments, reservation->bytes, true);
    }
    moments->doubtful = false;
}

/* Keeps the candidate, with the changes that lead up to it. */
static void keep_candidate(struct moments *moments)
{
    if (!moments->has_candidate)
        return;
    advance(moments, UP_TO_CANDIDATE);
    moments->candidate.changes_end = moments->changes->len;
    g_array_append_val(moments->kept, moments->candidate);
    moments->has_candidate = false;
}

/* Whether a moment is to become the candidate. If so, the caller stages what leads up to it. */
static bool propose(struct moments *moments, const struct moment *moment)
{
    const struct moment *rival = &moments->candidate;

    if (moments->has_candidate && !moment->pinned && !rival->pinned &&
        moment->time_ns >> moments->shift == rival->time_ns >> moments->shift) {
        moments->thinned = true;
        if (moment->layers.top[LAYER_LIVE] <= rival->layers.top[LAYER_LIVE])
            return false;
    } else {
        keep_candidate(moments);
    }
    moments->candidate = *moment;
    moments->has_candidate = true;
    return true;
}

/* Proposes every moment again, with the step and the stand-ins as they now are. */
static void rebuild(struct moments *moments)
{
    g_autoptr(GArray) kept = NULL;
    g_autoptr(GArray) changes = NULL;
    guint next = 0;

    /* What came after the candidate goes to the end of the changes, where no moment claims it. */
    keep_candidate(moments);
    advance(moments, AFTER_CANDIDATE);
    advance(moments, UP_TO_CANDIDATE);
    kept = moments->kept;
    changes = moments->changes;
    moments->kept = g_array_new(FALSE, FALSE, sizeof(struct moment));
    moments->changes = g_array_new(FALSE, FALSE, sizeof(struct difference));
    for (guint i = 0; i <= kept->len; i++) {
        const struct moment *moment = i < kept->len ? &g_array_index(kept, struct moment, i) : NULL;

        for (; next < (moment ? moment->changes_end : changes->len); next++) {
            const struct difference *change = &g_array_index(changes, struct difference, next);
            struct group *group = change->group;

            stage_load(moments, AFTER_CANDIDATE, group->stand_in ? group->stand_in : group,
                       change->load);
        }
        if (moment && propose(moments, moment))
            advance(moments, AFTER_CANDIDATE);
    }
}

static void thin(struct moments *moments, size_t limit, size_t change_limit)
{
    while ((moments->kept->len > limit || moments->changes->len > change_limit) &&
           moments->shift < 63) {
        moments->shift++;
        rebuild(moments);
    }
}

static void offer(struct moments *moments, uint64_t time_ns, bool pinned)
{
    struct moment moment = {time_ns, layers_of(&moments->space->now), .pinned = pinned,
                            .last_block = moments->last_block};

    if (propose(moments, &moment))
        advance(moments, AFTER_CANDIDATE);
}

void moments_add_kind(struct moments *moments, const struct block *tensor)
{
    if (moments->has_candidate && moments->candidate.last_block >= tensor->id)
        moments->candidate.kinds[tensor->kind] += tensor->bytes;
    for (guint i = moments->kept->len; i--;) {
        struct moment *moment = &g_array_index(moments->kept, struct moment, i);

        if (moment->last_block < tensor->id)
            break;
        moment->kinds[tensor->kind] += tensor->bytes;
    }
}

void moments_event(struct moments *moments, const struct event *event, const struct block *block)
{
    const struct trace *trace = moments->space->trace;
    const struct levels *now = &moments->space->now;
    const struct event_kind_info *kind = &event_kinds[event->kind];
    bool recached = now->cached != moments->cached;

    moments->credit += CREDIT_PER_EVENT;
    if (!block && !recached)
        return;
    if (block)
        moments->last_block = MAX(moments->last_block, block->id);
    if (block && event->kind == EVENT_SUBFREE)
        moments_add_kind(moments, block);
    if (block && (kind->level == LEVEL_LOCK || kind->effect == EFFECT_CLOSES)) {
        bool lock = kind->level == LEVEL_LOCK;

        count_block(moments, block, block->held || !lock, block->locked != lock, false);
    }
    if (block)
        count_block(moments, block, block->held, block->locked, true);
    if (recached && moments->space->has_arena)
        recount_arena(moments);
    else if (recached)
        count_cached(moments, MAX(now->cached, moments->cached) - MIN(now->cached, moments->cached),
                     now->cached > moments->cached);

    /* Only a damaged trace needs recounting. The credit keeps the cost of that linear. */
    if (moments->doubtful || moments->live != now->live) {
        moments->doubtful = true;
        if (moments->credit < 0)
            return;
        moments->credit -=
            (int64_t)(moments->groups->len + trace->blocks.capacity + trace->reservations.capacity);
        recount(moments);
    }
    offer(moments, event->time_ns, false);
    /* The changes will be fewer once the small groups have their stand-ins. */
    thin(moments, moments->limit, 4 * (moments->limit * CHANGES_PER_MOMENT + moments->groups->len));
}

void moments_pin(struct moments *moments, uint64_t time_ns)
{
    recount(moments);
    offer(moments, time_ns, true);
}

static int by_most(const void *a, const void *b)
{
    const struct group *first = *(struct group *const *)a, *second = *(struct group *const *)b;

    return first->most != second->most ? FALLING(first->most, second->most)
                                       : FALLING(second->index, first->index);
}

/* Lets one group for each state speak for all but the `limit` that were ever the largest. */
static void choose_stand_ins(struct moments *moments, size_t limit)
{
    struct group *rest[BLOCK_STATES];
    guint count = moments->groups->len;

    g_ptr_array_sort(moments->groups, by_most);
    for (int state = 0; state < BLOCK_STATES; state++)
        rest[state] = new_group(moments, (struct group){.state = state});
    for (size_t i = limit; i < count; i++) {
        struct group *group = moments->groups->pdata[i];

        group->stand_in = rest[group->state];
    }
}

void moments_shrink(struct moments *moments, size_t limit)
{
    uint32_t index = 0;

    if (moments->groups->len > limit) {
        choose_stand_ins(moments, limit);
        rebuild(moments);
    }
    thin(moments, limit, limit * CHANGES_PER_MOMENT);
    keep_candidate(moments);
    TABLE_EACH (struct group, group, moments->groups)
        if (!group->stand_in)
            group->index = index++;
}

void moments_describe(const struct moments *moments, struct catalog *catalog, json_t *object)
{
    const struct moment *kept = &g_array_index(moments->kept, struct moment, 0);
    json_t *groups = json_array(), *list = json_array();
    const struct peak_split *split =
        moments->space->parent ? space_peak_split(moments->space) : NULL;
    bool has_kinds = split && peak_split_is_telling(split);
    guint peak = 0, next = 0;

    TABLE_EACH (struct group, group, moments->groups)
        if (!group->stand_in)
            DATA_ROW(groups, group->usage ? catalog_stack(catalog, group->usage->stack) : -1,
                     group->state, group->each);
    for (guint i = 0; i < moments->kept->len; i++) {
        json_t *changes = json_array();
        const struct data_field fields[] = {
            {"time", data_number(kept[i].time_ns)},
            {"levels", data_layers(&kept[i].layers)},
            {"changes", changes},
            {"kinds", has_kinds
                          ? data_append(json_array(), (const int64_t *)kept[i].kinds, TENSOR_KINDS)
                          : NULL},
        };

        for (; next < kept[i].changes_end; next++) {
            const struct difference *change =
                &g_array_index(moments->changes, struct difference, next);

            DATA_APPEND(changes, change->group->index, change->load.count, change->load.bytes,
                        change->load.size - change->load.bytes);
        }
        json_array_append_new(list, DATA_OBJECT(fields));
        if (kept[i].layers.top[LAYER_LIVE] > kept[peak].layers.top[LAYER_LIVE])
            peak = i;
    }
    json_object_set_new(object, "groups", groups);
    json_object_set_new(object, "moments", list);
    json_object_set_new(object, "peak", data_number(peak));
    json_object_set_new(object, "momentsThinned", json_boolean(moments->thinned));
}
