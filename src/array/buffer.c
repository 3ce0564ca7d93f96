#include "array/buffer.h"

#include <inttypes.h>
#include <stdlib.h>

/* The reach of each buffer that nodes are on, unless it is empty. Under the graph's lock. */
static struct range *reaches;

gpuheap_status buffer_check_room(uint64_t needed, uint64_t room)
{
    if (needed > room)
        return FAIL(LAYOUT,
                    "the layout reaches outside its buffer: it needs %" PRIu64
                    " bytes, and the buffer has %" PRIu64,
                    needed, room);
    return GPUHEAP_OK;
}

/* Makes a copy of the model, unless `status` is a failure. Takes over the backing either way. */
static gpuheap_status wrap_unless(gpuheap_status status, struct buffer **buffer,
                                  const struct buffer *model)
{
    if (!status && (*buffer = malloc(sizeof(**buffer)))) {
        **buffer = *model;
        (*buffer)->references = 1;
        return GPUHEAP_OK;
    }
    if (model->backing)
        backing_release(model->backing);
    return status ? status : FAIL_HOST_MEMORY();
}

/* `room` is the backing's. */
static gpuheap_status check_memory(const struct buffer *model, struct context *context,
                                   uint64_t room)
{
    if (room || !model->bytes)
        return buffer_check_room(model->bytes, room);
    return platform_get()->backend->check_range(context, model->address, model->bytes);
}

gpuheap_status buffer_new(struct buffer **buffer, struct context *context, uint64_t bytes,
                          const gpuheap_allocator *allocator)
{
    struct buffer model = {.bytes = bytes, .reach = bytes};
    uint64_t room = 0;

    if (bytes) {
        TRY(backing_new(&model.backing, &room, context, bytes, allocator));
        model.address = backing_address(model.backing);
    }
    return wrap_unless(check_memory(&model, context, room), buffer, &model);
}

gpuheap_status buffer_borrow(struct buffer **buffer, struct context *context, uint64_t address,
                             uint64_t bytes, bool exact)
{
    struct buffer model = {.address = address, .bytes = bytes, .reach = bytes};
    uint64_t room;

    TRY(backing_borrow(&model.backing, &room, context, address));
    /* A range that is mapped in pieces looks shorter than it is, so there the user's word counts.
     */
    if (!exact) {
        uint64_t known = room ? room : platform_get()->backend->bytes_after(context, address);

        model.bytes = known ? known : bytes;
    }

    gpuheap_status status = check_memory(&model, context, room);
    return wrap_unless(status ? status : buffer_check_room(bytes, model.bytes), buffer, &model);
}

static bool is_listed(const struct buffer *buffer)
{
    return buffer->layouts && buffer->reach;
}

static void change(struct buffer *buffer, size_t layouts, uint64_t reach)
{
    if (is_listed(buffer) && (!layouts || reach != buffer->reach))
        ranges_remove(&reaches, &buffer->range);
    bool stays = is_listed(buffer) && reach == buffer->reach;

    buffer->layouts = layouts;
    buffer->reach = reach;
    if (is_listed(buffer) && !stays) {
        buffer->range = (struct range){buffer->address, buffer->address + reach};
        ranges_add(&reaches, &buffer->range);
    }
}

void buffer_add_layout(struct buffer *buffer)
{
    change(buffer, buffer->layouts + 1, buffer->reach);
}

void buffer_drop_layout(struct buffer *buffer)
{
    change(buffer, buffer->layouts - 1, buffer->reach);
}

void buffer_extend_reach(struct buffer *buffer, uint64_t bytes)
{
    if (bytes > buffer->reach)
        change(buffer, buffer->layouts, bytes);
}

bool buffer_is_overlapped(const struct buffer *buffer)
{
    return is_listed(buffer) && ranges_overlap(reaches, &buffer->range);
}

void buffer_release(struct buffer *buffer)
{
    if (!buffer || --buffer->references)
        return;
    if (buffer->backing)
        backing_release(buffer->backing);
    free(buffer);
}
