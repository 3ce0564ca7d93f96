/* Figures and names as people read them. */
#ifndef GPUHEAP_REPORT_MODEL_TEXT_H
#define GPUHEAP_REPORT_MODEL_TEXT_H

#include <glib.h>
#include <stdint.h>

/* Returned by value, so that text_bytes(n).s can be an argument of printf(). */
struct figure {
    char s[64];
};

struct figure text_bytes(uint64_t bytes);                     /* "512 B", "1.50 GiB" */
struct figure text_duration(uint64_t ns);                     /* "38.0 us", "2.50 h" */
struct figure text_number(uint64_t number);                   /* "12,345" */
struct figure text_count(uint64_t number, const char *noun);  /* "1 block", "2 blocks" */
struct figure text_percent(uint64_t part, uint64_t whole);    /* "42%"; 0 and 100 only if exact */
struct figure text_bytes_change(uint64_t old, uint64_t new);  /* "+1.50 GiB", "0" */
struct figure text_number_change(uint64_t old, uint64_t new); /* "-1,200", "0" */

/* Valid UTF-8 in which malformed bytes, control characters and direction overrides have become
 * U+FFFD. NULL gives an empty string. Caller frees. */
char *text_clean(const char *text);

/* The last part of a path. */
const char *text_base_name(const char *path);

#define REPORT_ERROR g_quark_from_static_string("gpuheap-report")

#endif
