/* Sharing with other processes. An export moves the allocation's pages into a memory file, which an
 * importer opens through /proc. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sim/driver/objects.h"

struct handle {
    uint64_t exporter[2]; /* the process, and the allocation's id */
    uint64_t inode;
    uint64_t offset, bytes, span_bytes;
    int file;
    int device;
};

_Static_assert(sizeof(struct handle) <= sizeof(CUipcMemHandle), "it travels in a CUipcMemHandle");

/* Pages of zeroes stay holes, so a large, untouched allocation stays cheap. */
static bool move_to_file(char *span, uint64_t span_bytes, uint64_t used, int file)
{
    static const char zeroes[HOST_PAGE];

    if (ftruncate(file, (off_t)span_bytes))
        return false;
    for (uint64_t at = 0; at < used; at += HOST_PAGE) {
        if (memcmp(span + at, zeroes, HOST_PAGE) != 0 &&
            pwrite(file, span + at, HOST_PAGE, (off_t)at) < 0)
            return false;
    }
    return mmap(span, span_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) !=
           MAP_FAILED;
}

static CUresult share_pages(int *shared_file, CUdeviceptr span, uint64_t span_bytes, uint64_t used)
{
    if (*shared_file)
        return CUDA_SUCCESS;
    int file = memfd_create("simulated device memory", MFD_CLOEXEC);
    if (file < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    if (!move_to_file((char *)span, span_bytes, used, file)) {
        close(file);
        return CUDA_ERROR_MAP_FAILED;
    }
    *shared_file = file + 1;
    return CUDA_SUCCESS;
}

/* A small block takes its whole slab along. It has a descriptor of its own, so that its handle ends
 * with it. */
static CUresult share(struct allocation *allocation)
{
    REQUIRE(allocation && allocation->family == FAMILY_PLAIN);
    struct slab *slab = allocation->slab;
    if (!slab)
        return share_pages(&allocation->shared_file, allocation->span, allocation->span_bytes,
                           allocation->address + allocation->bytes - allocation->span);
    TRY(share_pages(&slab->shared_file, slab->pages, LARGE_STEP, LARGE_STEP));
    if (!allocation->shared_file)
        allocation->shared_file = fcntl(slab->shared_file - 1, F_DUPFD_CLOEXEC, 0) + 1;
    return allocation->shared_file ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}

/* Like real drivers, this accepts an inner address and gives the handle of the whole. */
ENTRY(cuIpcGetMemHandle, , 4010, NEEDS_CONTEXT, (CUipcMemHandle * result, CUdeviceptr address),
      (result, address))
{
    struct allocation *allocation = allocation_holding(address);
    struct stat status;

    REQUIRE(result);
    TRY(share(allocation));
    if (fstat(allocation->shared_file - 1, &status))
        return CUDA_ERROR_OPERATING_SYSTEM;
    struct handle handle = {{(uint64_t)getpid(), allocation->id},
                            status.st_ino,
                            allocation->address -
                                (allocation->slab ? allocation->slab->pages : allocation->span),
                            allocation->bytes,
                            allocation->slab ? LARGE_STEP : allocation->span_bytes,
                            allocation->shared_file - 1,
                            allocation->device};
    memset(result, 0, sizeof(*result));
    memcpy(result, &handle, sizeof(handle));
    return CUDA_SUCCESS;
}

static void *map_exported(const struct handle *handle)
{
    char path[64];
    struct stat status;

    snprintf(path, sizeof(path), "/proc/%d/fd/%d", (int)handle->exporter[0], handle->file);
    if (stat(path, &status) || status.st_ino != handle->inode)
        return MAP_FAILED;
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return MAP_FAILED;
    void *span = mmap(NULL, handle->span_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return span;
}

ENTRY(cuIpcOpenMemHandle, _v2, 11000, NEEDS_CONTEXT,
      (CUdeviceptr * address, CUipcMemHandle opaque, unsigned flags), (address, opaque, flags))
{
    struct handle handle;

    memcpy(&handle, &opaque, sizeof(handle));
    REQUIRE(address && flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && handle.exporter[0]);
    if (handle.exporter[0] == (uint64_t)getpid())
        return CUDA_ERROR_INVALID_CONTEXT;
    struct allocation *allocation = allocation_imported(handle.exporter);
    if (!allocation) {
        void *span = map_exported(&handle);
        if (span == MAP_FAILED)
            return CUDA_ERROR_INVALID_HANDLE;
        allocation =
            allocation_adopt(FAMILY_IMPORTED, (uintptr_t)span + handle.offset, handle.bytes);
        if (!allocation) {
            munmap(span, handle.span_bytes);
            return CUDA_ERROR_MAP_FAILED;
        }
        allocation->span = (uintptr_t)span;
        allocation->span_bytes = handle.span_bytes;
        allocation->device = handle.device;
        memcpy(allocation->exporter, handle.exporter, sizeof(handle.exporter));
    }
    allocation->references++;
    *address = allocation->address;
    return CUDA_SUCCESS;
}

ENTRY(cuIpcOpenMemHandle, , 4010, NEEDS_CONTEXT,
      (CUdeviceptr * address, CUipcMemHandle opaque, unsigned flags), (address, opaque, flags))
{
    return run_cuIpcOpenMemHandle_v2(address, opaque, flags);
}

ENTRY(cuIpcCloseMemHandle, , 4010, NEEDS_CONTEXT, (CUdeviceptr address), (address))
{
    work_finish_context(this_thread.context);
    struct allocation *allocation = allocation_at(address);
    REQUIRE(allocation && allocation->family == FAMILY_IMPORTED);
    if (!--allocation->references)
        allocation_release(allocation);
    return CUDA_SUCCESS;
}

/* The descriptor stands for a dma-buf: it keeps the pages, and the caller closes it. */
ENTRY(cuMemGetHandleForAddressRange, , 11070, NEEDS_CONTEXT,
      (void *result, CUdeviceptr address, size_t bytes, CUmemRangeHandleType type,
       unsigned long long flags),
      (result, address, bytes, type, flags))
{
    struct allocation *allocation = allocation_holding(address);

    (void)flags;
    REQUIRE(result && type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && bytes &&
            !((address | bytes) % HOST_PAGE));
    REQUIRE(allocation && bytes <= allocation->address + allocation->bytes - address);
    TRY(share(allocation));
    *(int *)result = fcntl(allocation->shared_file - 1, F_DUPFD_CLOEXEC, 0);
    return *(int *)result < 0 ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}
