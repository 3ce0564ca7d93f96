#include "report/model/lines.h"

#include <errno.h>
#include <lzma.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "report/model/text.h"

#define BUFFER_BYTES 65536
#define XZ_MEMORY_LIMIT (UINT64_C(1) << 30)
#define UTF8_MARK "\xef\xbb\xbf"

enum encoding {
    UTF8,
    UTF16_LITTLE,
    UTF16_BIG
};

struct lines {
    char *name;
    gzFile file; /* passes on what is not gzip */
    lzma_stream xz;
    bool packed; /* with xz */
    bool finished;
    const char *failure; /* why reading stopped early */
    enum encoding encoding;
    bool after_return;
    size_t at, size;
    uint8_t text[BUFFER_BYTES];
    uint8_t raw[BUFFER_BYTES];
};

static size_t read_file(struct lines *lines, uint8_t *buffer)
{
    int size = gzread(lines->file, buffer, BUFFER_BYTES), code = Z_OK;

    if (size > 0)
        return (size_t)size;
    gzerror(lines->file, &code);
    if (code != Z_OK)
        lines->failure =
            code == Z_ERRNO ? g_strerror(errno) : "its gzip data is damaged or cut off";
    return 0;
}

static size_t read_xz(struct lines *lines)
{
    lzma_stream *xz = &lines->xz;

    xz->next_out = lines->text;
    xz->avail_out = BUFFER_BYTES;
    while (xz->avail_out == BUFFER_BYTES && !lines->finished && !lines->failure) {
        if (!xz->avail_in) {
            xz->next_in = lines->raw;
            xz->avail_in = read_file(lines, lines->raw);
        }
        lzma_ret status = lzma_code(xz, xz->avail_in ? LZMA_RUN : LZMA_FINISH);
        if (status == LZMA_STREAM_END)
            lines->finished = true;
        else if (status != LZMA_OK)
            lines->failure = "its xz data is damaged or cut off";
    }
    return BUFFER_BYTES - xz->avail_out;
}

static void refill(struct lines *lines)
{
    lines->at = 0;
    lines->size = lines->packed ? read_xz(lines) : read_file(lines, lines->text);
}

static int next_byte(struct lines *lines)
{
    if (lines->at == lines->size)
        refill(lines);
    return lines->size ? lines->text[lines->at++] : -1;
}

/* Of UTF-16, only ASCII is kept: no value that is read has any other character. */
static int next_character(struct lines *lines)
{
    int first = next_byte(lines);

    if (lines->encoding == UTF8 || first < 0)
        return first;
    int second = next_byte(lines);
    if (second < 0)
        return second;
    int unit = lines->encoding == UTF16_BIG ? first << 8 | second : second << 8 | first;
    return unit < 0x80 ? unit : '?';
}

static bool starts_with(const struct lines *lines, const char *magic)
{
    return lines->size >= strlen(magic) && !memcmp(lines->text, magic, strlen(magic));
}

static void detect_format(struct lines *lines)
{
    refill(lines);
    if (starts_with(lines, "\3757zXZ")) {
        if (lzma_stream_decoder(&lines->xz, XZ_MEMORY_LIMIT, LZMA_CONCATENATED) != LZMA_OK)
            lines->failure = g_strerror(ENOMEM);
        lines->packed = true;
        lines->xz.next_in = memcpy(lines->raw, lines->text, lines->size);
        lines->xz.avail_in = lines->size;
        refill(lines);
    }
    if (starts_with(lines, "\xff\xfe") || starts_with(lines, "\xfe\xff")) {
        lines->encoding = lines->text[0] == 0xff ? UTF16_LITTLE : UTF16_BIG;
        lines->at = 2;
    }
}

struct lines *lines_open(const char *path, GError **error)
{
    bool standard = !strcmp(path, "-");
    gzFile file = standard ? gzdopen(dup(STDIN_FILENO), "r") : gzopen(path, "re");

    if (!file) {
        g_set_error(error, REPORT_ERROR, 0, "cannot open %s: %s", path, g_strerror(errno));
        return NULL;
    }
    struct lines *lines = g_new0(struct lines, 1);
    lines->name = g_strdup(standard ? "standard input" : path);
    lines->file = file;
    detect_format(lines);
    return lines;
}

void lines_close(struct lines *lines)
{
    lzma_end(&lines->xz);
    gzclose(lines->file);
    g_free(lines->name);
    g_free(lines);
}

bool lines_refuse(const struct lines *lines, const struct line *line, GError **error,
                  const char *format, ...)
{
    g_autofree char *cause = NULL;
    va_list arguments;

    va_start(arguments, format);
    cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *clean = text_clean(cause);
    g_set_error(error, REPORT_ERROR, 0, "%s, line %" G_GUINT64_FORMAT ": %s", lines->name,
                line->number, clean);
    return false;
}

bool lines_next(struct lines *lines, struct line *line, GError **error)
{
    int character = next_character(lines);
    size_t length = 0;

    if (character == '\n' && lines->after_return)
        character = next_character(lines);
    line->number++;
    for (; character > 0 && character != '\n' && character != '\r';
         character = next_character(lines)) {
        if (length == LINES_MAX_LENGTH)
            return lines_refuse(lines, line, error, "the line is longer than %d bytes",
                                LINES_MAX_LENGTH);
        line->text[length++] = (char)character;
    }
    if (!character)
        return lines_refuse(lines, line, error, "a NUL byte: this is neither a trace nor text");
    if (character < 0 && lines->failure) {
        g_set_error(error, REPORT_ERROR, 0, "cannot read %s: %s", lines->name, lines->failure);
        return false;
    }
    line->text[length] = '\0';
    line->ended = character > 0;
    lines->after_return = character == '\r';
    /* On any line, as files get joined. */
    if (!strncmp(line->text, UTF8_MARK, strlen(UTF8_MARK)))
        memmove(line->text, line->text + strlen(UTF8_MARK), length + 1 - strlen(UTF8_MARK));
    return line->ended || length;
}
