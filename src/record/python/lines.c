#include "record/python/lines.h"

#include <limits.h>
#include <stdbool.h>

enum {
    CODE_UNIT_BYTES = 2,
    PAIR_NO_LINE = -128,

    ENTRY_START = 0x80,
    FORM_SAME_LINE = 10, /* 11 and 12 move down one line and two */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15,

    VARINT_BITS = 6,
    VARINT_MORE = 1 << VARINT_BITS,
};

struct cursor {
    const uint8_t *at, *end;
    int64_t line;
    int64_t covered; /* bytes of code, up to the end of the latest entry */
};

/* Each of these reads an entry, and returns whether its instructions have a line. */
static bool read_pair(struct cursor *cursor)
{
    cursor->covered += *cursor->at++;
    if (cursor->at == cursor->end)
        return false;
    int change = (int)(int8_t)*cursor->at++;
    if (change != PAIR_NO_LINE)
        cursor->line += change;
    return change != PAIR_NO_LINE;
}

static int64_t read_signed(struct cursor *cursor)
{
    int64_t value = 0;

    for (int shift = 0; shift < 32 && cursor->at < cursor->end; shift += VARINT_BITS) {
        value |= (int64_t)(*cursor->at & (VARINT_MORE - 1)) << shift;
        if (!(*cursor->at++ & VARINT_MORE))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

static bool read_location(struct cursor *cursor)
{
    int form = *cursor->at >> 3 & 15;

    cursor->covered += (int64_t)CODE_UNIT_BYTES * ((*cursor->at++ & 7) + 1);
    if (form == FORM_NO_COLUMNS || form == FORM_LONG)
        cursor->line += read_signed(cursor);
    else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
        cursor->line += form - FORM_SAME_LINE;
    while (cursor->at < cursor->end && !(*cursor->at & ENTRY_START))
        cursor->at++;
    return form != FORM_NO_LINE;
}

int python_line_of(const struct python_lines *lines, int instruction, size_t *used)
{
    struct cursor cursor = {lines->table, lines->table + lines->bytes, lines->first_line};
    int64_t position = (int64_t)instruction * CODE_UNIT_BYTES;
    bool has_line = true;

    while (cursor.covered <= position && cursor.at < cursor.end)
        has_line = lines->minor == 10 ? read_pair(&cursor) : read_location(&cursor);
    *used = (size_t)(cursor.at - lines->table);
    return has_line && cursor.covered > position && cursor.line > 0 && cursor.line <= INT_MAX
               ? (int)cursor.line
               : 0;
}
