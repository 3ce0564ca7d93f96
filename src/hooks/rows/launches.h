/* Hooks of kernel launches. table.h explains a row. */
#ifndef GPUHEAP_HOOKS_ROWS_LAUNCHES_H
#define GPUHEAP_HOOKS_ROWS_LAUNCHES_H

/* clang-format off */
#define LAUNCH_PARAMETERS                                                                          \
    CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,      \
    unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **values
#define LAUNCH_ARGUMENTS                                                                           \
    function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, values

#define LAUNCH_HOOKS                                                                               \
    STREAM_HOOK(LaunchKernel, , _ptsz, 4000, 0, (LAUNCH_PARAMETERS, void **extra),                 \
         (LAUNCH_ARGUMENTS, extra), WATCH, )                                                       \
    STREAM_HOOK(LaunchKernelEx, , _ptsz, 11060, 0,                                                 \
         (const void *settings, CUfunction function, void **values, void **extra),                 \
         (settings, function, values, extra), WATCH, )                                             \
    STREAM_HOOK(LaunchCooperativeKernel, , _ptsz, 9000, 0, (LAUNCH_PARAMETERS),                    \
         (LAUNCH_ARGUMENTS), WATCH, )
/* clang-format on */

#endif
