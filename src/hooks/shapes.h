/* Turns the many ways in which the driver's calls name memory into the ranges of work.h. Each fills
 * in a call that work_describe() has begun. A NULL that the driver will refuse describes nothing.
 */
#ifndef GPUHEAP_HOOKS_SHAPES_H
#define GPUHEAP_HOOKS_SHAPES_H

#include "hooks/work.h"

void shape_copy(struct work_call *call, enum work_space to_space, uint64_t to,
                enum work_space from_space, uint64_t from, size_t bytes);
void shape_copy_2d(struct work_call *call, const CUDA_MEMCPY2D *copy);
void shape_copy_3d(struct work_call *call, const CUDA_MEMCPY3D *copy);
void shape_copy_peer(struct work_call *call, const CUDA_MEMCPY3D_PEER *copy);
void shape_copies(struct work_call *call, const CUdeviceptr *to, const CUdeviceptr *from,
                  const size_t *sizes, size_t count);

/* Lists of CUDA_MEMCPY3D_BATCH_OP and of CUmemDecompressParams, which CUDA 12.0 lacks. */
void shape_copies_3d(struct work_call *call, const void *copies, size_t count);
void shape_decompressions(struct work_call *call, const void *jobs, size_t count);

/* `width` is in bytes. */
void shape_fill(struct work_call *call, CUdeviceptr to, size_t pitch, size_t width, size_t height);

void shape_wait(struct work_call *call, CUdeviceptr address, size_t bytes);
void shape_store(struct work_call *call, CUdeviceptr address, size_t bytes, uint64_t value);
void shape_values(struct work_call *call, const CUstreamBatchMemOpParams *steps, size_t count);

void shape_migration(struct work_call *call, CUdeviceptr address, size_t bytes);
void shape_migrations(struct work_call *call, const CUdeviceptr *addresses, const size_t *sizes,
                      size_t count);

void shape_launch(struct work_call *call, CUfunction function, void **values, void **extra);
void shape_launches(struct work_call *call, const CUDA_LAUNCH_PARAMS *launches, size_t count);

#endif
