#include "store/binaries.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

char *binary_hex(const uint8_t *bytes, unsigned count)
{
    GString *text = g_string_new("");

    for (unsigned i = 0; i < count; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, FALSE);
}

/* 2 for a file with DWARF, 1 for one with only a symbol table, 0 for a stripped one. */
static int richness_of(Elf *elf)
{
    size_t names = 0;
    int richness = 0;
    GElf_Shdr header;

    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        if (name && g_str_has_suffix(name, "debug_info"))
            return 2;
        richness |= name && header.sh_type == SHT_SYMTAB;
    }
    return richness;
}

/* In hex, or NULL. `richness` may be NULL. */
static char *build_id_of(const char *path, int *richness)
{
    int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    const void *bytes;

    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    ssize_t count = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    char *id = count > 0 ? binary_hex(bytes, (unsigned)count) : NULL;
    if (id && richness)
        *richness = richness_of(elf);
    elf_end(elf);
    close(fd);
    return id;
}

static void index_file(GHashTable *files, const char *path)
{
    int richness = 0, best = -1;
    g_autofree char *id = build_id_of(path, &richness);
    const char *rival = id ? g_hash_table_lookup(files, id) : NULL;

    if (rival)
        g_free(build_id_of(rival, &best));
    if (id && richness > best)
        g_hash_table_replace(files, g_strdup(id), g_strdup(path));
}

static bool index_folder(GHashTable *files, const char *folder, GError **error)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, error);

    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);

        if (!g_file_test(path, G_FILE_TEST_IS_DIR))
            index_file(files, path);
        else if (!g_file_test(path, G_FILE_TEST_IS_SYMLINK))
            index_folder(files, path, NULL);
    }
    return entries;
}

GHashTable *binaries_in_folder(const char *folder, GError **error)
{
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    return index_folder(files, folder, error) ? g_steal_pointer(&files) : NULL;
}

static int open_if_same(const char *path, const char *build_id)
{
    g_autofree char *actual = build_id_of(path, NULL);

    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) || (*build_id && g_strcmp0(actual, build_id)))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* The kernel's link to a deleted file still opens it. A file that never had a name, such as a
 * memfd, is known by its build id alone. */
static int open_link(const char *link, const struct binary *binary)
{
    g_autofree char *target = g_file_read_link(link, NULL);
    g_autofree char *deleted = g_strconcat(binary->path, " (deleted)", NULL);
    bool may_be_it = target && (!strcmp(target, deleted) || !strcmp(target, binary->path) ||
                                (*binary->build_id && g_str_has_suffix(target, " (deleted)")));

    return may_be_it ? open_if_same(link, binary->build_id) : -1;
}

static int open_among_links(const char *process, const char *name, const struct binary *binary)
{
    g_autofree char *folder = g_build_filename(process, name, NULL);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    int fd = -1;

    for (const char *entry; fd < 0 && entries && (entry = g_dir_read_name(entries));) {
        g_autofree char *link = g_build_filename(folder, entry, NULL);

        fd = open_link(link, binary);
    }
    return fd;
}

/* The folder in /proc of a thread that still runs: that of a main thread that has exited is empty.
 */
static char *folder_of_process(uint64_t pid)
{
    g_autofree char *tasks = g_strdup_printf("/proc/%" PRIu64 "/task", pid);
    g_autoptr(GDir) threads = g_dir_open(tasks, 0, NULL);

    for (const char *thread; threads && (thread = g_dir_read_name(threads));) {
        g_autofree char *exe = g_strdup_printf("/proc/%s/exe", thread);
        g_autofree char *target = g_file_read_link(exe, NULL);

        if (target)
            return g_path_get_dirname(exe);
    }
    return NULL;
}

static int open_through_process(const struct binary *binary)
{
    g_autofree char *process = folder_of_process(binary->pid);

    if (!process)
        return -1;
    g_autofree char *exe = g_build_filename(process, "exe", NULL);
    g_autofree char *in_its_root = g_build_filename(process, "root", binary->path, NULL);
    int fd = open_link(exe, binary);

    if (fd < 0)
        fd = open_among_links(process, "fd", binary);
    /* Following these takes a privilege that only root has, as a rule. */
    if (fd < 0)
        fd = open_among_links(process, "map_files", binary);
    return fd < 0 ? open_if_same(in_its_root, binary->build_id) : fd;
}

int binary_open(const struct binary *binary, const char **why_not)
{
    int fd = binary->copy ? open_if_same(binary->copy, binary->build_id) : -1;
    /* In this process, such a path would name one of our own files. */
    bool is_its_own = g_str_has_prefix(binary->path, "/proc/self/");

    if (fd < 0 && !is_its_own)
        fd = open_if_same(binary->path, binary->build_id);
    if (fd < 0 && binary->pid)
        fd = open_through_process(binary);
    if (fd >= 0)
        return fd;
    if (!is_its_own && !access(binary->path, R_OK))
        *why_not = "it was replaced by another build before its symbols were read; --debug-dir "
                   "takes a folder with the one that ran";
    else if (!is_its_own && errno == EACCES)
        *why_not = "its file may not be read; --debug-dir takes a folder with a copy";
    else
        *why_not = "its file was gone before its symbols were read; --debug-dir takes a folder "
                   "with a copy";
    return -1;
}
