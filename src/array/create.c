/* Making arrays. */
#include <inttypes.h>
#include <string.h>

#include "array/eval.h"
#include "array/handle.h"

static gpuheap_status share_buffer(struct buffer **buffer, gpuheap_array *base, uint64_t bytes)
{
    struct node *node;

    TRY(handle_use_evaluated(&node, base, REASON_VIEW));

    gpuheap_status status = buffer_check_room(bytes, node->buffer->bytes);
    if (!status)
        *buffer = buffer_retain(node->buffer);
    node_release(node);
    return status;
}

static gpuheap_status find_buffer(struct buffer **buffer, struct context *context,
                                  const gpuheap_storage *storage, uint64_t bytes, bool exact)
{
    if (storage->base)
        return share_buffer(buffer, storage->base, bytes);
    if (storage->base_data)
        return buffer_borrow(buffer, context, (uintptr_t)storage->base_data, bytes, exact);
    if (storage->allocator && !storage->allocator->alloc)
        return FAIL(ARGUMENT, "the allocator's `alloc` is NULL");
    return buffer_new(buffer, context, bytes, storage->allocator);
}

static gpuheap_status new_leaf(struct node **leaf, enum node_kind kind, gpuheap_type type, int rank,
                               const int64_t *shape)
{
    struct context *context;

    TRY(device_open(&context, GPUHEAP_CURRENT_DEVICE));
    return node_new(leaf, context, kind, type, rank, shape);
}

static gpuheap_status lay_out(struct node *node, const gpuheap_layout *layout, uint64_t bytes,
                              const gpuheap_storage *storage)
{
    size_t item = types[node->type].size;
    struct buffer *buffer;

    if (layout->strides && layout->rank)
        memcpy(node->strides, layout->strides, (size_t)layout->rank * sizeof(int64_t));
    node->offset = layout->offset;
    TRY(find_buffer(&buffer, node->context, storage ? storage : &(gpuheap_storage){0}, bytes,
                    layout->nbytes != 0));
    graph_lock();
    node_set_buffer(node, buffer);
    buffer_extend_reach(buffer, bytes);
    graph_unlock();
    if (node->buffer->address % item)
        return FAIL(LAYOUT, "the buffer at 0x%" PRIx64 " is misaligned for elements of %zu bytes",
                    node->buffer->address, item);
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_array_create(gpuheap_array **array, const gpuheap_layout *layout,
                                    const gpuheap_storage *storage)
{
    gpuheap_layout_sizes sizes;
    struct node *node;

    REQUIRE(array);
    REQUIRE(layout);
    TRY(gpuheap_layout_measure(&sizes, layout));
    TRY(new_leaf(&node, NODE_BUFFER, layout->type, layout->rank, layout->shape));
    return handle_new_unless(lay_out(node, layout, sizes.buffer_bytes, storage), array, node);
}

gpuheap_status gpuheap_array_from_host(gpuheap_array **array, const gpuheap_layout *layout,
                                       const void *data)
{
    gpuheap_layout_sizes sizes;
    struct node *node;

    REQUIRE(array);
    REQUIRE(layout);
    TRY(gpuheap_layout_measure(&sizes, layout));
    if (sizes.elements)
        REQUIRE(data);
    TRY(new_leaf(&node, NODE_BUFFER, layout->type, layout->rank, layout->shape));

    gpuheap_status status = lay_out(node, layout, sizes.buffer_bytes, NULL);
    if (!status && data && sizes.buffer_bytes)
        status = platform_get()->backend->copy(node->context, COPY_TO_DEVICE, node->buffer->address,
                                               (uintptr_t)data, sizes.buffer_bytes);
    return handle_new_unless(status, array, node);
}

gpuheap_status gpuheap_array_constant_exact(gpuheap_array **array, gpuheap_type type, int rank,
                                            const int64_t *shape, const void *element)
{
    struct node *node;

    REQUIRE(array);
    REQUIRE(element);
    TRY(new_leaf(&node, NODE_CONSTANT, type, rank, shape));
    memcpy(node->value, element, types[type].size);
    node_estimate(node);
    return handle_new(array, node);
}

gpuheap_status gpuheap_array_constant(gpuheap_array **array, gpuheap_type type, int rank,
                                      const int64_t *shape, double value)
{
    _Alignas(MAX_ELEMENT_BYTES) char cast[MAX_ELEMENT_BYTES], element[MAX_ELEMENT_BYTES];

    REQUIRE(array);
    TRY(type_check(type));
    function_for_cast(type, GPUHEAP_TYPE_F64)->tile(cast, &value, NULL, 1);
    types[type].store(element, cast, 1);
    return gpuheap_array_constant_exact(array, type, rank, shape, element);
}

/* Evaluated at once, because an element depends on its index, which broadcasting would change. */
gpuheap_status gpuheap_array_random(gpuheap_array **array, gpuheap_type type, int rank,
                                    const int64_t *shape, uint64_t seed)
{
    struct node *node;

    REQUIRE(array);
    TRY(new_leaf(&node, NODE_RANDOM, type, rank, shape));
    node->value[0] = seed;
    node_estimate(node);
    return handle_new_unless(eval_node(node, REASON_EXPLICIT), array, node);
}

gpuheap_status gpuheap_array_copy(gpuheap_array **copy, gpuheap_array *array)
{
    struct node *node, *made;

    REQUIRE(copy);
    TRY(handle_use_evaluated(&node, array, REASON_VIEW));

    gpuheap_status status = eval_copy(&made, node, REASON_EXPLICIT);
    node_release(node);
    return status ? status : handle_new(copy, made);
}
