#include "store/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "store/frames.h"
#include "store/names.h"
#include "store/zstd_sections.h"

#define MAX_SCOPES 256
/* The table for dynamic linking starts with a null entry, and on some machines a few sections. */
#define MAX_DYNAMIC_LOCALS 4

/* A stretch of code, and what it belongs to: a DIE, or an entry of the symbol table. */
struct code_range {
    Dwarf_Addr start;
    Dwarf_Addr end;
    Dwarf_Die die;
    const char *name;
};

struct symbol_file {
    Dwfl *session;
    Dwfl_Module *module;
    Dwarf_Addr bias;
    GArray *table;         /* of struct code_range, sorted; libdw would search it linearly */
    GArray *units;         /* the same for the compilation units */
    GHashTable *functions; /* the same for the functions of each unit asked about, by its DIE */
    bool has_locals;       /* in its symbol table, which a stripped file lacks */
    bool still_packed;     /* its debug sections could not be unpacked */
};

static void add_ranges(GArray *ranges, Dwarf_Die *die)
{
    struct code_range range = {.die = *die};
    Dwarf_Addr base;

    /* The linker leaves the functions that it discards at address 0. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;)
        if (range.start && range.start < range.end)
            g_array_append_val(ranges, range);
}

static int by_start(const void *left, const void *right)
{
    const struct code_range *a = left, *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

static struct code_range *find_range(GArray *ranges, Dwarf_Addr address)
{
    struct code_range *all = (struct code_range *)ranges->data;
    size_t low = 0, high = ranges->len;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (all[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < all[low - 1].end ? &all[low - 1] : NULL;
}

static Dwarf_Die *find_die(GArray *ranges, Dwarf_Addr address)
{
    struct code_range *range = find_range(ranges, address);

    return range ? &range->die : NULL;
}

static GArray *read_symbol_table(Dwfl_Module *module)
{
    GArray *table = g_array_new(FALSE, FALSE, sizeof(struct code_range));
    int count = dwfl_module_getsymtab(module);

    for (int i = 1; i < count; i++) {
        struct code_range range = {0};
        GElf_Sym entry;

        range.name = dwfl_module_getsym_info(module, i, &entry, &range.start, NULL, NULL, NULL);
        if (range.name && GELF_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_size) {
            range.end = range.start + entry.st_size;
            g_array_append_val(table, range);
        }
    }
    /* The sort is stable and global symbols come last, so of several aliases a global one wins. */
    g_array_sort(table, by_start);
    return table;
}

static void free_ranges(void *ranges)
{
    g_array_unref(ranges);
}

static struct symbol_file *read_file(int fd, const char *path)
{
    static const Dwfl_Callbacks callbacks = {
        .find_elf = dwfl_build_id_find_elf,
        .find_debuginfo = dwfl_standard_find_debuginfo,
        .section_address = dwfl_offline_section_address,
    };
    struct symbol_file *file = g_new0(struct symbol_file, 1);

    /* With this set, libdw would send build ids to a server and wait for its answer. */
    unsetenv("DEBUGINFOD_URLS");
    fd = zstd_sections_unpack(fd, &file->still_packed);
    file->units = g_array_new(FALSE, FALSE, sizeof(struct code_range));
    file->functions = g_hash_table_new_full(NULL, NULL, NULL, free_ranges);
    file->session = dwfl_begin(&callbacks);
    file->module = file->session ? dwfl_report_elf(file->session, path, path, fd, 0, true) : NULL;
    if (!file->module)
        close(fd);
    if (!file->module || dwfl_report_end(file->session, NULL, NULL)) {
        symbol_file_close(file);
        return NULL;
    }
    /* Not dwfl_module_addrdie(): it needs .debug_aranges, which clang does not write. */
    for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(file->module, unit, &file->bias));)
        add_ranges(file->units, unit);
    g_array_sort(file->units, by_start);
    file->table = read_symbol_table(file->module);
    file->has_locals = dwfl_module_getsymtab_first_global(file->module) > MAX_DYNAMIC_LOCALS;
    return file;
}

struct symbol_file *symbol_file_open(int fd, const char *path)
{
    struct symbol_file *file = read_file(fd, path);
    const char *debug_path = NULL;

    if (file && !file->units->len)
        dwfl_module_info(file->module, NULL, NULL, NULL, NULL, NULL, NULL, &debug_path);
    /* libdw found a separate debug file that it could not read, so that may need unpacking. */
    int debug_fd = debug_path ? open(debug_path, O_RDONLY | O_CLOEXEC) : -1;
    struct symbol_file *debug_file = debug_fd < 0 ? NULL : read_file(debug_fd, debug_path);
    if (!debug_file)
        return file;
    symbol_file_close(file);
    return debug_file;
}

void symbol_file_close(struct symbol_file *file)
{
    if (!file)
        return;
    g_hash_table_unref(file->functions);
    g_array_unref(file->units);
    g_clear_pointer(&file->table, g_array_unref);
    dwfl_end(file->session);
    g_free(file);
}

static int add_function(Dwarf_Die *function, void *ranges)
{
    add_ranges(ranges, function);
    return DWARF_CB_OK;
}

/* With -gsplit-dwarf the binary has only a skeleton of the unit, with its lines, and the functions
 * are in a .dwo file. False if that cannot be read. */
static bool find_whole_unit(Dwarf_Die *unit, Dwarf_Die *whole)
{
    uint8_t type = 0;

    if (dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) ||
        type != DW_UT_skeleton) {
        *whole = *unit;
        return true;
    }
    return !dwarf_cu_info(unit->cu, NULL, NULL, NULL, whole, NULL, NULL, NULL) && whole->addr;
}

static Dwarf_Die *function_at(struct symbol_file *file, Dwarf_Die *unit, Dwarf_Addr address)
{
    GArray *ranges = g_hash_table_lookup(file->functions, unit->addr);

    if (!ranges) {
        Dwarf_Die whole;

        ranges = g_array_new(FALSE, FALSE, sizeof(struct code_range));
        if (find_whole_unit(unit, &whole))
            dwarf_getfuncs(&whole, add_function, ranges, 0);
        g_array_sort(ranges, by_start);
        g_hash_table_insert(file->functions, unit->addr, ranges);
    }
    return find_die(ranges, address);
}

/* Lists the inlined calls around an address, outermost first. Returns their number. */
static int inlined_calls(Dwarf_Die scope, Dwarf_Addr address, Dwarf_Die calls[MAX_SCOPES])
{
    int count = 0;

    for (bool more = !dwarf_child(&scope, &scope); more && count < MAX_SCOPES;) {
        if (dwarf_haspc(&scope, address) <= 0) {
            more = !dwarf_siblingof(&scope, &scope);
            continue;
        }
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            calls[count++] = scope;
        more = !dwarf_child(&scope, &scope);
    }
    return count;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *name_of(Dwarf_Die *function)
{
    const char *name = text_attribute(function, DW_AT_linkage_name);

    if (!name)
        name = text_attribute(function, DW_AT_MIPS_linkage_name);
    return name ? name : text_attribute(function, DW_AT_name);
}

/* Each compiler has its own way to make a symbol of a Fortran name, but DWARF has it as written. */
static char *fortran_name_of(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin = *function, *scopes = NULL;
    const char *name = text_attribute(function, DW_AT_name);

    dwarf_formref_die(dwarf_attr(function, DW_AT_abstract_origin, &attribute), &origin);
    int count = name ? dwarf_getscopes_die(&origin, &scopes) : 0;
    GString *whole = g_string_new(name);
    for (int i = 1; i < count; i++) {
        if (dwarf_tag(&scopes[i]) == DW_TAG_module && dwarf_diename(&scopes[i]))
            g_string_prepend(g_string_prepend(whole, "::"), dwarf_diename(&scopes[i]));
    }
    free(scopes);
    return g_string_free(whole, !name);
}

static void locate_call(Dwarf_Die *unit, Dwarf_Die *call, struct symbol *symbol)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word index, line = 0;

    symbol->file = NULL;
    if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &index) &&
        !dwarf_getsrcfiles(unit, &files, NULL))
        symbol->file = dwarf_filesrc(files, index, NULL, NULL);
    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
    symbol->line = (int)line;
}

static char *absolute_path(Dwarf_Die *unit, const char *file)
{
    const char *folder = unit ? text_attribute(unit, DW_AT_comp_dir) : NULL;

    return file && folder && folder[0] == '/' ? g_canonicalize_filename(file, folder)
                                              : g_strdup(file);
}

/* Passes a symbol on with its name as its author wrote it, and its file made absolute. `die` is its
 * function's, or NULL. */
static void emit(struct symbol symbol, Dwarf_Die *unit, Dwarf_Die *die,
                 void (*visit)(const struct symbol *symbol, void *data), void *data)
{
    g_autofree char *function = NULL;
    g_autofree char *file = absolute_path(unit, symbol.file);

    if (die && symbol.file && names_language(symbol.file) == LANGUAGE_FORTRAN)
        function = fortran_name_of(die);
    if (!function && symbol.function) {
        g_autofree char *unversioned = g_strndup(symbol.function, strcspn(symbol.function, "@"));
        function = names_demangle(unversioned);
    }
    visit(&(struct symbol){function, file, symbol.line}, data);
}

static const char *why_no_line(struct symbol_file *file, Dwarf_Die *unit)
{
    Dwarf_Die whole;

    if (unit && !find_whole_unit(unit, &whole))
        return "it was built with -gsplit-dwarf, and its .dwo files are not where the compiler put "
               "them, or are packed in a way that this libdw cannot read";
    if (file->still_packed)
        return "its debug sections are compressed with zstd, and libzstd.so.1 is missing or cannot "
               "unpack them";
    if (file->units->len)
        return "a part of it was built without -g";
    return file->has_locals ? "it was built without -g, or its debug information was taken out; "
                              "--debug-dir takes a folder with debug files"
                            : "it is stripped; --debug-dir takes a folder with its debug file";
}

const char *symbol_file_resolve(struct symbol_file *file, uint64_t address,
                                void (*visit)(const struct symbol *symbol, void *data), void *data)
{
    /* A return address can belong to the next line; the byte before it is in the call. */
    Dwarf_Addr call = address - 1;
    Dwarf_Die *unit = find_die(file->units, call - file->bias);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, call - file->bias) : NULL;
    Dwarf_Die *function = unit ? function_at(file, unit, call - file->bias) : NULL;
    struct code_range *entry = find_range(file->table, call);
    struct symbol symbol = {0};
    Dwarf_Die calls[MAX_SCOPES];

    if (line) {
        symbol.file = dwarf_linesrc(line, NULL, NULL);
        dwarf_lineno(line, &symbol.line);
    }
    /* Without the function's DIE, a call that was inlined cannot be told from the function itself,
     * and a header's line would pass for that of the user's function. */
    g_autofree char *unplaced = function ? NULL : absolute_path(unit, symbol.file);
    if (unplaced && frame_file_is_library(unplaced))
        symbol = (struct symbol){0};
    for (int n = function ? inlined_calls(*function, call - file->bias, calls) : 0; n-- > 0;) {
        symbol.function = name_of(&calls[n]);
        emit(symbol, unit, &calls[n], visit, data);
        locate_call(unit, &calls[n], &symbol);
    }
    /* The symbol table first: it has the full names of static functions and lambdas too. */
    symbol.function = entry ? entry->name : function ? name_of(function) : NULL;
    emit(symbol, unit, function, visit, data);
    return symbol.line ? NULL : why_no_line(file, unit);
}
