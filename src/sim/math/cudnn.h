/* What the files of the stand-in cuDNN share. */
#ifndef GPUHEAP_SIM_MATH_CUDNN_H
#define GPUHEAP_SIM_MATH_CUDNN_H

#include "sim/math/math.h"

enum status {
    SUCCESS = 0,
    NOT_INITIALIZED = 1001,
    BAD_PARAM = 2000,
    NOT_SUPPORTED = 3000,
    ALLOC_FAILED = 4004,
    EXECUTION_FAILED = 5000
};

#endif
