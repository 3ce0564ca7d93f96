#include "hooks/use/use.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/guest.h"
#include "base/launcher.h"
#include "base/message.h"
#include "format/use.h"
#include "hooks/arguments.h"
#include "hooks/capture.h"
#include "hooks/use/blocks.h"
#include "hooks/use/graphs.h"
#include "hooks/use/missed.h"
#include "hooks/use/search.h"
#include "record/cupti.h"
#include "record/record.h"

atomic_bool use_tracking;

static pid_t owner;
static atomic_bool exiting;

static void checkpoint(const char *when)
{
    missed_check();
    blocks_record();
    record_meta(USE_CHECKPOINT_KEY, when);
}

void use_note_out_of_memory(void)
{
    checkpoint(exiting ? USE_AT_EXIT : USE_AT_FAILURE);
}

/* A launch's words come a few dozen at a time, and the lock is not held in between. */
struct launch {
    struct moment now;
    bool captured;
};

static void touch_in_graph(struct history *history, void *now)
{
    blocks_touch(history, now);
    history->in_graph = true;
}

static void touch_words(const uint64_t *words, size_t count, void *data)
{
    struct launch *launch = data;

    if (launch->now.tick)
        live_lock();
    else
        launch->now = blocks_lock_now();
    if (launch->captured)
        for (size_t i = 0; i < count; i++)
            blocks_at_pointer(words[i], touch_in_graph, &launch->now);
    else
        blocks_touch_pointers(words, count, &launch->now);
    live_unlock();
}

static void note_unknown_work(void)
{
    struct moment now = blocks_lock_now();

    blocks_note_unknown_work(&now);
    live_unlock();
}

struct transfer {
    const struct work *work;
    struct moment now;
    bool captured, from_device;
};

static void touch_read(struct history *history, void *data)
{
    struct transfer *transfer = data;

    history_touch(history, &transfer->now);
    history->in_graph |= transfer->captured;
    transfer->from_device |= history->total != NULL;
}

/* A captured write happens later, if at all, and a stored value is a signal to other work. Virtual
 * memory may be mapped twice. None of these can be called dead, or make an earlier write so. */
static void touch_written(struct history *history, void *data)
{
    struct transfer *transfer = data;
    const struct work *work = transfer->work;

    if (transfer->captured || work->kind == WORK_VALUE || history->opened.memory == MEMORY_VIRTUAL)
        touch_read(history, data);
    else
        history_write(history, &transfer->now, work, transfer->from_device);
}

static void note_transfer(const struct work *work)
{
    struct transfer transfer = {work, .captured = capture_active(work->stream),
                                .from_device = work->from.space == SPACE_DEVICE ||
                                               work->from.space == SPACE_ARRAY};

    transfer.now = blocks_lock_now();
    blocks_in_range(&work->from, touch_read, &transfer);
    blocks_in_range(&work->to, touch_written, &transfer);
    live_unlock();
    if (work->kind == WORK_COPY)
        search_copy(&work->from, &work->to);
    else if (work->kind == WORK_VALUE)
        use_escape(work->value, REASON_IN_MEMORY);
}

static void before(const struct work *work)
{
    if (work->kind == WORK_KERNEL || work->kind == WORK_GRAPH)
        missed_count(work);
}

/* Only now is it known that the arguments are sound, and so can be read. */
static void after(const struct work *work, CUresult result)
{
    if (result)
        return;
    if (work->kind == WORK_KERNEL) {
        struct launch launch = {.captured = capture_active(work->stream)};

        if (!arguments_each(work, touch_words, &launch))
            note_unknown_work();
        search_reachable();
    } else if (work->kind == WORK_GRAPH) {
        graphs_launch(work->graph);
        search_reachable();
    } else if (work->kind == WORK_UNKNOWN) {
        note_unknown_work();
    } else {
        note_transfer(work);
    }
    /* The program's own destructors can still queue work. */
    if (atomic_load_explicit(&exiting, memory_order_relaxed))
        checkpoint(USE_AT_EXIT);
}

static void checkpoint_at_exit(void)
{
    GUEST_ENTER(checkpoint_at_exit, ());
    if (getpid() != owner || !record_active)
        return;
    cupti_finish();
    exiting = true;
    checkpoint(USE_AT_EXIT);
}

void use_start(void)
{
    static struct work_observer observer = {
        .kinds = 1U << WORK_COPY | 1U << WORK_FILL | 1U << WORK_KERNEL | 1U << WORK_GRAPH |
                 1U << WORK_VALUE | 1U << WORK_MIGRATE | 1U << WORK_UNKNOWN,
        .before = before,
        .after = after};
    static atomic_flag started = ATOMIC_FLAG_INIT;

    if (!options_of_process()->track_use || !record_active)
        return;
    bool available = arguments_available();
    /* Each thread that races to start the session must see these before it goes on. */
    if (available) {
        blocks_start();
        work_subscribe(&observer);
        use_tracking = true;
    }
    if (atomic_flag_test_and_set(&started))
        return;
    record_meta(USE_KEY, available ? USE_ON : USE_OLD_DRIVER);
    if (available) {
        owner = getpid();
        missed_start();
        atexit(checkpoint_at_exit);
    } else if (launcher_leads()) {
        message("--track-use is unavailable: it needs a driver for CUDA 12.4 or later");
    }
}

static void escape(struct history *history, void *how)
{
    blocks_escape(history, *(const enum event_reason *)how);
}

void use_escape(uint64_t address, enum event_reason how)
{
    live_lock();
    blocks_at_pointer(address, escape, &how);
    live_unlock();
}

void use_escape_array(const void *array)
{
    enum event_reason how = REASON_IN_TEXTURE;

    live_lock();
    blocks_in_range(&(struct work_range){(uintptr_t)array, 1, SPACE_ARRAY}, escape, &how);
    live_unlock();
}

void use_escape_resource(const CUDA_RESOURCE_DESC *resource)
{
    if (resource->resType == CU_RESOURCE_TYPE_ARRAY)
        use_escape_array(resource->res.array.hArray);
    else if (resource->resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
        use_escape_array(resource->res.mipmap.hMipmappedArray);
    else /* a pitched resource has its pointer in the same place */
        use_escape(resource->res.linear.devPtr, REASON_IN_TEXTURE);
}

void use_share(uint64_t address)
{
    live_lock();
    blocks_share(address);
    live_unlock();
}

void use_share_handle(uint64_t handle)
{
    live_lock();
    blocks_share_handle(handle);
    live_unlock();
}
