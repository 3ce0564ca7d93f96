// PyTorch's caching allocator, without Python. PYTORCH_CUDA_ALLOC_CONF configures it.
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/PeerToPeerAccess.h>
#include <torch/headeronly/version.h>

#include "tests/bench/peer.h"

static void *allocate(size_t bytes, cudaStream_t stream)
{
    return c10::cuda::CUDACachingAllocator::raw_alloc_with_stream(bytes, stream);
}

static void release(void *block, size_t, cudaStream_t)
{
    c10::cuda::CUDACachingAllocator::raw_delete(block);
}

const peer *peer_open()
{
    static const peer calls = {TORCH_VERSION, allocate, release};

    c10::cuda::CUDACachingAllocator::init(1);
    c10::cuda::detail::init_p2p_access_cache(1); // expandable segments ask it
    return &calls;
}
