#include "store/fold.h"

#include "store/fold_events.h"
#include "store/rows.h"

/* Of each kind of record: how many of the latest always stay, and the most that one step folds. */
#define LATEST 1000
#define STEP 262144

#define MAX_PERIODS 4096
#define MAX_TOTALS 200000
/* About what a row of fold_totals or fold_levels takes. */
#define ROW_BYTES 48
#define EVENT_BYTES 40 /* the same for an event that has a row to itself */
#define MAX_SERIES_COLUMNS 12

/* The table fold_progress. */
struct fold {
    uint64_t until_id;
    uint64_t until_ns;
    uint64_t kept;
    uint64_t total_width_ns;
    uint64_t level_width_ns;
};

static struct fold load(struct db *db)
{
    struct fold fold = {0};

    for (sqlite3_stmt *row = db_query(db, "fold_progress", ""); db_next(db, row);)
        fold = (struct fold){db_column(row, 0), db_column(row, 1), db_column(row, 2),
                             db_column(row, 3), db_column(row, 4)};
    fold.total_width_ns = MAX(fold.total_width_ns, 1);
    fold.level_width_ns = MAX(fold.level_width_ns, 1);
    return fold;
}

static uint64_t number(struct db *db, const char *name)
{
    return (uint64_t)db_run(db, name, "");
}

static uint64_t step_size(uint64_t count, uint64_t at_least)
{
    return count > LATEST ? MIN(count - LATEST, MAX(MIN(count / 4, STEP), at_least)) : 0;
}

/* The statements for a table of sums by period. */
struct series {
    const char *count;
    const char *add;
    const char *odd;
    const char *remove_odd;
};

static const struct series totals = {"count_fold_totals", "add_fold_total", "odd_fold_totals",
                                     "remove_odd_fold_totals"};
static const struct series levels = {"count_fold_levels", "add_fold_level", "odd_fold_levels",
                                     "remove_odd_fold_levels"};

static void merge_pairs(struct db *db, const struct series *series, uint64_t width_ns)
{
    sqlite3_stmt *row = db_query(db, series->odd, "i", (int64_t)width_ns);
    int64_t values[MAX_SERIES_COLUMNS];

    while (db_next(db, row)) {
        int count = MIN(sqlite3_column_count(row), MAX_SERIES_COLUMNS);

        for (int i = 0; i < count; i++)
            values[i] = sqlite3_column_int64(row, i);
        db_run_integers(db, series->add, values, (size_t)count);
    }
    DB_RUN(db, series->remove_odd, width_ns);
}

/* Doubles the width of the periods until there are few enough of them, and of rows. */
static void widen(struct db *db, const struct series *series, uint64_t *width_ns, uint64_t until_ns,
                  uint64_t max_rows)
{
    while (!db->error && *width_ns <= until_ns &&
           (until_ns / *width_ns > MAX_PERIODS || number(db, series->count) > max_rows)) {
        merge_pairs(db, series, *width_ns);
        *width_ns *= 2;
    }
}

static void widen_both(struct db *db, struct fold *fold, uint64_t max_bytes)
{
    uint64_t max_rows = MIN(max_bytes / 12 / ROW_BYTES, MAX_TOTALS);

    widen(db, &totals, &fold->total_width_ns, fold->until_ns, max_rows);
    widen(db, &levels, &fold->level_width_ns, fold->until_ns, max_rows);
}

struct measuring {
    struct fold_levels *levels;
    uint64_t until_id;
    uint64_t last_ns;
    uint64_t last_correlation;
};

static bool measure(const struct event *event, void *data)
{
    struct measuring *measuring = data;

    if (event->id > measuring->until_id)
        return false;
    fold_levels_apply(measuring->levels, event);
    measuring->last_ns = event->time_ns;
    measuring->last_correlation = MAX(measuring->last_correlation, event->correlation);
    return true;
}

static bool fold_oldest_events(struct db *db, uint64_t count, uint64_t max_bytes)
{
    struct fold fold = load(db);
    uint64_t from_id = fold.until_id;
    /* Each step goes over what earlier ones kept, so it must be large enough to pay for that. */
    uint64_t step = step_size(count, fold.kept);

    /* Where those alone pass the limit, small steps would gain nothing, and come ever more often.
     */
    if (step <= (fold.kept > max_bytes / EVENT_BYTES ? fold.kept / 2 : fold.kept / 16))
        return false;
    /* Lost events leave holes among the ids, which are passed in one step. */
    uint64_t first_id = (uint64_t)DB_RUN(db, "first_row_after", from_id);
    fold.until_id = MIN(MAX(first_id, from_id) + step, from_id + count - LATEST);
    uint64_t about_ns = (uint64_t)DB_RUN(db, "time_of_row_up_to", fold.until_id);
    fold.until_ns = MAX(fold.until_ns, about_ns);
    widen_both(db, &fold, max_bytes);

    struct measuring measuring = {fold_levels_load(db, fold.level_width_ns), fold.until_id};
    rows_scan(db, from_id, fold.until_id, measure, &measuring);
    fold_levels_save(measuring.levels);
    fold.kept = fold_events(db, &(struct fold_plan){fold.until_id, number(db, "last_alloc_id"),
                                                    fold.total_width_ns, measuring.levels});
    fold_levels_free(measuring.levels);
    fold.until_ns = MAX(fold.until_ns, measuring.last_ns);
    widen_both(db, &fold, max_bytes);

    DB_RUN(db, "remove_links", measuring.last_correlation);
    DB_RUN(db, "set_fold_progress", fold.until_id, fold.until_ns, fold.kept, fold.total_width_ns,
           fold.level_width_ns);
    db_set_number(db, "folded_until_ns", fold.until_ns);
    return true;
}

/* Returns how many went, and adds them to the property `key`. */
static uint64_t remove_oldest(struct db *db, const char *statement, const char *key, uint64_t count)
{
    DB_RUN(db, statement, count);
    uint64_t removed = db->error ? 0 : (uint64_t)sqlite3_changes(db->sqlite);

    if (removed)
        db_set_number(db, key, (uint64_t)db_run(db, "property", "s", key) + removed);
    return removed;
}

static bool fold_activities(struct db *db, uint64_t count, uint64_t max_bytes)
{
    (void)max_bytes;
    return remove_oldest(db, "remove_activities", "folded_activities", step_size(count, 0));
}

static bool fold_ranges(struct db *db, uint64_t count, uint64_t max_bytes)
{
    uint64_t step = step_size(count, 0);
    uint64_t removed = remove_oldest(db, "remove_ranges", "folded_ranges", step);

    (void)max_bytes;
    /* Open ranges, and those around a mark, go only when they are most of what there is. */
    if (removed < step / 2)
        removed += remove_oldest(db, "remove_any_ranges", "folded_ranges", step - removed);
    return removed;
}

/* Folds a part of the most numerous kind of record that has any to give. */
static bool fold_once(struct db *db, uint64_t max_bytes)
{
    struct candidate {
        bool (*fold)(struct db *db, uint64_t count, uint64_t max_bytes);
        uint64_t count;
    } candidates[] = {
        {fold_oldest_events, number(db, "count_unfolded")},
        {fold_activities, number(db, "count_activities")},
        {fold_ranges, number(db, "count_ranges")},
    };

    while (!db->error) {
        struct candidate *largest = candidates;

        for (size_t i = 1; i < G_N_ELEMENTS(candidates); i++)
            if (candidates[i].count > largest->count)
                largest = &candidates[i];
        if (largest->count <= LATEST)
            break;
        if (largest->fold(db, largest->count, max_bytes))
            return true;
        largest->count = 0;
    }
    return false;
}

void fold_to_limit(struct db *db, uint64_t max_bytes)
{
    uint64_t max_pages = max_bytes / MAX(number(db, "page_size"), 1);

    /* The margin is for the pages that map the others, and for notes added after the run. */
    uint64_t target = max_pages - max_pages / 32;
    while (number(db, "page_count") - number(db, "free_pages") > target)
        if (!fold_once(db, max_bytes))
            break;
    /* Later commits fill the free pages, so the file is cut only when it has outgrown the limit. */
    if (number(db, "page_count") > max_pages)
        db_script(db, "PRAGMA incremental_vacuum");
}
