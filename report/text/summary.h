/* A verdict as text, as JSON, and as the few lines with which `gpuheap run` ends. */
#ifndef GPUHEAP_REPORT_TEXT_SUMMARY_H
#define GPUHEAP_REPORT_TEXT_SUMMARY_H

#include <stdio.h>

#include "report/findings/verdict.h"
#include "report/text/data.h"

/* One subject of the summary, in each of its forms. Each is a row in sections.c. Any member may be
 * NULL, and any may find that it has nothing to say. */
struct summary_section {
    void (*print)(const struct verdict *verdict, FILE *out); /* begins with an empty line */
    void (*json)(const struct verdict *verdict, json_t *object);
    void (*brief)(const struct verdict *verdict); /* with message() */
};

void summary_print(const struct verdict *verdict, FILE *out);

/* Every key is public, and is described in docs/commands.md. */
json_t *summary_json(const struct verdict *verdict);

/* On stderr. */
void summary_print_brief(const struct verdict *verdict);

/* What ran and how it ended, with what qualifies the figures: a simulator, a range, folding. The
 * analysis may still be under way. */
void summary_print_heading(const struct analysis *analysis, FILE *out);

/* Only the members that hold the main totals. */
json_t *summary_json_totals(const struct analysis *analysis);

json_t *summary_json_site(const struct site *site, enum memory_class class,
                          const struct totals *totals);

/* Of many: "running" while any runs, and otherwise the first end that was not a success. */
const char *summary_ended(const struct analysis *analysis);

/* On a terminal, breaks lines between words and indents the later ones as far as `lead` goes. */
void summary_print_paragraph(const char *lead, const char *text, FILE *out);

/* Says how many rows a table leaves out, if any. */
void summary_print_more(unsigned count, unsigned shown, const char *noun, FILE *out);

/* The heading of a column of what was left at the end, and the bytes that belong under it: the
 * leaks, where any can be told. */
const char *summary_left_heading(const struct analysis *analysis, enum memory_class class);
struct amount summary_left(const struct analysis *analysis, enum memory_class class,
                           const struct totals *totals);

#endif
