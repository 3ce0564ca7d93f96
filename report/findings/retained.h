/* What the findings about retained tensors share. report/model/retention.h has their rules. */
#ifndef GPUHEAP_REPORT_FINDINGS_RETAINED_H
#define GPUHEAP_REPORT_FINDINGS_RETAINED_H

#include "report/findings/words.h"
#include "report/model/retention.h"

/* Hands in the trace's retentions of one cause. Each piece has its own as `evidence`. */
void findings_add_retentions(struct findings *findings, const struct trace *trace,
                             enum retention_cause cause);

/* Whether it is a noticeable part of the peak, or grows fast enough to become one. */
bool retention_is_large(struct finding *finding);

/* Adds a sentence on how fast it grows, if it does. */
void say_pace(GString *text, const struct finding *finding);

/* Adds one on the lines that made most of it, where those are not the finding's own. */
void say_makers(GString *text, const struct finding *finding);

/* Adds one on the line that seems to store it, if the source can be read and shows one. */
void say_keeper(GString *text, const struct finding *finding);

#endif
