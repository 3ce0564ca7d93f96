#include "base/frameworks.h"

#include <stddef.h>

const struct framework framework_table[] = {
    {"PyTorch", "PYTORCH_NO_CUDA_MEMORY_CACHING", "1", .module = "*/libc10_cuda*.so",
     .reports_pieces = true},
    {"JAX", "XLA_PYTHON_CLIENT_ALLOCATOR", "platform", .module = "*/xla_cuda_plugin.so"},
    {"TensorFlow", "TF_GPU_ALLOCATOR", "cuda_malloc", .module = "*/libtensorflow_framework.so*"},
    {"MXNet", "MXNET_GPU_MEM_POOL_TYPE", "Unpooled", .module = "*/libmxnet.so*"},
    /* It has no segments, but puts its frees off. */
    {"Numba", "NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT", "0"},
    {"CuPy", .remedy = "call gpuheap.watch_cupy() from Python",
     .function = "*cupy*SingleDeviceMemoryPool*"},
    {"RMM", .remedy = "use its cuda_memory_resource", .function = "*rmm::*pool_memory_resource*"},
    {NULL},
};
