#include "store/sites.h"

#include <string.h>

static bool only_allocates(const struct frame *frame)
{
    g_autofree char *function = frame_short_function(frame);

    return !*function || frame->cuda_entry || strcasestr(function, "alloc") ||
           strcasestr(function, "empty");
}

uint32_t sites_find(const struct frame *const *frames, uint32_t depth)
{
    uint32_t first = 0;

    while (first < depth && !frames[first]->cuda_entry)
        first++;
    if (first == depth)
        first = 0;
    uint32_t outside = first;
    for (uint32_t i = first; i < depth; i++)
        if (frames[i]->alloc_fn)
            outside = i + 1;
    for (uint32_t i = outside; i < depth; i++)
        if (frame_is_users(frames[i]) && !frames[i]->wrapper)
            return i;
    for (uint32_t i = outside; i < depth; i++)
        if (!frames[i]->library && !frames[i]->wrapper)
            return i;
    for (uint32_t i = first; i < depth; i++)
        if (!frames[i]->library)
            return i;
    /* All of it is a framework: the operation that wanted memory says more than its allocator. */
    for (uint32_t i = first; i < depth; i++)
        if (!only_allocates(frames[i]))
            return i;
    return first;
}

const struct frame *sites_find_inner(const struct frame *const *frames, uint32_t site_depth)
{
    for (uint32_t i = 0; i < site_depth; i++)
        if ((frames[i]->installed && !frames[i]->wrapper) || frame_is_autograd_node(frames[i]))
            return frames[i];
    return NULL;
}

/* Stacks share most of their frames, so each is read and classified once. */
struct known_frames {
    struct db *db;
    GHashTable *frames; /* struct frame, by frame id and level */
    GStringChunk *text;
};

static struct frame *frame_at(struct known_frames *known, uint64_t frame_id, uint64_t level)
{
    void *key = GSIZE_TO_POINTER(frame_id << 16 | level);
    struct frame *frame = g_hash_table_lookup(known->frames, key);

    if (frame)
        return frame;
    frame = g_new(struct frame, 1);
    *frame = (struct frame){"", "", ""};
    sqlite3_stmt *row = db_query(known->db, "symbol", "ii", frame_id, level);
    while (db_next(known->db, row))
        *frame = (struct frame){
            .function = g_string_chunk_insert(known->text, db_column_text(row, 0)),
            .file = g_string_chunk_insert_const(known->text, db_column_text(row, 1)),
            .module = g_string_chunk_insert_const(known->text, db_column_text(row, 2)),
            .line = (uint32_t)db_column(row, 3),
        };
    frame_classify(frame);
    g_hash_table_insert(known->frames, key, frame);
    return frame;
}

void sites_store(struct db *db, const GArray *stack_ids)
{
    struct known_frames known = {db, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                 g_string_chunk_new(4096)};
    g_autoptr(GPtrArray) frames = g_ptr_array_new();

    for (unsigned i = 0; i < stack_ids->len; i++) {
        int64_t id = g_array_index(stack_ids, int64_t, i);

        g_ptr_array_set_size(frames, 0);
        for (sqlite3_stmt *row = db_query(db, "entries_of_stack", "i", id); db_next(db, row);)
            g_ptr_array_add(frames, frame_at(&known, db_column(row, 0), db_column(row, 1)));
        DB_RUN(db, "set_site", id, sites_find((const struct frame **)frames->pdata, frames->len));
    }
    g_hash_table_unref(known.frames);
    g_string_chunk_free(known.text);
}

void sites_store_all(struct db *db)
{
    g_autoptr(GArray) ids = db_first_column(db, db_query(db, "stack_ids", ""));

    sites_store(db, ids);
}
