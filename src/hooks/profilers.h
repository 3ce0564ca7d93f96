/* CUPTI serves one client at a time. When the program starts a profiler of its own, gpuheap must
 * have left before that profiler's first call arrives. */
#ifndef GPUHEAP_HOOKS_PROFILERS_H
#define GPUHEAP_HOOKS_PROFILERS_H

#include "hooks/lookup.h"

/* For the dlsym() hook, given a symbol that starts with "cupti". */
struct dlsym_answer profilers_dlsym(void *handle, const char *symbol, const void *caller);

#endif
