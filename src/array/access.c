/* Getting at an array's memory: locks, pointers, and copies to the host. */
#include <inttypes.h>
#include <stdlib.h>

#include "array/eval.h"
#include "array/handle.h"

static gpuheap_status set_lock(const struct node *node, bool locked, enum event_reason reason)
{
    const struct backing *backing = node->buffer->backing;

    return backing ? backing_set_lock(backing_address(backing), locked, reason) : GPUHEAP_OK;
}

static gpuheap_status set_array_lock(gpuheap_array *array, bool locked)
{
    struct node *node;

    TRY(handle_use_evaluated(&node, array, REASON_LOCK));

    gpuheap_status status = set_lock(node, locked, REASON_EXPLICIT);
    node_release(node);
    return status;
}

gpuheap_status gpuheap_lock_array(gpuheap_array *array)
{
    return set_array_lock(array, true);
}

gpuheap_status gpuheap_unlock_array(gpuheap_array *array)
{
    return set_array_lock(array, false);
}

gpuheap_status gpuheap_lock_device_ptr(gpuheap_array *array)
{
    return set_array_lock(array, true);
}

gpuheap_status gpuheap_unlock_device_ptr(gpuheap_array *array)
{
    return set_array_lock(array, false);
}

gpuheap_status gpuheap_is_locked_array(bool *locked, gpuheap_array *array)
{
    struct node *node;

    REQUIRE(locked);
    TRY(handle_use_evaluated(&node, array, REASON_LOCK));
    *locked = node->buffer->backing && backing_is_locked(node->buffer->backing);
    node_release(node);
    return GPUHEAP_OK;
}

/* Calls in progress on the same handle do not count as sharing it. */
static bool is_private(const struct node *node)
{
    if (!node->elements)
        return true;

    bool exclusive = backing_is_exclusive(node->buffer->backing);
    graph_lock();
    bool alone = node->handles == 1 && !node->parents && node->buffer->layouts == 1 &&
                 (exclusive || !buffer_is_overlapped(node->buffer));
    graph_unlock();
    return alone && !node->offset && node_is_compact(node);
}

gpuheap_status gpuheap_get_device_ptr(void **ptr, gpuheap_array *array)
{
    struct node *node, *copy;
    gpuheap_status status;

    REQUIRE(ptr);
    for (;;) {
        TRY(handle_use_evaluated(&node, array, REASON_DEVICE_PTR));
        if (is_private(node))
            break;
        status = eval_copy(&copy, node, REASON_DEVICE_PTR);
        if (!status) {
            handle_move(array, node, copy);
            node_release(copy);
        }
        node_release(node);
        if (status)
            return status;
    }
    status = node->elements ? set_lock(node, true, REASON_DEVICE_PTR) : GPUHEAP_OK;
    if (!status)
        *ptr = node->elements ? (void *)node_address(node) : NULL;
    node_release(node);
    return status;
}

gpuheap_status gpuheap_array_get_base_data(void **base_data, gpuheap_array *array)
{
    struct node *node;

    REQUIRE(base_data);
    TRY(handle_use_evaluated(&node, array, REASON_VIEW));
    *base_data = (void *)node->buffer->address;
    node_release(node);
    return GPUHEAP_OK;
}

static gpuheap_status download(void *data, const struct node *node)
{
    return platform_get()->backend->copy(node->context, COPY_TO_HOST, (uintptr_t)data,
                                         node_address(node), node_bytes(node));
}

static gpuheap_status read_node(void *data, size_t bytes, struct node *node)
{
    struct node *copy;

    if (node->elements && !data)
        return FAIL(ARGUMENT, "gpuheap_array_to_host: `data` is NULL");
    if (bytes < node_bytes(node))
        return FAIL(ARGUMENT, "the array has %" PRIu64 " bytes, but there is room for only %zu",
                    node_bytes(node), bytes);
    TRY(eval_node(node, REASON_HOST_READ));
    if (!node->elements)
        return GPUHEAP_OK;
    if (node_is_compact(node))
        return download(data, node);
    TRY(eval_copy(&copy, node, REASON_HOST_READ));

    gpuheap_status status = download(data, copy);
    node_release(copy);
    return status;
}

gpuheap_status gpuheap_array_to_host(void *data, size_t bytes, gpuheap_array *array)
{
    struct node *node;

    TRY(handle_use(&node, array));

    gpuheap_status status = read_node(data, bytes, node);
    node_release(node);
    return status;
}
