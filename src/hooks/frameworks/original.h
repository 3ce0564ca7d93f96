/* Finding the function of a framework that one of our exported symbols has displaced. */
#ifndef GPUHEAP_HOOKS_FRAMEWORKS_ORIGINAL_H
#define GPUHEAP_HOOKS_FRAMEWORKS_ORIGINAL_H

#include <stdatomic.h>
#include <stdbool.h>

struct original {
    const char *library; /* the file name under which its makers ship it */
    const char *symbol;
    void *_Atomic address;
    atomic_bool sought;
};

/* The function, or NULL if nobody else defines it. `caller` is an address in the code that wanted
 * it. The first call takes the loader's lock. */
void *original_find(struct original *original, const void *caller);

#endif
