/* Tells a tool such as compute-sanitizer, through NVTX, which of the pool's bytes are in use. */
#ifndef GPUHEAP_RUNTIME_HEAP_NVTX_H
#define GPUHEAP_RUNTIME_HEAP_NVTX_H

#include "pool/backend.h"

/* NULL unless a tool that takes NVTX's extensions is attached. It may load that tool. */
const struct pool_annotator *heap_nvtx_annotator(void);

#endif
