#include "store/stacks.h"

#include <inttypes.h>
#include <string.h>

#include "store/binaries.h"
#include "store/names.h"
#include "store/sites.h"

/* Each takes a descriptor or more, and a program may load any number of libraries. */
#define MAX_OPEN_FILES 64

struct module_file {
    char *key; /* the build id, which all loads of a library share, or else the module's id */
    struct symbol_file *symbols;
    const char *why_not; /* where `symbols` is NULL */
    int64_t tried_for;   /* the module */
};

struct stacks {
    struct db *db;
    GQueue files;      /* struct module_file, the latest used first */
    GArray *new_ids;   /* of the stacks whose sites are not stored yet */
    GHashTable *paths; /* by build id, while stacks_resolve_again() runs */
    char *copies;
    uint64_t pid;
};

struct resolving {
    struct db *db;
    int64_t frame;
    int level;
    bool keep_if_unknown;
};

static void close_file(void *pointer)
{
    struct module_file *file = pointer;

    symbol_file_close(file->symbols);
    g_free(file->key);
    g_free(file);
}

struct stacks *stacks_new(struct db *db)
{
    struct stacks *stacks = g_new0(struct stacks, 1);

    stacks->db = db;
    stacks->new_ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    while (stacks->files.length)
        close_file(g_queue_pop_head(&stacks->files));
    g_array_unref(stacks->new_ids);
    g_free(stacks->copies);
    g_free(stacks);
}

void stacks_set_program(struct stacks *stacks, const char *spool, uint64_t pid)
{
    g_free(stacks->copies);
    stacks->copies = g_strdup(spool);
    stacks->pid = pid;
}

void stacks_flush(struct stacks *stacks)
{
    sites_store(stacks->db, stacks->new_ids);
    g_array_set_size(stacks->new_ids, 0);
}

void stacks_add_module(struct stacks *stacks, const struct spool_module *module)
{
    g_autofree char *build_id = binary_hex(module->build_id, module->build_id_bytes);

    db_run(stacks->db, "add_module", "iss", (int64_t)module->id, module->path, build_id);
}

/* The file that ran or, for --debug-dir, the one with its build id. */
static void open_file(struct stacks *stacks, struct module_file *file, int64_t module,
                      const char *path, const char *build_id)
{
    g_autofree char *copy =
        stacks->copies ? g_strdup_printf("%s.%" PRId64, stacks->copies, module) : NULL;

    if (stacks->paths && !(path = g_hash_table_lookup(stacks->paths, build_id)))
        return;
    int fd = binary_open(&(struct binary){path, build_id, copy, stacks->pid}, &file->why_not);
    if (fd >= 0 && !(file->symbols = symbol_file_open(fd, path)))
        file->why_not = "its file is not one that libdw can read";
}

static int has_other_key(const void *file, const void *key)
{
    return strcmp(((const struct module_file *)file)->key, key);
}

/* NULL for code that is from no module. Lasts until the next call. */
static struct module_file *file_of(struct stacks *stacks, int64_t module)
{
    struct module_file *file = NULL;
    sqlite3_stmt *row = db_query(stacks->db, "module", "i", module);

    while (db_next(stacks->db, row)) {
        const char *build_id = db_column_text(row, 1);
        g_autofree char *key =
            *build_id ? g_strdup(build_id) : g_strdup_printf("#%" PRId64, module);
        GList *known = g_queue_find_custom(&stacks->files, key, has_other_key);

        file = known ? known->data : g_new0(struct module_file, 1);
        if (known)
            g_queue_delete_link(&stacks->files, known);
        else
            file->key = g_steal_pointer(&key);
        /* A file that was gone may be there now, as the program can load it from a new path. */
        if (!file->symbols && file->tried_for != module)
            open_file(stacks, file, module, db_column_text(row, 0), build_id);
        file->tried_for = module;
        g_queue_push_head(&stacks->files, file);
    }
    if (stacks->files.length > MAX_OPEN_FILES)
        close_file(g_queue_pop_tail(&stacks->files));
    return file;
}

static void store_symbol(const struct symbol *symbol, void *data)
{
    struct resolving *resolving = data;
    struct db *db = resolving->db;

    if (resolving->keep_if_unknown && !resolving->level && !symbol->function && !symbol->line)
        return;
    int64_t function = db_name(db, symbol->function);
    int64_t file = db_name(db, symbol->file);
    DB_RUN(db, "add_symbol", resolving->frame, resolving->level, function, file, symbol->line);
    resolving->level++;
}

static int64_t frame_id(struct stacks *stacks, int64_t module, int64_t address)
{
    struct resolving resolving = {stacks->db, DB_RUN(stacks->db, "find_frame", module, address)};

    if (resolving.frame)
        return resolving.frame;
    DB_RUN(stacks->db, "add_frame", module, address);
    resolving.frame = sqlite3_last_insert_rowid(stacks->db->sqlite);
    struct module_file *file = file_of(stacks, module);
    const char *why_not = file ? file->why_not : NULL;
    if (file && file->symbols)
        why_not = symbol_file_resolve(file->symbols, (uint64_t)address, store_symbol, &resolving);
    else
        store_symbol(&(struct symbol){0}, &resolving);
    if (why_not)
        db_run(stacks->db, "note_no_lines", "is", module, why_not);
    return resolving.frame;
}

/* IPython's shell, and Colab, call the code of a cell "<ipython-input-NUMBER-HASH>". */
static char *cell_named_by(const char *file)
{
    static const char prefix[] = "<ipython-input-";

    if (!g_str_has_prefix(file, prefix) || !g_ascii_isdigit(file[strlen(prefix)]))
        return NULL;
    return names_of_cell((unsigned)g_ascii_strtoull(file + strlen(prefix), NULL, 10));
}

void stacks_add_python_place(struct stacks *stacks, uint32_t id, const struct symbol *place)
{
    const int64_t module = (int64_t)SPOOL_PYTHON_MODULE;
    struct db *db = stacks->db;
    g_autofree char *cell = cell_named_by(place->file);

    db_run(db, "add_module", "iss", module, PYTHON_MODULE_NAME, "");
    DB_RUN(db, "add_frame", module, id);
    store_symbol(&(struct symbol){place->function, cell ? cell : place->file, place->line},
                 &(struct resolving){db, sqlite3_last_insert_rowid(db->sqlite)});
}

void stacks_name_cell(struct stacks *stacks, const char *file, unsigned number)
{
    g_autofree char *name = names_of_cell(number);
    int64_t old = db_name(stacks->db, file), new = db_name(stacks->db, name);

    DB_RUN(stacks->db, "rename_python_file", old, new);
}

/* Returns the depth of the next frame, after those that were inlined in this one. */
static int64_t append_frame(struct db *db, int64_t stack, int64_t depth, int64_t frame)
{
    DB_RUN(db, "add_stack_frame", stack, depth, frame);
    return depth + sqlite3_changes(db->sqlite);
}

void stacks_add(struct stacks *stacks, const struct spool_stack *stack)
{
    int64_t depth = 0;

    g_array_append_vals(stacks->new_ids, &(int64_t){stack->id}, 1);
    DB_RUN(stacks->db, "remove_stack", stack->id);
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct spool_frame *frame = &stack->frames[i];

        depth = append_frame(stacks->db, stack->id, depth,
                             frame_id(stacks, (int64_t)frame->module, (int64_t)frame->address));
    }
}

static int64_t module_named(struct db *db, const char *path)
{
    int64_t id = path ? db_run(db, "find_module", "s", path) : 0;

    if (id || !path)
        return id;
    db_run(db, "add_module", "sss", NULL, path, "");
    return sqlite3_last_insert_rowid(db->sqlite);
}

void stacks_add_resolved(struct stacks *stacks, uint32_t id, const struct ingest_frame *frames,
                         size_t depth)
{
    struct db *db = stacks->db;

    g_array_append_vals(stacks->new_ids, &(int64_t){id}, 1);
    for (size_t i = 0; i < depth; i++) {
        int64_t module = module_named(db, frames[i].module);
        int64_t function = db_name(db, frames[i].function);
        int64_t file = db_name(db, frames[i].file);

        DB_RUN(db, "add_resolved_frame", module);
        int64_t frame = sqlite3_last_insert_rowid(db->sqlite);
        DB_RUN(db, "add_symbol", frame, 0, function, file, frames[i].line);
        append_frame(db, id, (int64_t)i, frame);
    }
}

/* Makes room in each stack for the inlined functions that its frames have gained. */
static void renumber_stacks(struct db *db)
{
    g_autoptr(GArray) ids = db_first_column(db, db_query(db, "stacks_with_frame_changes", ""));

    for (unsigned i = 0; i < ids->len; i++) {
        int64_t stack = g_array_index(ids, int64_t, i);
        g_autoptr(GArray) frames = db_first_column(db, db_query(db, "frames_of_stack", "i", stack));
        int64_t depth = 0;

        DB_RUN(db, "remove_stack", stack);
        for (unsigned f = 0; f < frames->len; f++)
            depth = append_frame(db, stack, depth, g_array_index(frames, int64_t, f));
    }
}

unsigned stacks_resolve_again(struct stacks *stacks, GHashTable *files)
{
    sqlite3_stmt *row = db_query(stacks->db, "frames_without_lines", "");
    unsigned matched = 0;

    stacks->paths = files;
    while (db_next(stacks->db, row)) {
        struct resolving resolving = {stacks->db, sqlite3_column_int64(row, 0), 0, true};
        int64_t module = sqlite3_column_int64(row, 1);
        struct module_file *file = file_of(stacks, module);
        const char *why_not = NULL;

        if (file && file->symbols)
            why_not =
                symbol_file_resolve(file->symbols, db_column(row, 2), store_symbol, &resolving);
        if (why_not)
            db_run(stacks->db, "note_no_lines", "is", module, why_not);
    }
    stacks->paths = NULL;
    renumber_stacks(stacks->db);
    sites_store_all(stacks->db);
    for (row = db_query(stacks->db, "build_ids", ""); db_next(stacks->db, row);)
        matched += g_hash_table_contains(files, db_column_text(row, 0));
    return matched;
}
