#include "report/html/source.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define CONTEXT_LINES 3
#define LONGEST_LINE 200
#define LARGEST_FILE (16 << 20)

static bool named_like_source(const char *path)
{
    static const char *const endings[] = {
        "c",   "cc",  "cpp", "cxx", "c++", "cu",  "cuh", "h",   "hh",
        "hpp", "hxx", "inl", "ipp", "tcc", "tpp", "f",   "f90", "f95",
        "f03", "f08", "cuf", "rs",  "go",  "zig", "jl",  "pyx", "py",
    };
    const char *dot = strrchr(path, '.');

    for (size_t i = 0; dot && i < G_N_ELEMENTS(endings); i++)
        if (g_ascii_strcasecmp(dot + 1, endings[i]) == 0)
            return true;
    return false;
}

static json_t *line_json(const char *start, const char *end)
{
    g_autoptr(GString) line = g_string_new(NULL);

    for (; start < end && line->len <= 4 * LONGEST_LINE; start++) {
        if (*start == '\t')
            g_string_append(line, "    ");
        else if (*start != '\r')
            g_string_append_c(line, *start);
    }
    return data_clipped(line->str, LONGEST_LINE);
}

static json_t *lines_between(const char *text, size_t length, uint64_t first, uint64_t last)
{
    const char *end = text + length;
    json_t *lines = json_array();

    for (uint64_t number = 1; number <= last && text < end; number++) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));

        if (number >= first)
            json_array_append_new(lines, line_json(text, newline ? newline : end));
        text = newline ? newline + 1 : end;
    }
    return lines;
}

json_t *source_excerpt(const struct frame *frame, uint64_t run_unix_ns)
{
    uint64_t first = frame->line - MIN(frame->line - 1, CONTEXT_LINES);
    g_autofree char *text = NULL;
    char path[PATH_MAX];
    struct stat file;
    size_t length;
    json_t *lines;

    if (!frame->line || !realpath(frame->file, path) || !named_like_source(path) ||
        stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size > LARGEST_FILE ||
        !g_file_get_contents(path, &text, &length, NULL))
        return NULL;
    lines = lines_between(text, length, first, (uint64_t)frame->line + CONTEXT_LINES);
    if (first + json_array_size(lines) <= frame->line) {
        json_decref(lines);
        return NULL;
    }
    return json_pack("{sIsosb}", "first", (json_int_t)first, "lines", lines, "changed",
                     run_unix_ns && (uint64_t)file.st_mtime > run_unix_ns / 1000000000);
}
