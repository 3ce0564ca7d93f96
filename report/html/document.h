/* Puts markup, style, script and data together as one file that needs nothing else. */
#ifndef GPUHEAP_REPORT_HTML_DOCUMENT_H
#define GPUHEAP_REPORT_HTML_DOCUMENT_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

struct document {
    const char *body;   /* HTML */
    const char *script; /* the only one that the page may run */
    const char *text;   /* plain text, for a browser that runs no script */
    const json_t *data;
};

/* Whether a page could be written there. It never replaces a trace, or any other database. Call it
 * before long work. */
bool document_check_path(const char *path, GError **error);

/* The file is private to the user, and appears whole or not at all. A pipe or a device is written
 * directly. */
bool document_write(const struct document *document, const char *path, GError **error);

#endif
