#include "hooks/auto_free.h"

#include <link.h>
#include <string.h>

#include "driver/libraries.h"
#include "hooks/session.h"
#include "hooks/work.h"
#include "record/live.h"

atomic_bool auto_free_on;

/* Memory that both the host and a kernel can touch: pinned, registered or managed. */
static bool has_host_memory(void)
{
    struct pool *pool = heap_made;

    return !pool || pool_pinned_in_use(pool) || live_host_blocks();
}

/* Whether this range's bytes could be read or written by the host while the work is queued. */
static bool range_is_visible(const struct work *work, const struct work_range *range)
{
    struct pool *pool = heap_made;
    struct pool_block_info block;

    /* A synchronous copy has finished with the host's side when it returns. */
    if (range->space == SPACE_NONE || range->space == SPACE_ARRAY ||
        (range->space == SPACE_HOST && !work->async))
        return false;
    if (!has_host_memory() && (range->space == SPACE_DEVICE || !work->async))
        return false;
    return !pool || !pool_find(pool, range->address, &block) || block.memory == MEMORY_PINNED;
}

static bool is_visible(const struct work *work)
{
    switch (work->kind) {
    case WORK_COPY:
    case WORK_FILL:
        return range_is_visible(work, &work->from) || range_is_visible(work, &work->to);
    case WORK_KERNEL:
        /* Its arguments prove nothing, since it can find a pointer in the device's memory. */
        return has_host_memory();
    case WORK_ORDER:
        return false;
    default:
        return true;
    }
}

static CUcontext context_of(CUstream stream)
{
    struct pool *pool = heap_made;
    CUcontext context;

    if (!pool || !pool_has_many_contexts(pool))
        return NULL;
    return driver_get()->cuStreamGetCtx(stream, &context) ? session_context() : context;
}

static void after_work(const struct work *work, CUresult result)
{
    (void)result;
    if (is_visible(work))
        owed_wait_note_visible();
}

static void before_work(const struct work *work)
{
    owed_wait_order(context_of(work->stream), work->stream);
    after_work(work, CUDA_SUCCESS);
}

void auto_free_start(void)
{
    static struct work_observer observer = {WORK_ALL, before_work, after_work};
    const struct options *options = options_of_process();
    bool owing = options->free == FREE_AUTO;

    if (options->pool == POOL_OFF || options->free == FREE_ASYNC ||
        (!owing && !record_wanted(options)) || atomic_exchange(&auto_free_on, true))
        return;
    work_subscribe(&observer);
    owed_wait_start(owing);
}

/* A network card or a disk can be given a block with no call to the driver at all. */
static int find_dma_library(struct dl_phdr_info *library, size_t size, void *data)
{
    static const char *const names[] = {"libibverbs.", "libfabric.", "libucm.", "libgdrapi.",
                                        "libcufile."};
    static _Atomic unsigned long long loads_searched;
    bool *is_first = data;

    (void)size;
    if (*is_first && atomic_exchange(&loads_searched, library->dlpi_adds) == library->dlpi_adds)
        return -1;
    *is_first = false;
    for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
        if (!strncmp(basename(library->dlpi_name), names[i], strlen(names[i])))
            return 1;
    return 0;
}

void auto_free_look_for_dma(void)
{
    if (libraries_each(find_dma_library, &(bool){true}) > 0)
        owed_wait_give_up("the program has loaded a library for RDMA or GPUDirect");
}

void auto_free_note_variable(const CUdeviceptr *address)
{
    unsigned managed = 0;

    if (address && auto_free_on &&
        !driver_get()->cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, *address) &&
        managed)
        owed_wait_give_up("the program has a __managed__ variable");
}

void auto_free_note_context_flags(unsigned flags)
{
    /* CU_CTX_SYNC_MEMOPS, which CUDA 12.0 does not name: any block may be registered for RDMA. */
    if (!(flags & 0x80))
        return;
    owed_wait_give_up("the program has prepared its context for RDMA");
    if (options_of_process()->pool == POOL_ARENA)
        session_stop_caching("%s", "memory from --pool arena cannot be registered for RDMA");
}
