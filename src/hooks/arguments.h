/* The arguments of a launch, as the 8-byte words that could be pointers. */
#ifndef GPUHEAP_HOOKS_ARGUMENTS_H
#define GPUHEAP_HOOKS_ARGUMENTS_H

#include "hooks/work.h"

/* Whether the driver can tell a kernel's parameters, as it can from CUDA 12.4 on. */
bool arguments_available(void);

#define ARGUMENTS_AT_ONCE 64 /* the most words that a visitor is given */

typedef void words_visitor(const uint64_t *words, size_t count, void *data);

/* Hands every aligned word of a WORK_KERNEL's arguments to `visit`, many at a time, and leaves out
 * those too small to be an address. False if the arguments cannot be told. Hold no lock. */
bool arguments_each(const struct work *launch, words_visitor *visit, void *data);

/* Call once code has been unloaded, since another kernel may be given the same handle. */
void arguments_forget(void);

#endif
