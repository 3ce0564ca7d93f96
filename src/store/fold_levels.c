#include "store/fold_levels.h"

/* A row of fold_marks: it follows a level or, with LEVEL_NONE, a kind. */
struct mark {
    enum event_level level;
    uint8_t kind;
    uint64_t bytes;
    uint64_t peak;
    uint64_t event_id;
    uint64_t period_min;
    uint64_t period_max;
};

/* One device's memory, or all pinned memory, or all managed memory. */
struct space {
    int32_t device;
    uint8_t memory;
    GArray *marks; /* the first are the levels from LEVEL_RESERVATION to LEVEL_SUBALLOCATION */
    bool in_period;
    uint64_t period_ns;
    uint64_t used_max;
};

struct fold_levels {
    struct db *db;
    uint64_t width_ns;
    GHashTable *spaces;
};

static bool is_memory_level(uint64_t level)
{
    return level >= LEVEL_RESERVATION && level <= LEVEL_SUBALLOCATION;
}

static struct mark *mark_of_level(const struct space *space, enum event_level level)
{
    return &g_array_index(space->marks, struct mark, level - LEVEL_RESERVATION);
}

static struct mark *mark_of_kind(struct space *space, uint8_t kind)
{
    unsigned i = 0;

    while (i < space->marks->len && g_array_index(space->marks, struct mark, i).kind != kind)
        i++;
    if (i == space->marks->len)
        g_array_append_vals(space->marks, &(struct mark){.kind = kind}, 1);
    return &g_array_index(space->marks, struct mark, i);
}

static struct space *space_of(struct fold_levels *levels, int32_t device, uint8_t memory)
{
    uint8_t class = event_memory_class(memory);

    /* Pinned and managed memory have one peak for the process, whichever device asked. */
    if (class != MEMORY_DEVICE)
        device = -1;
    void *key = GUINT_TO_POINTER((uint32_t)device << 8 | class);
    struct space *space = g_hash_table_lookup(levels->spaces, key);

    if (!space) {
        space = g_new(struct space, 1);
        *space = (struct space){device, class, g_array_new(FALSE, FALSE, sizeof(struct mark))};
        for (enum event_level level = LEVEL_RESERVATION; is_memory_level(level); level++)
            g_array_append_vals(space->marks, &(struct mark){level}, 1);
        g_hash_table_insert(levels->spaces, key, space);
    }
    return space;
}

static void free_space(void *space)
{
    g_array_unref(((struct space *)space)->marks);
    g_free(space);
}

struct fold_levels *fold_levels_load(struct db *db, uint64_t width_ns)
{
    struct fold_levels *levels = g_new(struct fold_levels, 1);

    *levels =
        (struct fold_levels){db, width_ns, g_hash_table_new_full(NULL, NULL, NULL, free_space)};
    for (sqlite3_stmt *row = db_query(db, "fold_marks", ""); db_next(db, row);) {
        struct space *space =
            space_of(levels, (int32_t)db_column(row, 0), (uint8_t)db_column(row, 1));
        struct mark *mark = is_memory_level(db_column(row, 2))
                                ? mark_of_level(space, (enum event_level)db_column(row, 2))
                                : mark_of_kind(space, (uint8_t)db_column(row, 3));

        mark->bytes = db_column(row, 4);
        mark->peak = db_column(row, 5);
        mark->event_id = db_column(row, 6);
    }
    return levels;
}

static void end_period(struct fold_levels *levels, const struct space *space)
{
    const struct mark *reserved = mark_of_level(space, LEVEL_RESERVATION);
    const struct mark *live = mark_of_level(space, LEVEL_ALLOCATION);
    const struct mark *tensors = mark_of_level(space, LEVEL_SUBALLOCATION);

    if (space->in_period)
        DB_RUN(levels->db, "add_fold_level", space->period_ns, space->device, space->memory,
               live->period_min, live->period_max, live->bytes, reserved->period_max,
               reserved->bytes, space->used_max, tensors->period_min, tensors->period_max,
               tensors->bytes);
}

static void begin_period(struct space *space, uint64_t start_ns)
{
    space->in_period = true;
    space->period_ns = start_ns;
    space->used_max = 0;
    for (enum event_level level = LEVEL_RESERVATION; is_memory_level(level); level++) {
        struct mark *mark = mark_of_level(space, level);

        mark->period_min = mark->period_max = mark->bytes;
    }
}

static void save_space(void *key, void *value, void *data)
{
    const struct space *space = value;
    struct fold_levels *levels = data;

    (void)key;
    end_period(levels, space);
    for (unsigned i = 0; i < space->marks->len; i++) {
        const struct mark *mark = &g_array_index(space->marks, struct mark, i);

        DB_RUN(levels->db, "set_fold_mark", space->device, space->memory, mark->level, mark->kind,
               mark->bytes, mark->peak, mark->event_id);
    }
}

void fold_levels_save(struct fold_levels *levels)
{
    g_hash_table_foreach(levels->spaces, save_space, levels);
}

void fold_levels_free(struct fold_levels *levels)
{
    g_hash_table_unref(levels->spaces);
    g_free(levels);
}

static void set_bytes(struct mark *mark, uint64_t bytes, const struct event *event)
{
    mark->bytes = bytes;
    mark->period_min = MIN(mark->period_min, bytes);
    mark->period_max = MAX(mark->period_max, bytes);
    if (bytes > mark->peak) {
        mark->peak = bytes;
        mark->event_id = event->id;
    }
}

static void change_level(struct mark *mark, const struct event *event, enum event_effect effect)
{
    if (effect == EFFECT_OPENS)
        set_bytes(mark, mark->bytes + event->bytes, event);
    else if (event->ref) /* without one, the block is older than the trace and was never counted */
        set_bytes(mark, mark->bytes - MIN(mark->bytes, event->bytes), event);
}

void fold_levels_apply(struct fold_levels *levels, const struct event *event)
{
    const struct event_kind_info *kind = &event_kinds[event->kind];
    struct space *space = space_of(levels, event->device, event->memory);
    uint64_t period_ns = event->time_ns - event->time_ns % levels->width_ns;

    if (!space->in_period || space->period_ns != period_ns) {
        end_period(levels, space);
        begin_period(space, period_ns);
    }
    if (kind->effect != EFFECT_NONE && is_memory_level(kind->level))
        change_level(mark_of_level(space, kind->level), event, kind->effect);
    else if (kind->fold == FOLD_FAILURE)
        mark_of_kind(space, event->kind)->event_id = event->id;
    else if (kind->fold == FOLD_STATE)
        set_bytes(mark_of_kind(space, event->kind), event->bytes, event);
    if (event->kind == EVENT_SAMPLE)
        space->used_max = MAX(space->used_max, event->bytes);
}

bool fold_levels_has_mark(struct fold_levels *levels, const struct event *event, uint64_t end_id)
{
    const GArray *marks = space_of(levels, event->device, event->memory)->marks;

    for (unsigned i = 0; i < marks->len; i++) {
        uint64_t id = g_array_index(marks, struct mark, i).event_id;

        if (event->id <= id && id < end_id)
            return true;
    }
    return false;
}
