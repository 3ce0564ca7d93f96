/* Phrases that several kinds of finding share. */
#ifndef GPUHEAP_REPORT_FINDINGS_WORDS_H
#define GPUHEAP_REPORT_FINDINGS_WORDS_H

#include "report/findings/findings.h"
#include "report/model/text.h"

#define say g_string_append_printf

static inline enum memory_class finding_class(const struct finding *finding)
{
    return finding->space ? finding->space->class : CLASS_DEVICE;
}

static inline const char *finding_site(const struct finding *finding)
{
    return finding->stack->site->label;
}

/* "at least ", for a figure that leaves out what was folded away; else nothing. */
const char *finding_at_least(const struct finding *finding);

/* What follows a size: " of pinned memory", " of tensors", or nothing for device memory. */
const char *finding_of_class(const struct finding *finding);

/* Whether it lasted long enough for its bytes an hour to mean anything. */
bool finding_has_rate(const struct finding *finding);

/* Adds a sentence on its bytes an hour and each time, where those are known. */
void say_rate(GString *text, const struct finding *finding);

#endif
