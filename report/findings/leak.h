#ifndef GPUHEAP_REPORT_FINDINGS_LEAK_H
#define GPUHEAP_REPORT_FINDINGS_LEAK_H

#include "report/findings/findings.h"
#include "report/model/growth.h"

extern const struct finding_kind leak_finding;

/* A leak that also grows is one fault. It gets one finding, which is the leak's. */
bool growth_is_leak(const struct growth *growth);

#endif
