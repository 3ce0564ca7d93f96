#include "report/model/space.h"

#include <string.h>

#include "report/model/caches.h"
#include "report/model/table.h"
#include "report/model/trace.h"

static struct space *add_space(struct trace *trace, enum memory_class class, int32_t device)
{
    struct space *space = g_new(struct space, 1);

    *space = (struct space){
        .trace = trace,
        .index = trace->spaces->len,
        .class = class,
        .device = device,
        .name = "",
        .uuid = "",
        .usages = g_ptr_array_new_with_free_func(g_free),
    };
    g_ptr_array_add(trace->spaces, space);
    return space;
}

void space_free(void *space)
{
    struct space *own = space;

    g_ptr_array_unref(own->usages);
    map_clear(&own->usage_of_stack);
    table_free_values(&own->stream_pools.reserve_of_pool);
    table_free_values(&own->graph_pool.reserve_of_pool);
    g_free(own);
}

struct space *trace_space(struct trace *trace, enum event_memory memory, int32_t device)
{
    enum memory_class class = event_memory_on_device(memory)                ? CLASS_DEVICE
                              : event_memory_class(memory) == MEMORY_PINNED ? CLASS_PINNED
                                                                            : CLASS_MANAGED;

    TABLE_EACH (struct space, known, trace->spaces)
        if (known->class == class && (class != CLASS_DEVICE || known->device == device))
            return known;
    return add_space(trace, class, class == CLASS_DEVICE ? device : -1);
}

struct space *space_tensors(struct space *device)
{
    struct space *tensors = device->tensors;

    if (tensors)
        return tensors;
    tensors = device->tensors = add_space(device->trace, CLASS_TENSOR, device->device);
    tensors->parent = device;
    tensors->name = device->name;
    tensors->uuid = device->uuid;
    tensors->capacity = device->capacity;
    tensors->has_arena = true;
    return tensors;
}

struct usage *space_usage(struct space *space, uint32_t stack)
{
    struct usage *usage = map_get(&space->usage_of_stack, stack);

    if (usage)
        return usage;
    usage = g_new0(struct usage, 1);
    usage->space = space;
    usage->stack = trace_stack(space->trace, stack);
    usage->index = space->usages->len;
    if (space->class == CLASS_DEVICE)
        usage->cache = cache_behind(space->trace, usage->stack);
    usage->has_tensors = cache_shows_tensors(space->trace, usage->cache);
    g_ptr_array_add(space->usages, usage);
    table_put(&space->usage_of_stack, stack, usage);
    return usage;
}

struct levels levels_of_tensors(const struct levels *device)
{
    uint64_t segments = MAX(device->segments, device->tensors);

    return (struct levels){
        .live = device->tensors,
        .segments = segments,
        .tensors = device->tensors,
        .cached = segments - device->tensors,
        .reserved = segments,
        .others = saturating_sub(device->reserved, segments) + device->others,
    };
}

static int compare_shares(gconstpointer left, gconstpointer right)
{
    const struct site_share *a = left, *b = right;
    int order = totals_compare(&a->totals, &b->totals);

    return order ? order : strverscmp(a->site->label, b->site->label);
}

GArray *space_sites(const struct space *space)
{
    GArray *shares = g_array_new(FALSE, TRUE, sizeof(struct site_share));
    g_autofree guint *places = g_new0(guint, space->trace->symbols->sites->len); /* from 1 */

    TABLE_EACH (struct usage, usage, space->usages) {
        const struct site *site = usage->stack->site;
        struct site_share *share;

        if (usage->has_tensors || !totals_any(&usage->totals))
            continue;
        if (!places[site->index])
            places[site->index] = g_array_set_size(shares, shares->len + 1)->len;
        share = &g_array_index(shares, struct site_share, places[site->index] - 1);
        share->site = site;
        totals_add(&share->totals, &usage->totals);
    }
    g_array_sort(shares, compare_shares);
    return shares;
}

int block_compare_ages(gconstpointer a, gconstpointer b)
{
    return falling((*(struct block *const *)b)->id, (*(struct block *const *)a)->id);
}
