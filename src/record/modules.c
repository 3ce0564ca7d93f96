#include "record/modules.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver/libraries.h"
#include "record/deleted.h"
#include "record/ids.h"
#include "record/spool.h"

#define NT_GO_BUILD_ID 4

struct module {
    struct module *next;
    uintptr_t bias, start, end;
    uint64_t seen_in; /* the last refresh that found it */
    uint32_t id;      /* 0 until the trace has it */
    bool used;
    bool permanent;
    bool go;
    uint32_t build_id_bytes;
    uint8_t build_id[64];
    char name[]; /* the loader's; empty for the program */
};

static struct {
    struct module *list;
    uint64_t refreshes;
    uint64_t changes; /* the loader's loads and unloads at the last refresh */
    struct ids ids;
} table;

static int count_changes(struct dl_phdr_info *info, size_t size, void *changes)
{
    (void)size;
    *(uint64_t *)changes = info->dlpi_adds + info->dlpi_subs;
    return 1;
}

uint64_t modules_change_count(void)
{
    uint64_t changes = 0;

    libraries_each(count_changes, &changes);
    return changes;
}

static void read_notes(struct module *module, const ElfW(Phdr) * segment)
{
    const char *at = (const char *)(module->bias + segment->p_vaddr), *end = at + segment->p_memsz;
    size_t mask = segment->p_align == 8 ? 7 : 3;

    while (at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const void *)at;
        const char *content = at + ((sizeof(*note) + note->n_namesz + mask) & ~mask);

        at = content + ((note->n_descsz + mask) & ~mask);
        if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof("GNU") &&
            !memcmp(note + 1, "GNU", sizeof("GNU")) && note->n_descsz <= sizeof(module->build_id)) {
            module->build_id_bytes = note->n_descsz;
            memcpy(module->build_id, content, note->n_descsz);
        }
        module->go |= at <= end && note->n_type == NT_GO_BUILD_ID &&
                      note->n_namesz >= sizeof("Go") && !memcmp(note + 1, "Go", sizeof("Go"));
    }
}

static struct module read_headers(const struct dl_phdr_info *info)
{
    struct module module = {.bias = info->dlpi_addr, .start = UINTPTR_MAX};

    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t start = module.bias + segment->p_vaddr;

        if (segment->p_type == PT_NOTE)
            read_notes(&module, segment);
        if (segment->p_type == PT_LOAD && start < module.start)
            module.start = start;
        if (segment->p_type == PT_LOAD && start + segment->p_memsz > module.end)
            module.end = start + segment->p_memsz;
    }
    return module;
}

static bool contains(const struct module *module, uintptr_t address)
{
    return module->start <= address && address < module->end;
}

static int is_go_at(struct dl_phdr_info *info, size_t size, void *address)
{
    struct module module = read_headers(info);

    (void)size;
    return module.go && contains(&module, (uintptr_t)address);
}

bool modules_is_go(uintptr_t address)
{
    return libraries_each(is_go_at, (void *)address);
}

/* dlopen() adds to the end of the list, so all that comes before the loader itself was there at the
 * start, and stays. */
static int note_module(struct dl_phdr_info *info, size_t size, void *data)
{
    bool *before_loader = data;
    struct module found = read_headers(info), *module;
    size_t name_bytes = strlen(info->dlpi_name) + 1;

    (void)size;
    found.permanent = *before_loader;
    *before_loader &= found.bias != getauxval(AT_BASE);
    for (module = table.list; module; module = module->next)
        if (module->start == found.start && !strcmp(module->name, info->dlpi_name) &&
            !memcmp(module->build_id, found.build_id, sizeof(found.build_id)))
            break;
    if (!module && (module = malloc(sizeof(*module) + name_bytes))) {
        *module = found;
        memcpy(module->name, info->dlpi_name, name_bytes);
        module->next = table.list;
        table.list = module;
    }
    if (module)
        module->seen_in = table.refreshes;
    else
        table.changes = 0; /* try again next time */
    return 0;
}

void modules_refresh(void (*unloaded)(uintptr_t start, uintptr_t end))
{
    uint64_t changes = modules_change_count();

    if (changes == table.changes)
        return;
    table.changes = changes;
    table.refreshes++;
    libraries_each(note_module, &(bool){getauxval(AT_BASE) != 0});
    for (struct module **link = &table.list, *module; (module = *link);) {
        if (module->seen_in == table.refreshes) {
            link = &module->next;
        } else {
            if (module->used)
                unloaded(module->start, module->end);
            *link = module->next;
            free(module);
        }
    }
}

/* Whether the loader's name means the same file to another process. */
static bool is_plain(const char *name)
{
    return name[0] == '/' && strncmp(name, "/proc/", strlen("/proc/")) != 0 &&
           strncmp(name, "/dev/fd/", strlen("/dev/fd/")) != 0;
}

/* Returns whether the file has been deleted or replaced. The kernel's name is needed where the
 * loader's is relative, since the program may have left that folder. /proc/self would be empty once
 * the main thread has exited. */
static bool find_path(const struct module *module, char path[PATH_MAX])
{
    static const char mark[] = " (deleted)\n";
    FILE *maps = fopen("/proc/thread-self/maps", "re");
    char *line = NULL;
    size_t capacity = 0;
    bool deleted = false;

    snprintf(path, PATH_MAX, "%s", module->name);
    while (maps && getline(&line, &capacity, maps) > 0) {
        char *rest;
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        const char *file = strchr(rest, '/');

        if (start <= module->start && module->start < end && file) {
            const char *marked = strstr(file, mark);

            deleted = marked;
            if (!is_plain(module->name))
                snprintf(path, PATH_MAX, "%.*s",
                         (int)((marked ? marked : strchrnul(file, '\n')) - file), file);
            break;
        }
    }
    free(line);
    if (maps)
        fclose(maps);
    return deleted;
}

/* What makes it the same library when it is loaded again: its build id, or else its file. */
static struct digest identify(const struct module *module, char path[PATH_MAX])
{
    struct digest digest = {0};
    struct stat file;

    digest_add(&digest, module->name, strlen(module->name));
    digest_add(&digest, module->build_id, module->build_id_bytes);
    if (module->build_id_bytes)
        return digest;
    find_path(module, path);
    if (stat(path, &file))
        file = (struct stat){.st_size = table.ids.last}; /* like no other */
    uint64_t facts[] = {file.st_dev, file.st_ino, (uint64_t)file.st_size,
                        (uint64_t)file.st_ctim.tv_sec, (uint64_t)file.st_ctim.tv_nsec};
    digest_add(&digest, facts, sizeof(facts));
    return digest;
}

/* Returns the module's id, or 0. */
static uint32_t write_module(const struct module *module)
{
    struct spool_module *record = calloc(1, sizeof(*record) + PATH_MAX);

    if (!record)
        return 0;
    struct digest digest = identify(module, record->path);
    uint32_t id = ids_find(&table.ids, digest);
    if (!id) {
        record->id = table.ids.last + 1;
        record->build_id_bytes = module->build_id_bytes;
        memcpy(record->build_id, module->build_id, sizeof(record->build_id));
        if (find_path(module, record->path))
            deleted_library_save(module->start, record->id);
        if (spool_append(SPOOL_MODULE, record, sizeof(*record) + strlen(record->path) + 1))
            id = ids_add(&table.ids, digest);
    }
    free(record);
    return id;
}

struct module_place modules_locate(uintptr_t address)
{
    struct module *module = table.list;

    while (module && !contains(module, address))
        module = module->next;
    if (!module)
        return (struct module_place){{address, 0}};
    if (module->name[0] && contains(module, (uintptr_t)&table))
        return (struct module_place){.own = true, .permanent = true};
    module->used = true;
    if (!module->id)
        module->id = write_module(module);
    return (struct module_place){{module->id ? address - module->bias : address, module->id},
                                 .permanent = module->permanent};
}

void modules_restart(void)
{
    for (struct module *module = table.list; module; module = module->next)
        module->id = 0;
    ids_clear(&table.ids);
}

void modules_abandon(void)
{
    memset(&table, 0, sizeof(table));
}
