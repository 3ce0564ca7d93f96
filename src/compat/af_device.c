/* ArrayFire's device module and CUDA interop. */
#include <stdio.h>
#include <string.h>

#include "compat/compat.h"

#define AF_BACKEND_CPU 1
#define AF_BACKEND_CUDA 2

/* Defines an ArrayFire call that is one of gpuheap's under another name. */
#define FORWARD(name, parameters, call) \
    AF_API af_err name parameters       \
    {                                   \
        return compat_result(call);     \
    }

/* ArrayFire frees wrapped memory with its array unless that is locked, so its users lock arrays on
 * memory that they will free themselves. Such a lock must not keep the block past that free. */
static gpuheap_status after_lock(gpuheap_status locked, af_array array)
{
    void *memory;
    gpuheap_status status = locked ? locked : gpuheap_array_get_base_data(&memory, array);

    return status ? status : gpuheap_unlock_on_free(memory);
}

/* clang-format off */
FORWARD(af_init, (void), gpuheap_init())
FORWARD(af_info, (void), gpuheap_info(false))
FORWARD(af_info_string, (char **text, bool verbose), gpuheap_info_str(text, verbose))
FORWARD(af_get_device_count, (int *count), gpuheap_get_device_count(count))
FORWARD(af_get_device, (int *id), gpuheap_get_device(id))
FORWARD(af_set_device, (int id), gpuheap_set_device(id))
FORWARD(af_get_dbl_support, (bool *yes, int id), gpuheap_is_dbl_supported(yes, id))
FORWARD(af_get_half_support, (bool *yes, int id), gpuheap_is_half_supported(yes, id))
FORWARD(af_sync, (int id), gpuheap_sync(id))
FORWARD(afcu_get_stream, (gpuheap_stream *stream, int id), gpuheap_get_stream(stream, id))
FORWARD(afcu_get_native_id, (int *ordinal, int id), gpuheap_get_native_id(ordinal, id))
FORWARD(afcu_set_native_id, (int ordinal), gpuheap_set_native_id(ordinal))

FORWARD(af_alloc_device, (void **ptr, dim_t bytes), gpuheap_alloc_device(ptr, (size_t)bytes))
FORWARD(af_alloc_pinned, (void **ptr, dim_t bytes), gpuheap_alloc_pinned(ptr, (size_t)bytes))
FORWARD(af_alloc_host, (void **ptr, dim_t bytes), gpuheap_alloc_host(ptr, (size_t)bytes))
FORWARD(af_free_device, (void *ptr), gpuheap_free_device(ptr))
FORWARD(af_free_pinned, (void *ptr), gpuheap_free_pinned(ptr))
FORWARD(af_free_host, (void *ptr), gpuheap_free_host(ptr))
FORWARD(af_device_gc, (void), gpuheap_device_gc())
FORWARD(af_print_mem_info, (const char *title, int id), gpuheap_print_mem_info(title, id))

FORWARD(af_lock_array, (af_array array), after_lock(gpuheap_lock_array(array), array))
FORWARD(af_unlock_array, (af_array array), gpuheap_unlock_array(array))
FORWARD(af_lock_device_ptr, (af_array array), after_lock(gpuheap_lock_array(array), array))
FORWARD(af_unlock_device_ptr, (af_array array), gpuheap_unlock_array(array))
FORWARD(af_is_locked_array, (bool *locked, af_array array), gpuheap_is_locked_array(locked, array))
FORWARD(af_get_device_ptr, (void **ptr, af_array array),
        after_lock(gpuheap_get_device_ptr(ptr, array), array))
FORWARD(af_get_raw_ptr, (void **ptr, af_array array), gpuheap_array_get_base_data(ptr, array))
FORWARD(af_get_device_id, (int *id, af_array array), gpuheap_array_get_device(id, array))
FORWARD(af_retain_array, (af_array *out, af_array array), gpuheap_array_retain(out, array))
FORWARD(af_release_array, (af_array array), gpuheap_array_release(array))
FORWARD(af_copy_array, (af_array *out, af_array array), gpuheap_array_copy(out, array))

FORWARD(af_eval, (af_array array), gpuheap_eval(&array, 1))
FORWARD(af_eval_multiple, (int count, af_array *arrays),
        gpuheap_eval(arrays, count > 0 ? (size_t)count : 0))
FORWARD(af_set_manual_eval_flag, (bool manual), gpuheap_set_manual_eval_flag(manual))
FORWARD(af_get_manual_eval_flag, (bool *manual), gpuheap_get_manual_eval_flag(manual))
/* clang-format on */

/* Any of the results may be NULL. */
AF_API af_err af_device_mem_info(size_t *alloc_bytes, size_t *alloc_buffers, size_t *lock_bytes,
                                 size_t *lock_buffers)
{
    size_t unwanted;

    return compat_result(gpuheap_device_mem_info(
        alloc_bytes ? alloc_bytes : &unwanted, alloc_buffers ? alloc_buffers : &unwanted,
        lock_bytes ? lock_bytes : &unwanted, lock_buffers ? lock_buffers : &unwanted));
}

/* ArrayFire's callers give room for 64, 10, 64 and 10 characters. */
AF_API af_err af_device_info(char *name, char *platform, char *toolkit, char *compute)
{
    gpuheap_device_strings info;

    AF_REQUIRE(name);
    AF_REQUIRE(platform);
    AF_REQUIRE(toolkit);
    AF_REQUIRE(compute);
    AF_CALL(gpuheap_device_info(&info));
    snprintf(name, 64, "%.63s", info.name);
    snprintf(platform, 10, "%s", strcmp(info.backend, "cuda") == 0 ? "CUDA" : "CPU");
    snprintf(toolkit, 64, "%s", info.toolkit);
    snprintf(compute, 10, "%.9s", info.compute);
    return AF_SUCCESS;
}

/* The version of ArrayFire's interface that this library follows. */
AF_API af_err af_get_version(int *major, int *minor, int *patch)
{
    AF_REQUIRE(major);
    AF_REQUIRE(minor);
    AF_REQUIRE(patch);
    *major = 3;
    *minor = 8;
    *patch = 0;
    return AF_SUCCESS;
}

AF_API af_err af_get_active_backend(int *backend)
{
    gpuheap_device_strings info;

    AF_REQUIRE(backend);
    AF_CALL(gpuheap_device_info(&info));
    *backend = strcmp(info.backend, "cuda") == 0 ? AF_BACKEND_CUDA : AF_BACKEND_CPU;
    return AF_SUCCESS;
}

AF_API af_err af_get_available_backends(int *backends)
{
    return af_get_active_backend(backends);
}

AF_API af_err af_get_backend_id(int *backend, af_array array)
{
    gpuheap_layout layout;

    AF_TRY(compat_layout(&layout, array));
    return af_get_active_backend(backend);
}

/* The two modes only concern matrix products, of which there are none here. */
AF_API af_err afcu_cublasSetMathMode(int mode)
{
    if (mode != 0 && mode != 1)
        return AF_FAIL(AF_ERR_ARG, "%d is not a cuBLAS math mode", mode);
    return AF_SUCCESS;
}
