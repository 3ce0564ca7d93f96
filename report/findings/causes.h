/* Why an allocation failed. Each cause is a struct oom_cause and a row in causes.c. */
#ifndef GPUHEAP_REPORT_FINDINGS_CAUSES_H
#define GPUHEAP_REPORT_FINDINGS_CAUSES_H

#include "report/model/autopsy.h"

struct oom_cause {
    const char *name; /* public: it is in the JSON */
    bool (*applies)(const struct autopsy *autopsy);
    /* Each appends whole sentences, with their figures. */
    void (*explain)(const struct autopsy *autopsy, GString *text);
    void (*advise)(const struct autopsy *autopsy, GString *advice);
};

/* The first that applies. Never NULL. */
const struct oom_cause *autopsy_cause(const struct autopsy *autopsy);

/* Appends ", 3.00 GiB of it from solve at solver.cu:42" for the largest holder, if there is one. */
void say_largest_holder(GString *text, const struct autopsy *autopsy, uint64_t whole, bool locked);

#endif
