/* An analysis that has run, as text and as JSON. */
#ifndef GPUHEAP_REPORT_TEXT_SUMMARY_H
#define GPUHEAP_REPORT_TEXT_SUMMARY_H

#include <jansson.h>
#include <stdio.h>

#include "report/model/analysis.h"

void summary_print(const struct analysis *analysis, FILE *out);

/* What ran and how it ended, with what qualifies the figures: a simulator, a range, folding. */
void summary_print_heading(const struct analysis *analysis, FILE *out);

json_t *summary_json(const struct analysis *analysis);

/* Only the members that hold the main totals. */
json_t *summary_json_totals(const struct analysis *analysis);

/* function, file, line and module, each null where it is unknown. */
json_t *summary_json_frame(const struct frame *frame);

/* Prints it on stdout, and releases it. */
void summary_print_json(json_t *json);

static inline json_int_t summary_integer(uint64_t number)
{
    return (json_int_t)MIN(number, INT64_MAX);
}

/* Device memory that was never freed, less that of traces whose frees may have been lost. */
uint64_t summary_leaked_bytes(const struct analysis *analysis);

/* How many events of a kind there were, under its name in the text and in JSON. */
struct summary_count {
    const char *name;
    uint64_t count;
};

/* Locks, unlocks, collections and evals. */
#define SUMMARY_COUNTS 4
struct summary_count summary_count(const struct analysis *analysis, int which);

/* The sites that allocated or held any of the class, by the larger of their bytes at the peak
 * and unfreed. Caller frees the array. */
GPtrArray *summary_sites(const struct analysis *analysis, enum memory_class class);

#endif
