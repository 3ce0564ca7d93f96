#include "report/whatif/cells.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define DIGITS "0123456789"
#define NO_BREAK_SPACE "\xc2\xa0"
#define SIZE_LIMIT (UINT64_C(1) << 56)

static char *trim(char *text)
{
    for (char *space; (space = strstr(text, NO_BREAK_SPACE));)
        space[0] = space[1] = ' ';
    return g_strstrip(text);
}

const char *cells_split(struct cells *cells, const char *line, char separator)
{
    char *start = cells->buffer, *end = start;
    bool quoted = false;

    cells->count = cells->filled = 0;
    for (;; line++) {
        if (*line == '"' && !(quoted && line[1] == '"')) {
            quoted = !quoted;
        } else if (*line && (quoted || *line != separator)) {
            *end++ = *line;
            line += *line == '"';
        } else if (quoted) {
            return "a quote is not closed";
        } else {
            *end++ = '\0';
            start = trim(start);
            if (cells->count < CELLS_MAX)
                cells->text[cells->count++] = start;
            else if (*start)
                return "it has more than " G_STRINGIFY(CELLS_MAX) " columns";
            if (*start)
                cells->filled = cells->count;
            if (!*line)
                return NULL;
            start = end;
        }
    }
}

bool cell_pointer(const char *text, uint64_t *pointer)
{
    bool prefixed = !g_ascii_strncasecmp(text, "0x", 2);
    const char *digits = text + (prefixed ? 2 : 0);
    size_t length = strspn(digits, DIGITS "abcdefABCDEF");
    char *end;

    *pointer = 0;
    if (!*text || !g_ascii_strcasecmp(text, "(nil)"))
        return true;
    errno = 0;
    *pointer = strtoull(digits, &end, prefixed || length <= 16 ? 16 : 10);
    return length && !digits[length] && !*end && !errno;
}

/* A spreadsheet may add ".0" or ",00". Three zeros could be a thousand. */
bool cell_size(const char *text, uint64_t *bytes)
{
    const char *rest = text + strspn(text, DIGITS);
    size_t zeros = *rest == '.' || *rest == ',' ? strspn(rest + 1, "0") : 0;

    *bytes = strtoull(text, NULL, 10);
    return rest > text && *bytes < SIZE_LIMIT && zeros != 3 && !rest[zeros ? zeros + 1 : 0];
}

bool cell_time(const char *text, uint64_t *ns)
{
    const char *colon = strchr(text, ':');
    uint64_t seconds = 0, fraction = 0;
    size_t digits;

    for (const char *at = text; colon && at < colon; at++)
        if (*at == ' ' || *at == 'T')
            text = at + 1;
    for (int part = 0;; part++) {
        if (!(digits = strspn(text, DIGITS)) || digits > (colon ? 6 : 10))
            return false;
        seconds = seconds * 60 + strtoull(text, NULL, 10);
        text += digits;
        if (*text != ':' || part == 2)
            break;
        text++;
    }
    /* Early versions of RMM put a colon here. */
    if (*text && strchr(".,:", *text))
        for (uint64_t unit = NS_PER_SECOND / 10; g_ascii_isdigit(*++text); unit /= 10)
            fraction += unit * (uint64_t)(*text - '0');
    text += *text == ' ';
    bool afternoon = !g_ascii_strcasecmp(text, "PM");
    if (afternoon || !g_ascii_strcasecmp(text, "AM"))
        seconds = seconds % (12 * 3600) + (afternoon ? 12 * 3600 : 0);
    else if (*text && strcmp(text, "Z") != 0)
        return false;
    *ns = seconds * NS_PER_SECOND + fraction;
    return true;
}
