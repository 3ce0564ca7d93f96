/* What --track-use asks the driver about a kernel's parameters. */
#include "tests/hardware/driver/probe.h"

static const char code[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                           ".visible .entry k(.param .u32 n, .param .u64 p) { ret; }\n";

static void parameters(void)
{
#if CUDA_VERSION >= 12040
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    size_t offset = 0, size = 0;
    int version;

    start();
    OK(cuDriverGetVersion(&version));
    skip_unless(version >= 12040, "needs CUDA 12.4");
    OK(cuLibraryLoadData(&library, code, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "k"));
    OK(cuKernelGetFunction(&function, kernel));

    OK(cuKernelGetParamInfo(kernel, 1, &offset, &size));
    EXPECT(offset == 8 && size == 8);
    EXPECT(cuKernelGetParamInfo(kernel, 2, &offset, &size) == CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuFuncGetParamInfo(function, 2, &offset, &size) == CUDA_ERROR_INVALID_VALUE);
    printf("asking past a kernel's last parameter\tinvalid value\n");

    /* A launch may be given either sort of handle, and gpuheap tries this query first. */
    CUresult result = cuFuncGetParamInfo((CUfunction)kernel, 1, &offset, &size);
    EXPECT(result || (offset == 8 && size == 8));
    printf("cuFuncGetParamInfo of a CUkernel\t%s\n", name_of(result));
#else
    skip_unless(false, "needs CUDA 12.4");
#endif
}

MAIN(CASE(parameters, ""))
