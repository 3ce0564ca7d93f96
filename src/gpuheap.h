/* gpuheap's device API: devices, a caching and lockable allocator, strided arrays, and lazy
 * expressions that are evaluated in one fused kernel. Build with `pkg-config gpuheap`.
 *
 * These rules hold for every call:
 *
 *  - It is thread-safe, and initialises the library when that is needed.
 *  - It returns GPUHEAP_OK, which is 0, and gives its results through its leading pointers.
 *  - On failure it returns another status, leaves a message for gpuheap_last_error(), and changes
 *    nothing, its results included.
 *  - A pointer may be NULL only where its description says so.
 *  - A `device` argument is a device id, or GPUHEAP_CURRENT_DEVICE.
 *
 * There are two back ends. `cuda` works in each device's primary context, which the CUDA runtime
 * uses too. `cpu` has one device, whose memory is the host's and whose work is done when a call
 * returns. Neither may be used in a child that was forked after the first call. */
#ifndef GPUHEAP_H
#define GPUHEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#pragma GCC visibility push(default)
#define GPUHEAP_DEPRECATED(advice) __attribute__((deprecated(advice)))
#else
#define GPUHEAP_DEPRECATED(advice)
#endif

/* ---- Errors ---------------------------------------------------------------------------------- */

/* Later versions may add to this list. */
typedef enum gpuheap_status {
    GPUHEAP_OK = 0,
    GPUHEAP_ERROR_ARGUMENT = 1,      /* NULL, or a value that means nothing */
    GPUHEAP_ERROR_OUT_OF_MEMORY = 2, /* on the device, on the host, or in an allocator */
    GPUHEAP_ERROR_DEVICE = 3,        /* no such device, or not the device of that array or block */
    GPUHEAP_ERROR_POINTER = 4,       /* unknown, already freed, or inside a block */
    GPUHEAP_ERROR_ARRAY = 5,         /* NULL, released, or lost in a device reset */
    GPUHEAP_ERROR_SHAPE = 6,         /* shapes that do not match, or a negative rank or extent */
    GPUHEAP_ERROR_LAYOUT = 7,        /* misaligned, or reaching outside its buffer */
    GPUHEAP_ERROR_OVERFLOW = 8,      /* a size of 2^63 bytes or more */
    GPUHEAP_ERROR_TYPE = 9,          /* no such type, or not one that the operation takes */
    GPUHEAP_ERROR_UNSUPPORTED = 10,  /* not on this back end or device */
    GPUHEAP_ERROR_DRIVER = 11,       /* the CUDA driver is missing, or reported an error */
    GPUHEAP_ERROR_COMPILER = 12,     /* NVRTC is missing, or reported an error */
    GPUHEAP_ERROR_IO = 13            /* the trace or standard output could not be written */
} gpuheap_status;

/* Why this thread's latest failed call failed, or "" if none has. The text belongs to the library,
 * and lasts until the thread's next failure. */
const char *gpuheap_last_error(void);

/* The library's version, such as "0.1.0". */
const char *gpuheap_version(void);

/* ---- Devices --------------------------------------------------------------------------------- */

/* Device ids run from 0, fastest first: by multiprocessors x cores x clock, then by memory, then in
 * CUDA's order. They need not be CUDA's ordinals. */
#define GPUHEAP_CURRENT_DEVICE (-1)

/* Chooses the back end and finds its devices. That is the one named by GPUHEAP_BACKEND; without it,
 * `cuda` where there is a device, and otherwise `cpu` with a line on stderr. Calling it again does
 * nothing. A device's context is only made when the device is first used. */
gpuheap_status gpuheap_init(void);

/* Prints the version, the back end, and a line for each device with its name, memory and compute
 * capability. The current device is marked as [0], and the others as -1-. `verbose` adds detail. */
gpuheap_status gpuheap_info(bool verbose);

/* The same text, to be freed with gpuheap_free_host(). */
gpuheap_status gpuheap_info_str(char **text, bool verbose);

typedef struct gpuheap_device_strings {
    char name[256];
    char backend[32]; /* "cuda" or "cpu" */
    char toolkit[32]; /* the CUDA version of the driver, such as "13.0"; "none" on the cpu */
    char compute[32]; /* the compute capability, such as "9.0"; "none" on the cpu */
} gpuheap_device_strings;

/* Describes the current device. */
gpuheap_status gpuheap_device_info(gpuheap_device_strings *info);

/* The number of devices, which is at least 1. */
gpuheap_status gpuheap_get_device_count(int *count);

/* The id of this thread's current device. Until the thread calls gpuheap_set_device(), that is the
 * device of its current CUDA context, as cudaSetDevice() left it, or 0 if it has none. In that last
 * case the first use of device 0 makes it current for CUDA. */
gpuheap_status gpuheap_get_device(int *id);

/* Makes a device current for this thread, in gpuheap and in CUDA. */
gpuheap_status gpuheap_set_device(int id);

/* Whether a device takes f64 arrays, and f16 arrays, which need compute capability 5.3. */
gpuheap_status gpuheap_is_dbl_supported(bool *supported, int device);
gpuheap_status gpuheap_is_half_supported(bool *supported, int device);

/* Waits for the work on a device's library stream. It evaluates nothing. */
gpuheap_status gpuheap_sync(int device);

/* The same type as cudaStream_t and CUstream. */
typedef struct CUstream_st *gpuheap_stream;

/* The library stream: the one stream on which gpuheap queues a device's work. Kernels that you
 * launch on it run in order with that work. It is a blocking stream, so the legacy default stream
 * is ordered with it too. Do not destroy it, and ask again after a device reset. Not on the cpu. */
gpuheap_status gpuheap_get_stream(gpuheap_stream *stream, int device);

/* A device's CUDA ordinal. Not on the cpu. */
gpuheap_status gpuheap_get_native_id(int *ordinal, int device);

/* gpuheap_set_device() for the device with this CUDA ordinal. Not on the cpu. */
gpuheap_status gpuheap_set_native_id(int ordinal);

/* ---- Memory ---------------------------------------------------------------------------------- */

/* Device and pinned memory comes from a pool, in blocks. A block is *held* while its owner (an
 * array, or whoever allocated it) uses it, and *locked* while you have pinned it in place. Only a
 * block that is neither is reused or collected. In a program that runs with gpuheap preloaded,
 * cudaMalloc() uses the same pool.
 *
 * Each allocator gives NULL for 0 bytes, and each free does nothing for NULL. */

/* Allocates on the current device, for work on the library stream. When the device is full, it
 * collects the idle blocks and tries once more. */
gpuheap_status gpuheap_alloc_device(void **ptr, size_t bytes);

/* Frees and unlocks a block of any device, or one that only its lock still keeps. If arrays are on
 * the block, it goes when the last of them does.
 *
 * Warning: unlike cudaFree(), this does not wait. The free is ordered on the library stream, so
 * work on any other stream must have finished with the block, or else use the next two calls. */
gpuheap_status gpuheap_free_device(void *ptr);

/* The same, ordered on a stream of yours; NULL is the legacy default stream. The block may be used
 * by work that `stream` runs after the allocation, and is reused, on whatever stream, only after
 * the work that `stream` was given before the free. The cpu back end ignores the stream. */
gpuheap_status gpuheap_alloc_device_async(void **ptr, size_t bytes, gpuheap_stream stream);
gpuheap_status gpuheap_free_device_async(void *ptr, gpuheap_stream stream);

/* Page-locked host memory. A freed block is reused only after pending device work has finished. */
gpuheap_status gpuheap_alloc_pinned(void **ptr, size_t bytes);
gpuheap_status gpuheap_free_pinned(void *ptr);

/* Ordinary host memory. The free also takes the strings that gpuheap gives you. */
gpuheap_status gpuheap_alloc_host(void **ptr, size_t bytes);
gpuheap_status gpuheap_free_host(void *ptr);

/* Waits for the library stream, and returns the current device's idle blocks to the driver. */
gpuheap_status gpuheap_device_gc(void);

/* The current device's blocks: `alloc` counts those in use and those cached, and `lock` those in
 * use, which is held or locked. Sizes are as reserved, so with the pool's rounding. */
gpuheap_status gpuheap_device_mem_info(size_t *alloc_bytes, size_t *alloc_buffers,
                                       size_t *lock_bytes, size_t *lock_buffers);

/* Counts since the process began, of one device's blocks. They need no trace. */
typedef struct gpuheap_mem_stats {
    size_t peak_used_bytes;     /* the most that `lock_bytes` above has been */
    size_t peak_reserved_bytes; /* the same for `alloc_bytes` */
    uint64_t hits;              /* allocations that the cache served */
    uint64_t misses;            /* those that took memory from the driver */
} gpuheap_mem_stats;

gpuheap_status gpuheap_device_mem_stats(gpuheap_mem_stats *stats, int device);

/* Prints a title (NULL gives "Memory Info"), then each of a device's blocks: its pointer, its size,
 * and whether it is held and locked. */
gpuheap_status gpuheap_print_mem_info(const char *title, int device);

/* Set and clear the lock of the block that starts at `ptr`, on any device. The lock is a flag, so
 * one unlock undoes any number of locks. A locked block that its owner has freed or released keeps
 * its contents until it is unlocked, or given to gpuheap_free_device(). */
gpuheap_status gpuheap_lock_pointer(void *ptr);
gpuheap_status gpuheap_unlock_pointer(void *ptr);

/* Has the present lock of the block that holds `ptr` end when you free the block, as by cudaFree().
 * It does nothing for NULL, or for memory that is not locked, not the pool's, or an array's own. */
gpuheap_status gpuheap_unlock_on_free(void *ptr);

/* ---- Settings and recording ------------------------------------------------------------------ */

/* Does what an environment variable does, as in ("GPUHEAP_CACHE_LIMIT", "2G"). It does not
 * initialise the library.
 *
 *   at once                GPUHEAP_POOL, GPUHEAP_FREE, GPUHEAP_CACHE_LIMIT, GPUHEAP_FILL
 *   for the next trace     GPUHEAP_OUTPUT, GPUHEAP_CUPTI, GPUHEAP_MAX_TRACE_SIZE, GPUHEAP_SPOOL_DIR
 *   before initialisation  GPUHEAP_BACKEND, GPUHEAP_RECORD; an error afterwards
 *   before any CUDA call   GPUHEAP_MEMORY_LIMIT, with an error afterwards; GPUHEAP_SPILL,
 *                          GPUHEAP_TRACK_USE
 *   before any NVTX call   GPUHEAP_NVTX, which this can only turn off */
gpuheap_status gpuheap_set_option(const char *variable, const char *value);

/* Starts a trace, named by GPUHEAP_OUTPUT. It does nothing while one is being recorded. The pool's
 * blocks that exist already appear as allocated, and locked, by this call. */
gpuheap_status gpuheap_record_start(void);

/* Waits until every event so far is in the trace. It does nothing when there is no trace. */
gpuheap_status gpuheap_record_flush(void);

/* Completes the trace, if there is one. A later start begins another file. */
gpuheap_status gpuheap_record_stop(void);

/* ---- Allocators for frameworks --------------------------------------------------------------- */

/* These have the signatures of PyTorch's CUDAPluggableAllocator and CuPy's CFunctionAllocator, and
 * always use CUDA. A free does not wait: the block is reused only after all work that was queued in
 * its context, on any stream. A failed allocation gives NULL and a line on stderr. They are not for
 * use during graph capture. */

/* The block is ready for `stream`, a cudaStream_t, and for streams that wait for that one. */
void *gpuheap_torch_alloc(size_t bytes, int device, void *stream);
void gpuheap_torch_free(void *ptr, size_t bytes, int device, void *stream);

/* The block is ready for any stream. `param` is not used. */
void *gpuheap_cupy_alloc(void *param, size_t bytes, int device);
void gpuheap_cupy_free(void *param, void *ptr, int device);

/* ---- Types and layouts ----------------------------------------------------------------------- */

/* In the order of promotion. An operation on two types gives the later one, except that C32 with
 * F64 gives C64. */
typedef enum gpuheap_type {
    GPUHEAP_TYPE_BOOL = 1, /* one byte; any value but 0 reads as true */
    GPUHEAP_TYPE_S8 = 2,
    GPUHEAP_TYPE_U8 = 3,
    GPUHEAP_TYPE_S16 = 4,
    GPUHEAP_TYPE_U16 = 5,
    GPUHEAP_TYPE_S32 = 6,
    GPUHEAP_TYPE_U32 = 7,
    GPUHEAP_TYPE_S64 = 8,
    GPUHEAP_TYPE_U64 = 9,
    GPUHEAP_TYPE_F16 = 10, /* IEEE 754 binary16 */
    GPUHEAP_TYPE_F32 = 11,
    GPUHEAP_TYPE_F64 = 12,
    GPUHEAP_TYPE_C32 = 13, /* two F32, real then imaginary: 8 bytes */
    GPUHEAP_TYPE_C64 = 14  /* two F64: 16 bytes */
} gpuheap_type;

/* The size of one element. */
gpuheap_status gpuheap_type_size(size_t *bytes, gpuheap_type type);

/* Where elements lie in a buffer: element (i, j, ...) is at byte
 * offset + i * strides[0] + j * strides[1] + ... The last three members default when 0. No call
 * keeps a layout, or what it points to.
 *
 * The offset and the strides must be multiples of the element size. Strides may be 0 or negative,
 * but every element must lie inside the buffer. */
typedef struct gpuheap_layout {
    gpuheap_type type;
    int rank;               /* any number of axes; 0 is a scalar */
    const int64_t *shape;   /* an extent for each axis; may be NULL for a scalar */
    const int64_t *strides; /* in bytes, for each axis; NULL for compact and row-major */
    int64_t offset;         /* in bytes, from the start of the buffer */
    size_t nbytes;          /* the size of the buffer; 0 for the smallest that will do */
} gpuheap_layout;

typedef struct gpuheap_layout_sizes {
    size_t elements;
    /* The layout's own `nbytes`. By default, the bytes from the offset to the end of the highest
     * element: the element size plus stride * (extent - 1) for each positive stride. */
    size_t nbytes;
    /* What an array with this layout needs: the layout's own `nbytes`, or by default the offset
     * plus the default above. Both defaults are 0 when there are no elements. */
    size_t buffer_bytes;
    bool default_strides;
    bool default_nbytes;
} gpuheap_layout_sizes;

/* Checks a layout, and gives its sizes. */
gpuheap_status gpuheap_layout_measure(gpuheap_layout_sizes *sizes, const gpuheap_layout *layout);

/* Checks a layout, and writes the `rank` strides that are the default for its type and shape. */
gpuheap_status gpuheap_layout_default_strides(int64_t *strides, const gpuheap_layout *layout);

/* ---- Arrays ---------------------------------------------------------------------------------- */

/* A handle to a layout on a buffer, or to an expression that is not evaluated yet. Release every
 * handle that you are given. Using a released handle is an error, not undefined behaviour.
 *
 * An array belongs to the device that was current when it was made, which must be current whenever
 * the array is used. Only the retain, the release and the two queries work from any device. */
typedef struct gpuheap_array gpuheap_array;

/* A source of memory, which is checked as `base_data` is. `alloc` returns NULL when it fails.
 * `free` may be NULL; it is called once the library stream has finished with the memory, from the
 * thread that lets go of it last. Both get `user`, and may call gpuheap. The struct is copied. */
typedef struct gpuheap_allocator {
    void *(*alloc)(size_t bytes, void *user);
    void (*free)(void *ptr, void *user);
    void *user;
} gpuheap_allocator;

/* Where an array's buffer comes from: the first member that is not NULL, or else the pool. A buffer
 * lives as long as any array or expression on it. */
typedef struct gpuheap_storage {
    /* Share this array's buffer, evaluating the array first. The new layout's offset counts from
     * the start of the buffer, not from the offset of `base`. */
    gpuheap_array *base;
    /* Use this device memory, which stays yours: gpuheap never frees it unasked. Keep it until the
     * arrays and expressions on it are gone and the library stream has finished with it. A block of
     * the pool may be given to gpuheap_free_device() at once, and then goes with the last array.
     * Without `nbytes`, the buffer ends with the allocation, as far as gpuheap can find that out.
     *
     * On `cuda` it must be the current device's memory, managed or pinned memory, or on a device
     * with pageable access any of the host's. Anything else is refused. */
    void *base_data;
    /* Ask this for the layout's `buffer_bytes`, unless that is 0. */
    const gpuheap_allocator *allocator;
} gpuheap_storage;

/* Makes an array without setting its elements. `storage` may be NULL. */
gpuheap_status gpuheap_array_create(gpuheap_array **array, const gpuheap_layout *layout,
                                    const gpuheap_storage *storage);

/* Makes an array in the pool from a host buffer that has the same layout. It has finished with
 * `data` when it returns. `data` may be NULL when there are no elements. */
gpuheap_status gpuheap_array_from_host(gpuheap_array **array, const gpuheap_layout *layout,
                                       const void *data);

/* An expression whose every element is `value`, cast to `type`. */
gpuheap_status gpuheap_array_constant(gpuheap_array **array, gpuheap_type type, int rank,
                                      const int64_t *shape, double value);

/* The same from one element of `type` in host memory, for values that a double cannot hold. */
gpuheap_status gpuheap_array_constant_exact(gpuheap_array **array, gpuheap_type type, int rank,
                                            const int64_t *shape, const void *element);

/* Uniform random numbers, evaluated at once: in [0, 1) for floats and for both parts of a complex
 * number, and over the whole range for the other types. The nth element depends only on the seed,
 * the type and n, on either back end. They are not fit for cryptography. */
gpuheap_status gpuheap_array_random(gpuheap_array **array, gpuheap_type type, int rank,
                                    const int64_t *shape, uint64_t seed);

/* Evaluates an array, and copies it to a compact buffer of its own. */
gpuheap_status gpuheap_array_copy(gpuheap_array **copy, gpuheap_array *array);

/* Another handle to the same buffer or expression. */
gpuheap_status gpuheap_array_retain(gpuheap_array **handle, gpuheap_array *array);

/* Gives up a handle; NULL does nothing. A buffer of the pool is freed in order on the library
 * stream, without waiting, and keeps its lock. */
gpuheap_status gpuheap_array_release(gpuheap_array *array);

/* An array's layout, with every member set and the size of its buffer as `nbytes`. An expression
 * has the compact layout that it will get. `shape` and `strides` belong to the handle, and
 * gpuheap_get_device_ptr() may change the strides. */
gpuheap_status gpuheap_array_get_layout(gpuheap_layout *layout, gpuheap_array *array);

/* The id of an array's device. */
gpuheap_status gpuheap_array_get_device(int *id, gpuheap_array *array);

/* Evaluates an array, and gives the start of its buffer as it is: not moved, and not locked. What
 * you write there is seen by every array and pending expression on the buffer. */
gpuheap_status gpuheap_array_get_base_data(void **base_data, gpuheap_array *array);

/* Evaluates an array, waits, and writes its elements compactly in row-major order. `bytes` is the
 * room at `data`, and must be enough. `data` may be NULL when there are no elements. */
gpuheap_status gpuheap_array_to_host(void *data, size_t bytes, gpuheap_array *array);

/* Evaluates an array, and gives its elements as text to be freed with gpuheap_free_host(): a line
 * for each run along the last axis, and an empty line between matrices. `precision` is the number
 * of decimals, from 0 to 100. */
gpuheap_status gpuheap_array_str(char **text, gpuheap_array *array, int precision);

/* Prints a title unless it is NULL, then the type and shape, then that text. */
gpuheap_status gpuheap_array_print(const char *title, gpuheap_array *array, int precision);

/* Evaluate an array, then set, clear or read the lock of the block under it; see
 * gpuheap_lock_pointer(). A view shares its base's lock. An array without a buffer is never locked.
 * Memory from outside the pool has a lock too, which holds back an allocator's `free`. */
gpuheap_status gpuheap_lock_array(gpuheap_array *array);
gpuheap_status gpuheap_unlock_array(gpuheap_array *array);
gpuheap_status gpuheap_is_locked_array(bool *locked, gpuheap_array *array);

/* ArrayFire's old names for the first two. */
GPUHEAP_DEPRECATED("use gpuheap_lock_array")
gpuheap_status gpuheap_lock_device_ptr(gpuheap_array *array);
GPUHEAP_DEPRECATED("use gpuheap_unlock_array")
gpuheap_status gpuheap_unlock_device_ptr(gpuheap_array *array);

/* Evaluates an array, locks its block, and gives the address of its elements, compact and
 * row-major, for work on the library stream; NULL if there are none. Unlock it when you are done.
 *
 * Writing there changes this handle's array alone. So if the array is not compact, has an offset,
 * or shares its memory with another handle or a pending expression, also through `base_data`, it
 * first moves to a copy of its own, which the trace shows. The block that it leaves keeps any lock
 * that it had. The memory stays the array's: cudaFree() must not be given it. */
gpuheap_status gpuheap_get_device_ptr(void **ptr, gpuheap_array *array);

/* ---- Expressions ----------------------------------------------------------------------------- */

/* Elementwise operations. Two operands are first promoted to one type, which is also the result's
 * unless a group says otherwise. Only the operations marked (c) take complex numbers.
 *
 * Integers wrap. F16 is computed in F32 and rounded after each operation, and bool as 0 or 1 and
 * then compared with 0. A multiplication and an addition are never contracted into one. */
typedef enum gpuheap_op {
    /* Of one operand. */
    GPUHEAP_OP_NEG = 1,   /* (c) */
    GPUHEAP_OP_ABS = 2,   /* (c) giving the real type */
    GPUHEAP_OP_SIGN = 3,  /* -1, 0, 1 or NaN */
    GPUHEAP_OP_ROUND = 4, /* halves away from zero */
    GPUHEAP_OP_TRUNC = 5,
    GPUHEAP_OP_FLOOR = 6,
    GPUHEAP_OP_CEIL = 7,
    GPUHEAP_OP_BIT_NOT = 8, /* integers and bool, for which it is NOT */
    GPUHEAP_OP_CONJ = 9,    /* (c) */
    GPUHEAP_OP_REAL = 10,   /* (c) giving the real type */
    GPUHEAP_OP_IMAG = 11,   /* (c) giving the real type */

    /* Of one operand, giving bool. */
    GPUHEAP_OP_NOT = 12,    /* (c) */
    GPUHEAP_OP_IS_NAN = 13, /* (c) */
    GPUHEAP_OP_IS_INF = 14, /* (c) */

    /* Of one operand, as in C. Integers and bool become F32. */
    GPUHEAP_OP_ARG = 15,   /* (c) giving the real type */
    GPUHEAP_OP_SQRT = 16,  /* (c) */
    GPUHEAP_OP_RSQRT = 17, /* 1 / sqrt(a) */
    GPUHEAP_OP_CBRT = 18,
    GPUHEAP_OP_EXP = 19, /* (c) */
    GPUHEAP_OP_EXP2 = 20,
    GPUHEAP_OP_EXPM1 = 21,
    GPUHEAP_OP_LOG = 22, /* (c) */
    GPUHEAP_OP_LOG2 = 23,
    GPUHEAP_OP_LOG10 = 24,
    GPUHEAP_OP_LOG1P = 25,
    GPUHEAP_OP_SIN = 26, /* (c) */
    GPUHEAP_OP_COS = 27, /* (c) */
    GPUHEAP_OP_TAN = 28, /* (c) */
    GPUHEAP_OP_ASIN = 29,
    GPUHEAP_OP_ACOS = 30,
    GPUHEAP_OP_ATAN = 31,
    GPUHEAP_OP_SINH = 32, /* (c) */
    GPUHEAP_OP_COSH = 33, /* (c) */
    GPUHEAP_OP_TANH = 34, /* (c) */
    GPUHEAP_OP_ASINH = 35,
    GPUHEAP_OP_ACOSH = 36,
    GPUHEAP_OP_ATANH = 37,
    GPUHEAP_OP_ERF = 38,
    GPUHEAP_OP_ERFC = 39,
    GPUHEAP_OP_TGAMMA = 40,
    GPUHEAP_OP_LGAMMA = 41,
    GPUHEAP_OP_SIGMOID = 42, /* 1 / (1 + exp(-a)) */

    /* Of two operands. An integer DIV, MOD or REM by zero gives 0. */
    GPUHEAP_OP_ADD = 64, /* (c) */
    GPUHEAP_OP_SUB = 65, /* (c) */
    GPUHEAP_OP_MUL = 66, /* (c) */
    GPUHEAP_OP_DIV = 67, /* (c); integers round towards zero */
    GPUHEAP_OP_MOD = 68, /* C's % and fmod() */
    GPUHEAP_OP_REM = 69, /* C's % and remainder() */
    GPUHEAP_OP_POW = 70, /* (c); an integer to a negative power rounds towards zero */
    GPUHEAP_OP_MIN = 71, /* NaN only if both are, as with fmin() */
    GPUHEAP_OP_MAX = 72,

    /* Of two integers or bools. A shift by a negative count, or by the width or more, shifts every
     * bit out. A signed right shift keeps the sign. */
    GPUHEAP_OP_BIT_AND = 73,
    GPUHEAP_OP_BIT_OR = 74,
    GPUHEAP_OP_BIT_XOR = 75,
    GPUHEAP_OP_SHIFT_LEFT = 76,
    GPUHEAP_OP_SHIFT_RIGHT = 77,

    /* Of two operands, giving bool. */
    GPUHEAP_OP_EQ = 78, /* (c) */
    GPUHEAP_OP_NE = 79, /* (c) */
    GPUHEAP_OP_LT = 80,
    GPUHEAP_OP_LE = 81,
    GPUHEAP_OP_GT = 82,
    GPUHEAP_OP_GE = 83,
    GPUHEAP_OP_AND = 84, /* (c); each operand is cast to bool instead of being promoted */
    GPUHEAP_OP_OR = 85,  /* (c); likewise */

    /* Of two operands. Integers and bool become F32. */
    GPUHEAP_OP_ATAN2 = 86,
    GPUHEAP_OP_HYPOT = 87,
    GPUHEAP_OP_COMPLEX = 88 /* a + b * i: C64 from F64, and otherwise C32 */
} gpuheap_op;

/* These three only build an expression, which keeps its operands alive, so you may release them at
 * once. No device memory is allocated until the expression is evaluated.
 *
 * The shapes of two operands are aligned at their last axes. Along each axis they must be equal, or
 * one must be 1 or missing, and is then repeated. */
gpuheap_status gpuheap_unary(gpuheap_array **result, gpuheap_op op, gpuheap_array *a);
gpuheap_status gpuheap_binary(gpuheap_array **result, gpuheap_op op, gpuheap_array *a,
                              gpuheap_array *b);

/* Integers wrap into a narrower type. A float becomes the nearest integer towards zero that the
 * type has, and NaN becomes 0. A complex number gives its real part, or as a bool whether either
 * part is not 0. */
gpuheap_status gpuheap_cast(gpuheap_array **result, gpuheap_array *a, gpuheap_type type);

/* Computes one or more arrays of the same shape in one kernel on the library stream, without
 * waiting. What they have in common is computed once, and those already evaluated are left alone.
 * Expressions too large for one kernel are split; a failure may then leave some parts evaluated. */
gpuheap_status gpuheap_eval(gpuheap_array *const *arrays, size_t count);

/* While it builds an expression, gpuheap evaluates it unasked if it passes 100 levels, would not
 * fit one kernel, or keeps too much memory alive. The flag turns that off for this thread. */
gpuheap_status gpuheap_set_manual_eval_flag(bool manual);
gpuheap_status gpuheap_get_manual_eval_flag(bool *manual);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
