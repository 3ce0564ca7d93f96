/* Every change that a space's blocks allow, whatever it would save. plan.c chooses among them. */
#ifndef GPUHEAP_REPORT_MODEL_FIXES_H
#define GPUHEAP_REPORT_MODEL_FIXES_H

#include "report/model/plan.h"

/* struct fix, each with the struct stretch that it would free. No two of those overlap within one
 * block, so any choice of fixes can be made together. */
GPtrArray *fixes_find(const struct plan *plan);

#endif
