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

struct lines {
    char *name;
    gzFile file; /* passes on what is not gzip */
    lzma_stream xz;
    bool packed; /* with xz */
    bool finished;
    const char *failure;  /* why reading stopped early */
    const char *encoding; /* NULL for UTF-8 */
    GByteArray *undecoded;
    char *decoded;
    const char *text; /* `bytes` or `decoded` */
    bool after_return;
    size_t at, size;
    uint8_t bytes[BUFFER_BYTES];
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

    xz->next_out = lines->bytes;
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

static size_t read_bytes(struct lines *lines)
{
    return lines->packed ? read_xz(lines) : read_file(lines, lines->bytes);
}

/* Makes text of the bytes that were just read. A character may go on in the next ones. */
static void decode(struct lines *lines, size_t count)
{
    size_t used = 0;

    lines->at = 0;
    lines->size = count;
    lines->text = (const char *)lines->bytes;
    if (!lines->encoding)
        return;
    g_byte_array_append(lines->undecoded, lines->bytes, (guint)count);
    g_free(lines->decoded);
    lines->size = 0;
    lines->text = lines->decoded = g_convert((char *)lines->undecoded->data, lines->undecoded->len,
                                             "UTF-8", lines->encoding, &used, &lines->size, NULL);
    g_byte_array_remove_range(lines->undecoded, 0, (guint)used);
    if (!lines->text) {
        lines->size = 0;
        lines->failure = "it starts as UTF-16, and does not go on so";
    }
}

static int next_character(struct lines *lines)
{
    while (lines->at == lines->size) {
        size_t count = lines->failure ? 0 : read_bytes(lines);

        if (!count)
            return -1;
        decode(lines, count);
    }
    return (uint8_t)lines->text[lines->at++];
}

static bool starts_with(const struct lines *lines, size_t count, const char *magic)
{
    return count >= strlen(magic) && !memcmp(lines->bytes, magic, strlen(magic));
}

static void detect_format(struct lines *lines)
{
    size_t count = read_bytes(lines);

    if (starts_with(lines, count, "\3757zXZ")) {
        if (lzma_stream_decoder(&lines->xz, XZ_MEMORY_LIMIT, LZMA_CONCATENATED) != LZMA_OK)
            lines->failure = g_strerror(ENOMEM);
        lines->packed = true;
        lines->xz.next_in = memcpy(lines->raw, lines->bytes, count);
        lines->xz.avail_in = count;
        count = read_bytes(lines);
    }
    lines->encoding = starts_with(lines, count, "\xff\xfe")   ? "UTF-16LE"
                      : starts_with(lines, count, "\xfe\xff") ? "UTF-16BE"
                                                              : NULL;
    decode(lines, count);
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
    lines->undecoded = g_byte_array_new();
    detect_format(lines);
    return lines;
}

void lines_close(struct lines *lines)
{
    lzma_end(&lines->xz);
    gzclose(lines->file);
    g_byte_array_unref(lines->undecoded);
    g_free(lines->decoded);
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
