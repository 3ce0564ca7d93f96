#include "hooks/use/blocks.h"

#include <stdlib.h>

#include "base/address_tree.h"
#include "base/clock.h"
#include "driver/loader.h"
#include "format/use.h"
#include "hooks/arguments.h"
#include "hooks/use/missed.h"
#include "hooks/use/search.h"
#include "record/record.h"
#include "record/spool.h"

#define COUNTED_DEVICES 64 /* any more share totals, which only makes their kept gaps less apt */

struct address_range {
    uint64_t address, bytes;
};

/* The live index's lock guards all of these. */
uint64_t blocks_lowest, blocks_span;
static struct moment latest;
static struct device_total totals[2][COUNTED_DEVICES];
static struct address_tree reserved; /* struct address_range */
static uint64_t unknown_work_tick;
static size_t judged;
static bool any_tensors, unknown_graph, virtual_is_shared;

void blocks_give_up(const char *why)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&said))
        record_meta(USE_WITHHELD_KEY, why);
}

static void widen(uint64_t address, uint64_t bytes)
{
    uint64_t highest = blocks_lowest + blocks_span;

    if (!blocks_lowest || address < blocks_lowest)
        blocks_lowest = address;
    blocks_span = (address + bytes > highest ? address + bytes : highest) - blocks_lowest;
}

/* A mapping of virtual memory has the history of its handle. */
static struct history *history_of(const struct live_block *block)
{
    if (block && block->handle)
        block = live_find(LIVE_HANDLES, block->handle);
    return block ? block->data : NULL;
}

void blocks_escape(struct history *history, enum event_reason how)
{
    if (history->escape)
        return;
    history->escape = how;
    history->changed = true;
    judged -= history->total != NULL;
    if (history->host_writes && how == REASON_IN_MEMORY)
        search_watch(history->opened.address);
}

static void take_after_parent(struct history *tensor)
{
    const struct live_block *parent = live_find(LIVE_ALLOCATIONS, tensor->opened.address);
    const struct history *history = history_of(parent);

    any_tensors = true;
    tensor->in_virtual = parent && parent->handle;
    tensor->host_writes = history && history->host_writes;
    if (history && history->shared)
        blocks_escape(tensor, REASON_SHARED);
}

_Static_assert(_Alignof(struct history) == LIVE_ROOM_ALIGNMENT, "a history is a block's room");

static struct history *history_new(struct live_block *block)
{
    const struct event *opened = &block->event;
    struct history *history = live_room(block);
    bool managed = opened->memory == MEMORY_MANAGED;

    *history = (struct history){.opened = *opened, .changed = true};
    history->host_writes = (managed && search_can_read_managed(opened->device)) ||
                           opened->memory == MEMORY_PINNED || opened->memory == MEMORY_REGISTERED;
    return history;
}

static void opening(enum live_table table, struct live_block *block)
{
    struct history *history = block->handle ? NULL : history_new(block);
    bool tensor = table == LIVE_SUBALLOCATIONS;

    /* Virtual memory on the host is known by its handle, and may be mapped for the device alone. */
    if (history && history->host_writes && table == LIVE_HANDLES) {
        blocks_give_up(USE_HOST_UNREADABLE);
        history->host_writes = false;
    }
    live_lock();
    if (table == LIVE_ALLOCATIONS || tensor)
        widen(block->address, block->size);
    if (history) {
        history->opened.kind = tensor ? EVENT_SUBALLOC : EVENT_ALLOC;
        history->opened_tick = ++latest.tick;
        if (event_memory_on_device(block->event.memory)) {
            struct device_total *total =
                &totals[tensor][(unsigned)block->event.device % COUNTED_DEVICES];

            history->total = total;
            judged++;
            total->opened_tick = latest.tick;
            if ((total->bytes += block->event.bytes) >= total->peak)
                *total =
                    (struct device_total){total->bytes, total->bytes, latest.tick, latest.tick};
        }
        /* gpuheap's own API gives out the others, and its kernels and copies pass no hook. */
        if (tensor)
            take_after_parent(history);
        else if (!loader_inside)
            blocks_escape(history, REASON_UNSEEN_WORK);
        /* A graph makes and frees its own memory, at places that the program does not choose. */
        if (block->event.memory == MEMORY_GRAPH)
            blocks_escape(history, REASON_IN_GRAPH);
    }
    live_unlock();
    block->data = history;
}

/* Applies what has befallen many blocks at once. */
static void catch_up(struct history *history)
{
    if (history->opened_tick < unknown_work_tick)
        blocks_escape(history, REASON_UNSEEN_WORK);
    if (history->in_graph && unknown_graph)
        blocks_escape(history, REASON_IN_GRAPH);
    if (history->in_virtual && virtual_is_shared)
        blocks_escape(history, REASON_SHARED);
}

static bool is_news(const struct history *history)
{
    return history->changed && history->total && history->opened.id;
}

static void closed(enum live_table table, const struct live_block *block)
{
    struct history *history = block->data;

    (void)table;
    if (!history)
        return;
    missed_check();
    live_lock();
    if (history->host_writes)
        search_forget(history->opened.address);
    history->host_writes = false;
    catch_up(history);
    if (history->total) {
        history->total->bytes -= history->opened.bytes;
        judged -= !history->escape;
    }
    live_unlock();
    if (is_news(history))
        history_record(history);
}

void blocks_start(void)
{
    static const struct live_watcher watcher = {opening, closed, sizeof(struct history)};

    live_watch(&watcher);
}

/* Copies the highest block's history at or below *address, and moves that below the block. */
static bool copy_next(enum live_table table, uint64_t *address, struct history *copy)
{
    live_lock();
    struct live_block *block = live_below(table, *address);
    struct history *history = block ? block->data : NULL;

    copy->changed = false;
    if (history) {
        catch_up(history);
        *copy = *history;
        history->changed = false;
    }
    *address = block && block->address ? block->address - 1 : 0;
    live_unlock();
    return block;
}

void blocks_record(void)
{
    struct history copy;

    for (enum live_table table = 0; table < LIVE_TABLES; table++)
        for (uint64_t address = UINT64_MAX; address && copy_next(table, &address, &copy);)
            if (is_news(&copy))
                history_record(&copy);
}

void blocks_reserve(uint64_t address, uint64_t bytes)
{
    struct address_range *range = malloc(sizeof(*range));

    blocks_unreserve(address);
    if (range)
        *range = (struct address_range){address, bytes};
    live_lock();
    widen(address, bytes);
    bool added = range && address_tree_add(&reserved, range);
    live_unlock();
    if (!added) {
        free(range);
        blocks_give_up(USE_NO_HOST_MEMORY);
    }
}

void blocks_unreserve(uint64_t address)
{
    live_lock();
    struct address_range *range = address_tree_remove(&reserved, address);
    live_unlock();
    free(range);
}

struct moment blocks_lock_now(void)
{
    return blocks_lock_with(record_call_begin().stack);
}

struct moment blocks_lock_with(uint32_t stack)
{
    uint64_t ns = spool_time(clock_ns(CLOCK_MONOTONIC));

    live_lock();
    latest = (struct moment){ns > latest.ns ? ns : latest.ns + 1, latest.tick + 1, stack};
    return latest;
}

/* Visits the blocks of a table that overlap the addresses from `first` to `last`. */
static bool visit_overlapping(enum live_table table, uint64_t first, uint64_t last,
                              block_visitor *visit, void *data)
{
    bool any = false;

    for (const struct live_block *block;
         (block = live_below(table, last)) && block->address + block->size > first;) {
        struct history *history = history_of(block);

        any = true;
        if (history)
            visit(history, data);
        if (block->address <= first)
            break;
        last = block->address - 1;
    }
    return any;
}

static const struct address_range *reservation_at(uint64_t address)
{
    const struct address_range *range = address_tree_below(&reserved, address);

    return range && address - range->address < range->bytes ? range : NULL;
}

/* To a kernel, a run of reserved addresses is one buffer, whatever is mapped where in it. */
static bool visit_reservation(uint64_t pointer, block_visitor *visit, void *data)
{
    const struct address_range *range = reservation_at(pointer), *next;

    if (!range && !(range = reservation_at(pointer - 1)))
        return false;
    uint64_t first = range->address, end = first + range->bytes;
    while ((next = reservation_at(first - 1)))
        first = next->address;
    while ((next = reservation_at(end)))
        end += next->bytes;
    return visit_overlapping(LIVE_ALLOCATIONS, first, end - 1, visit, data);
}

/* A pointer just past a block's end counts too. If another block starts there, it is that one's. */
bool blocks_at_pointer(uint64_t pointer, block_visitor *visit, void *data)
{
    if (!blocks_may_hold(pointer))
        return false;
    const struct live_block *block = any_tensors ? live_below(LIVE_SUBALLOCATIONS, pointer) : NULL;
    bool found = block && pointer - block->address <= block->size;

    if (found && block->data)
        visit(block->data, data);
    if (found && pointer - block->address < block->size)
        return true;
    /* Beside tensors, virtual memory is taken for their segments, and is not judged. */
    if (reserved.root && !any_tensors && visit_reservation(pointer, visit, data))
        found = true;
    block = live_below(LIVE_ALLOCATIONS, pointer);
    if (!block || pointer - block->address > block->size)
        return found;
    struct history *history = history_of(block);
    if (history)
        visit(history, data);
    return true;
}

inline void blocks_touch(struct history *history, void *now)
{
    if (history->host_writes && history->last.tick != ((const struct moment *)now)->tick)
        search_block(history);
    history_touch(history, now);
}

/* With many blocks, this time goes in cache misses. So each stage is done for all the pointers
 * before the next, which lets the processor wait for their memory together. */
void blocks_touch_pointers(const uint64_t *words, size_t count, const struct moment *now)
{
    uint64_t pointers[ARGUMENTS_AT_ONCE];
    void *found[ARGUMENTS_AT_ONCE];
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        pointers[kept] = words[i];
        kept += blocks_may_hold(words[i]);
    }
    if (!kept)
        return;
    live_guess(any_tensors ? LIVE_SUBALLOCATIONS : LIVE_ALLOCATIONS, pointers, kept, found);
    for (size_t i = 0; i < kept; i++)
        __builtin_prefetch(live_room(found[i]), 1);
    for (size_t i = 0; i < kept; i++) {
        const struct live_block *block = found[i];

        /* A mapping has no history of its own, so it takes the long way too. */
        found[i] = block && pointers[i] - block->address < block->size ? block->data : NULL;
    }
    for (size_t i = 0; i < kept; i++)
        if (found[i])
            blocks_touch(found[i], (void *)now);
        else
            blocks_at_pointer(pointers[i], blocks_touch, (void *)now);
}

void blocks_in_range(const struct work_range *range, block_visitor *visit, void *data)
{
    uint64_t last = range->address + (range->bytes ? range->bytes - 1 : 0);

    if (range->space == SPACE_ARRAY) {
        visit_overlapping(LIVE_ARRAYS, range->address, range->address, visit, data);
    } else if (range->space != SPACE_NONE) {
        visit_overlapping(LIVE_SUBALLOCATIONS, range->address, last, visit, data);
        visit_overlapping(LIVE_ALLOCATIONS, range->address, last, visit, data);
    }
}

static void share(struct history *history, void *unused)
{
    (void)unused;
    history->shared = true;
    blocks_escape(history, REASON_SHARED);
}

void blocks_share(uint64_t address)
{
    const struct live_block *block = live_find(LIVE_ALLOCATIONS, address);

    if (block)
        blocks_in_range(&(struct work_range){block->address, block->size, SPACE_DEVICE}, share,
                        NULL);
}

void blocks_share_handle(uint64_t handle)
{
    virtual_is_shared = true;
    visit_overlapping(LIVE_HANDLES, handle, handle, share, NULL);
}

void blocks_note_unknown_work(const struct moment *now)
{
    unknown_work_tick = now->tick;
}

void blocks_note_unknown_graph(void)
{
    unknown_graph = true;
}

bool blocks_any_judged(void)
{
    return judged;
}
