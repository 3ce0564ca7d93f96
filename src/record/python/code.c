/* Nothing tells us when a code object is freed, and the next one often takes its address, and its
 * strings those of the old strings. So what is remembered about one counts only while its name, its
 * file and its line table still have the same bytes. */
#include "record/python/code.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/speed.h"
#include "record/python/cells.h"
#include "record/python/lines.h"
#include "record/spool.h"

#define MAX_CHARACTERS 1024
#define MAX_KNOWN_CODES 65536

/* The characters of a str. */
struct text {
    const char *data;
    size_t bytes;
    unsigned width;
};

/* All that decides the places of a code object. */
struct identity {
    struct text name, file;
    struct python_lines lines;
};

struct known_position {
    uint32_t place;
    size_t table_bytes; /* that decide its line */
};

struct known_code {
    struct identity identity; /* pointing into `copies` */
    struct map positions;     /* struct known_position by instruction */
    char copies[];
};

struct known_place {
    struct known_place *same_hash;
    size_t bytes;
    struct spool_python_place *record;
};

static struct {
    struct map codes;  /* struct known_code by address */
    struct map places; /* struct known_place by a hash of its record */
    uint32_t last_place;
} known;

static struct text text_of(const struct python_layout *layout, const char *object)
{
    enum {
        COMPACT = 1 << 5,
        ASCII = 1 << 6
    };
    unsigned state = (uint8_t)object[PYTHON_TEXT_STATE], width = state >> 2 & 7;
    size_t length = python_size(object, PYTHON_OBJECT_LENGTH);
    const char *data = !(state & COMPACT) ? python_pointer(object, layout->text.compact)
                       : state & ASCII    ? object + layout->text.ascii
                                          : object + layout->text.compact;

    if (!data || (width != 1 && width != 2 && width != 4))
        return (struct text){"", 0, 1};
    return (struct text){data, width * (length < MAX_CHARACTERS ? length : MAX_CHARACTERS), width};
}

static struct identity identity_of(const struct python_layout *layout, const char *code)
{
    const char *table = python_pointer(code, layout->code.line_table);

    return (struct identity){
        text_of(layout, python_pointer(code, layout->code.name)),
        text_of(layout, python_pointer(code, layout->code.filename)),
        {(const uint8_t *)table + PYTHON_BYTES_DATA, python_size(table, PYTHON_OBJECT_LENGTH),
         python_int(code, layout->code.first_line), layout->minor},
    };
}

static bool same_text(const struct text *a, const struct text *b)
{
    return a->bytes == b->bytes && a->width == b->width && !memcmp(a->data, b->data, a->bytes);
}

static bool same_identity(const struct identity *a, const struct identity *b, size_t table_bytes)
{
    return a->lines.first_line == b->lines.first_line && a->lines.bytes == b->lines.bytes &&
           same_text(&a->name, &b->name) && same_text(&a->file, &b->file) &&
           !memcmp(a->lines.table, b->lines.table, table_bytes);
}

static char *put_character(char *out, uint32_t character)
{
    /* Python keeps each byte of a file name that is not UTF-8 as a surrogate. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *out++ = (char)(character ? character : '?');
        return out;
    }
    int following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *out++ = (char)(0xff80 >> following | character >> 6 * following);
    while (following--)
        *out++ = (char)(0x80 | (character >> 6 * following & 0x3f));
    return out;
}

/* Returns what follows the NUL. */
static char *put_utf8(char *out, const struct text *text)
{
    for (size_t at = 0; at < text->bytes; at += text->width) {
        uint32_t character = 0; /* python_layout.c accepts only little-endian machines */

        memcpy(&character, text->data + at, text->width);
        out = put_character(out, character);
    }
    *out++ = '\0';
    return out;
}

/* Takes over the record. Code that is compiled again and again keeps its places, and so its stacks.
 */
static uint32_t intern_place(struct spool_python_place *record, size_t bytes)
{
    size_t skipped = offsetof(struct spool_python_place, line);
    uint64_t hash = map_hash((char *)record + skipped, bytes - skipped);
    struct known_place *first = map_get(&known.places, hash), *place = first;

    while (place && (place->bytes != bytes ||
                     memcmp(&place->record->line, &record->line, bytes - skipped) != 0))
        place = place->same_hash;
    if (place) {
        free(record);
        return place->record->id;
    }
    record->id = ++known.last_place;
    if ((place = malloc(sizeof(*place))) && spool_append(SPOOL_PYTHON_PLACE, record, bytes) &&
        map_put(&known.places, hash, place)) {
        *place = (struct known_place){first, bytes, record};
        python_cells_note(strchr(record->function_then_file, '\0') + 1);
        return record->id;
    }
    free(place);
    free(record);
    return 0;
}

static uint32_t place_of(const struct identity *identity, int line)
{
    /* No character takes more than twice as many bytes in UTF-8. */
    struct spool_python_place *record =
        malloc(sizeof(*record) + 2 * (identity->name.bytes + identity->file.bytes + 1));

    if (!record)
        return 0;
    record->line = (uint32_t)line;
    char *end = put_utf8(put_utf8(record->function_then_file, &identity->name), &identity->file);
    return intern_place(record, (size_t)(end - (char *)record));
}

static void free_code(struct known_code *code)
{
    size_t cursor = 0;

    for (void *position; code && (position = map_next(&code->positions, &cursor));)
        free(position);
    if (code)
        map_clear(&code->positions);
    free(code);
}

static void forget_codes(void)
{
    size_t cursor = 0;

    for (struct known_code *code; (code = map_next(&known.codes, &cursor));)
        free_code(code);
    map_clear(&known.codes);
}

static struct known_code *remember_code(uintptr_t address, const struct identity *identity)
{
    const struct text *name = &identity->name, *file = &identity->file;
    struct known_code *code =
        malloc(sizeof(*code) + name->bytes + file->bytes + identity->lines.bytes);

    free_code(map_remove(&known.codes, address));
    if (known.codes.count >= MAX_KNOWN_CODES)
        forget_codes();
    if (!code || !map_put(&known.codes, address, code)) {
        free(code);
        return NULL;
    }
    *code = (struct known_code){*identity};
    code->identity.name.data = memcpy(code->copies, name->data, name->bytes);
    code->identity.file.data = memcpy(code->copies + name->bytes, file->data, file->bytes);
    code->identity.lines.table = memcpy(code->copies + name->bytes + file->bytes,
                                        identity->lines.table, identity->lines.bytes);
    return code;
}

SLOW_PATH static uint32_t learn_position(uintptr_t address, const struct identity *identity,
                                         int instruction)
{
    struct known_code *code = map_get(&known.codes, address);
    struct known_position learnt, *position;

    learnt.place =
        place_of(identity, python_line_of(&identity->lines, instruction, &learnt.table_bytes));
    if (!code || !same_identity(&code->identity, identity, identity->lines.bytes))
        code = remember_code(address, identity);
    if (code && learnt.place && (position = malloc(sizeof(*position)))) {
        *position = learnt;
        if (!map_put(&code->positions, (uint64_t)instruction, position))
            free(position);
    }
    return learnt.place;
}

FAST_PATH uint32_t python_code_place(const struct python_layout *layout, const char *code,
                                     int instruction)
{
    struct identity identity = identity_of(layout, code);
    const struct known_code *seen = map_get(&known.codes, (uintptr_t)code);
    const struct known_position *position =
        seen ? map_get(&seen->positions, (uint64_t)instruction) : NULL;

    if (position && same_identity(&seen->identity, &identity, position->table_bytes))
        return position->place;
    return learn_position((uintptr_t)code, &identity, instruction);
}

void python_code_restart(void)
{
    size_t cursor = 0;

    forget_codes();
    for (struct known_place *place, *next; (place = map_next(&known.places, &cursor));) {
        for (; place; place = next) {
            next = place->same_hash;
            free(place->record);
            free(place);
        }
    }
    map_clear(&known.places);
    known.last_place = 0;
}

void python_code_abandon(void)
{
    memset(&known, 0, sizeof(known));
}
