/* Small blocks share slabs of 2 MiB, as on a real device. A block goes to the first gap that fits
 * it in its context's oldest slab with one, and a slab goes back with its last block. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim/driver/objects.h"

struct gap {
    uint32_t start, bytes;
    struct gap *next; /* by address */
};

static struct slab *spares; /* their pages keep their contents */

static struct slab *slab_new(CUcontext context)
{
    if (!pools_take_capacity(context->device, LARGE_STEP))
        return NULL;
    struct slab *slab = spares;
    if (slab) {
        spares = slab->next;
    } else {
        CUdeviceptr pages = pages_map(LARGE_STEP, LARGE_STEP, PROT_READ | PROT_WRITE);
        if (!pages) {
            capacity_return(context->device, LARGE_STEP);
            return NULL;
        }
        slab = zeroed(sizeof(*slab));
        slab->pages = pages;
        slab->gaps = zeroed(sizeof(*slab->gaps));
        slab->gaps->bytes = LARGE_STEP;
    }
    static uint64_t last_age;
    slab->age = ++last_age;
    slab->listed = false;
    return slab;
}

/* Full slabs are left out of the list, so that a search does not pass them. */
static void list(struct slab *slab, CUcontext context)
{
    struct slab **link = &context->slabs;

    if (slab->listed)
        return;
    while (*link && (*link)->age < slab->age)
        link = &(*link)->next;
    slab->next = *link;
    *link = slab;
    slab->listed = true;
}

static void unlist(struct slab *slab, CUcontext context)
{
    struct slab **link = &context->slabs;

    while (*link != slab)
        link = &(*link)->next;
    *link = slab->next;
    slab->listed = false;
}

static bool cut(struct slab *slab, struct allocation *allocation)
{
    uint32_t bytes = (uint32_t)allocation_rounded(allocation->bytes);
    struct gap **link = &slab->gaps;

    while (*link && (*link)->bytes < bytes)
        link = &(*link)->next;
    struct gap *gap = *link;
    if (!gap)
        return false;
    allocation->slab = slab;
    allocation->address = slab->pages + gap->start;
    gap->start += bytes;
    gap->bytes -= bytes;
    if (!gap->bytes) {
        *link = gap->next;
        free(gap);
    }
    if (!slab->gaps)
        unlist(slab, allocation->context);
    return true;
}

bool slab_take(struct allocation *allocation)
{
    for (struct slab *slab = allocation->context->slabs; slab; slab = slab->next) {
        if (cut(slab, allocation))
            return true;
    }
    struct slab *slab = slab_new(allocation->context);
    if (!slab)
        return false;
    charge(cost_to_map(LARGE_STEP));
    list(slab, allocation->context);
    return cut(slab, allocation);
}

static void join_next(struct gap *gap)
{
    struct gap *next = gap ? gap->next : NULL;

    if (!next || gap->start + gap->bytes != next->start)
        return;
    gap->bytes += next->bytes;
    gap->next = next->next;
    free(next);
}

void slab_return(const struct allocation *allocation)
{
    struct slab *slab = allocation->slab;
    struct gap *gap = zeroed(sizeof(*gap)), *before = NULL, **link = &slab->gaps;

    gap->start = (uint32_t)(allocation->address - slab->pages);
    gap->bytes = (uint32_t)allocation_rounded(allocation->bytes);
    while (*link && (*link)->start < gap->start) {
        before = *link;
        link = &before->next;
    }
    gap->next = *link;
    *link = gap;
    join_next(gap);
    join_next(before);
    list(slab, allocation->context);
    if (slab->gaps->bytes < LARGE_STEP)
        return;

    unlist(slab, allocation->context);
    capacity_return(allocation->device, LARGE_STEP);
    charge(cost_to_unmap(LARGE_STEP));
    if (slab->shared_file) {
        pages_reset(slab->pages, LARGE_STEP, PROT_READ | PROT_WRITE);
        close(slab->shared_file - 1);
        slab->shared_file = 0;
    }
    slab->next = spares;
    spares = slab;
}
