/* The sites, stacks and frames that a page names, each once for all of its processes. They are
 * numbered in the order asked for, until their room runs out: ask for what matters first. */
#ifndef GPUHEAP_REPORT_HTML_CATALOG_H
#define GPUHEAP_REPORT_HTML_CATALOG_H

#include "report/findings/verdict.h"
#include "report/html/data.h"

struct catalog;

/* The catalog starts with its weightiest sites, which get the page's
 * colours, and the stacks of its findings, and with room for a few more. */
struct catalog *catalog_new(const struct verdict *verdict);
void catalog_free(struct catalog *catalog);

/* Gives the rest of the room to the sites and stacks that allocated, the weightiest first. */
void catalog_fill(struct catalog *catalog);

/* A stack's number. Without room, it is that of a stack with only its site, or else -1. */
int catalog_stack(struct catalog *catalog, const struct stack *stack);

/* Sets "texts", "frames", "stacks", "sites" and what they omit in the report's object. */
void catalog_describe(const struct catalog *catalog, json_t *object);

/* Sorts pointers to usages by their share of their space's peak, leaks or churn, falling. */
int usage_by_weight(const void *a, const void *b);

#endif
