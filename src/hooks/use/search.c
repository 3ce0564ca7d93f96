#include "hooks/use/search.h"

#include "driver/driver.h"
#include "format/use.h"
#include "hooks/use/blocks.h"
#include "record/walk.h"

#define WORD sizeof(uint64_t)
#define PAGE 4096

/* How much is searched before any pointer has been found. A copy is searched once and is slow
 * anyway. Pinned and managed memory is searched at every launch that can reach it. */
#define START_OF_COPY (64 << 10)
#define START_OF_BLOCK 4096

#define MOST_WATCHED 256
#define MOST_VARIABLES 256

/* Guarded by the live index's lock. The counts are also read without it, to skip the lock. */
static uint64_t watched[MOST_WATCHED];
static struct work_range variables[MOST_VARIABLES];
static atomic_size_t watched_count, variable_count;
static atomic_bool overflowed;

static void escape(struct history *history, void *found)
{
    *(bool *)found = true;
    blocks_escape(history, REASON_IN_MEMORY);
}

/* Another thread of the program, or a kernel, may be writing this memory. */
__attribute__((no_sanitize("address", "thread"))) static bool search_words(uint64_t address,
                                                                           uint64_t end)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) any_word;
    bool found = false;

    for (; address + WORD <= end; address += WORD) {
        uint64_t word = *(const any_word *)address;

        if (blocks_may_hold(word))
            blocks_at_pointer(word, escape, &found);
    }
    return found;
}

/* Asking takes a system call, so `known` keeps the last page that could be read. */
static bool can_read(uint64_t address, uint64_t *known)
{
    uint64_t page = address / PAGE * PAGE;

    /* Not at the page's start: the kernel takes address 0 for no address, and does not refuse. */
    if (page != *known && !walk_can_read(page + WORD))
        return false;
    *known = page;
    return true;
}

static void search(uint64_t address, uint64_t bytes, uint64_t start, bool may_have_holes)
{
    uint64_t end = address + bytes, limit = bytes < start ? end : address + start;
    uint64_t readable_page = UINT64_MAX;

    while (address + WORD <= limit) {
        uint64_t stop = limit - address < PAGE ? limit : address + PAGE;

        if ((!may_have_holes ||
             (can_read(address, &readable_page) && can_read(stop - 1, &readable_page))) &&
            search_words(address, stop))
            limit = end;
        address = stop;
    }
}

/* The driver knows nothing of ordinary host memory. */
static bool is_on_host(uint64_t address)
{
    CUmemorytype type = 0;
    CUresult result =
        driver_get()->cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);

    return result ? result == CUDA_ERROR_INVALID_VALUE : type != CU_MEMORYTYPE_DEVICE;
}

struct source {
    bool known, on_host;
};

static void classify(struct history *history, void *data)
{
    struct source *source = data;

    source->known = true;
    source->on_host |= history->host_writes;
}

void search_copy(const struct work_range *from, const struct work_range *to)
{
    struct source source = {0};
    /* Pointers are aligned where they land. */
    uint64_t skipped = to->space == SPACE_ARRAY ? 0 : -to->address % WORD;

    if (from->space == SPACE_ARRAY || from->space == SPACE_NONE || from->bytes < skipped + WORD)
        return;
    live_lock();
    blocks_in_range(from, classify, &source);
    live_unlock();
    if (!(source.known ? source.on_host : from->space == SPACE_HOST || is_on_host(from->address)))
        return;
    live_lock();
    search(from->address + skipped, from->bytes - skipped, START_OF_COPY, true);
    live_unlock();
}

void search_block(const struct history *history)
{
    uint64_t skipped = -history->opened.address % WORD;

    /* Registered memory is the program's own, to protect or unmap while the driver holds it. */
    if (blocks_any_judged() && history->opened.bytes > skipped)
        search(history->opened.address + skipped, history->opened.bytes - skipped, START_OF_BLOCK,
               history->opened.memory == MEMORY_REGISTERED);
}

void search_watch(uint64_t address)
{
    if (watched_count < MOST_WATCHED)
        watched[watched_count++] = address;
    else
        overflowed = true;
}

void search_forget(uint64_t address)
{
    for (size_t i = 0; i < watched_count; i++)
        if (watched[i] == address) {
            watched[i] = watched[--watched_count];
            return;
        }
}

/* False too once its module has been unloaded. */
static bool is_managed(uint64_t address)
{
    unsigned managed = 0;

    return !driver_get()->cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                                address) &&
           managed;
}

void search_note_variable(uint64_t address, size_t bytes)
{
    CUdevice device = 0;
    size_t at = 0;

    if (bytes < WORD || address % WORD || !is_managed(address))
        return;
    driver_get()->cuCtxGetDevice(&device);
    if (!search_can_read_managed(device))
        return;
    live_lock();
    while (at < variable_count && variables[at].address != address)
        at++;
    if (at == MOST_VARIABLES) {
        overflowed = true;
    } else {
        variables[at].bytes = bytes;
        if (at == variable_count) {
            variables[at].address = address;
            variable_count++;
        }
    }
    live_unlock();
}

bool search_can_read_managed(int device)
{
    int concurrent = 0;

    driver_get()->cuDeviceGetAttribute(&concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
                                       device);
    if (!concurrent)
        blocks_give_up(USE_HOST_UNREADABLE);
    return concurrent;
}

static void search_if_host_writes(struct history *history, void *unused)
{
    (void)unused;
    if (history->host_writes)
        search_block(history);
}

void search_reachable(void)
{
    /* A variable's address never changes once it has been counted. */
    for (size_t i = 0; i < variable_count; i++)
        if (is_managed(variables[i].address)) {
            live_lock();
            search(variables[i].address, variables[i].bytes, START_OF_BLOCK, true);
            live_unlock();
        }
    if (!watched_count && !overflowed)
        return;
    live_lock();
    /* The list may grow on the way, which follows a chain of pointers to its end. */
    for (size_t i = 0; i < watched_count; i++)
        blocks_in_range(&(struct work_range){watched[i], 1, SPACE_HOST}, search_if_host_writes,
                        NULL);
    bool blind = overflowed && blocks_any_judged();
    live_unlock();
    if (blind)
        blocks_give_up(USE_TOO_MANY_TABLES);
}
