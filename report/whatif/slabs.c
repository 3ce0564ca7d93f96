#include "report/whatif/slabs.h"

#include "pool/sizes.h"

struct gap {
    uint32_t offset, size;
};

#define GAP(gaps, index) (&g_array_index(gaps, struct gap, index))

static void measure(struct slabs *slabs, size_t number)
{
    const GArray *gaps = slabs->gaps[number];
    size_t node = slabs->room + number;

    slabs->largest[node] = 0;
    for (guint i = 0; gaps && i < gaps->len; i++)
        slabs->largest[node] = MAX(slabs->largest[node], GAP(gaps, i)->size);
    while ((node /= 2))
        slabs->largest[node] = MAX(slabs->largest[2 * node], slabs->largest[2 * node + 1]);
}

static void grow(struct slabs *slabs)
{
    size_t before = slabs->room;

    slabs->room = before ? 2 * before : 16;
    slabs->gaps = g_renew(GArray *, slabs->gaps, slabs->room);
    g_free(slabs->largest);
    slabs->largest = g_new0(uint32_t, 2 * slabs->room);
    for (size_t number = before; number < slabs->room; number++)
        slabs->gaps[number] = NULL;
    for (size_t number = 0; number < before; number++)
        measure(slabs, number);
}

static size_t add_slab(struct slabs *slabs)
{
    struct gap whole = {0, SLAB_BYTES};

    while (slabs->first_free < slabs->room && slabs->gaps[slabs->first_free])
        slabs->first_free++;
    if (slabs->first_free == slabs->room)
        grow(slabs);
    slabs->gaps[slabs->first_free] = g_array_new(FALSE, FALSE, sizeof(whole));
    g_array_append_val(slabs->gaps[slabs->first_free], whole);
    return slabs->first_free;
}

static size_t first_with_gap(const struct slabs *slabs, uint32_t size)
{
    size_t node = 1;

    while (node < slabs->room)
        node = 2 * node + (slabs->largest[2 * node] < size);
    return node - slabs->room;
}

bool slabs_have_gap(const struct slabs *slabs, uint32_t size)
{
    return slabs->room && slabs->largest[1] >= size;
}

uint64_t slabs_take(struct slabs *slabs, uint32_t size)
{
    size_t number = slabs_have_gap(slabs, size) ? first_with_gap(slabs, size) : add_slab(slabs);
    GArray *gaps = slabs->gaps[number];
    guint at = 0;

    while (GAP(gaps, at)->size < size)
        at++;
    uint64_t place = number * SLAB_BYTES + GAP(gaps, at)->offset;
    GAP(gaps, at)->offset += size;
    if (!(GAP(gaps, at)->size -= size))
        g_array_remove_index(gaps, at);
    measure(slabs, number);
    return place;
}

static void join_with_next(GArray *gaps, guint at)
{
    if (at + 1 < gaps->len &&
        GAP(gaps, at)->offset + GAP(gaps, at)->size == GAP(gaps, at + 1)->offset) {
        GAP(gaps, at)->size += GAP(gaps, at + 1)->size;
        g_array_remove_index(gaps, at + 1);
    }
}

bool slabs_give_back(struct slabs *slabs, uint64_t place, uint32_t size)
{
    size_t number = place / SLAB_BYTES;
    struct gap freed = {place % SLAB_BYTES, size};
    GArray *gaps = slabs->gaps[number];
    guint at = 0;

    while (at < gaps->len && GAP(gaps, at)->offset < freed.offset)
        at++;
    g_array_insert_val(gaps, at, freed);
    join_with_next(gaps, at);
    if (at)
        join_with_next(gaps, at - 1);

    bool empty = GAP(gaps, 0)->size == SLAB_BYTES;
    if (empty) {
        g_clear_pointer(&slabs->gaps[number], g_array_unref);
        slabs->first_free = MIN(slabs->first_free, number);
    }
    measure(slabs, number);
    return empty;
}

void slabs_clear(struct slabs *slabs)
{
    for (size_t number = 0; number < slabs->room; number++)
        g_clear_pointer(&slabs->gaps[number], g_array_unref);
    g_free(slabs->gaps);
    g_free(slabs->largest);
    *slabs = (struct slabs){0};
}
