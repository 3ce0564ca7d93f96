/* The lines of a text file: plain, gzip or xz; UTF-8 or UTF-16; ended by LF, CRLF or CR. */
#ifndef GPUHEAP_REPORT_MODEL_LINES_H
#define GPUHEAP_REPORT_MODEL_LINES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define LINES_MAX_LENGTH 4096

struct lines;

struct line {
    char text[LINES_MAX_LENGTH + 1];
    uint64_t number; /* from 1 */
    bool ended;      /* false for a last line that has no line end */
};

/* "-" is standard input. */
struct lines *lines_open(const char *path, GError **error);
void lines_close(struct lines *lines);

/* False at the end, and on an error. `line` starts zeroed. The text has no byte order mark. */
bool lines_next(struct lines *lines, struct line *line, GError **error);

/* Sets an error that names the file and the line. Returns false. */
bool lines_refuse(const struct lines *lines, const struct line *line, GError **error,
                  const char *format, ...) G_GNUC_PRINTF(4, 5);

#endif
