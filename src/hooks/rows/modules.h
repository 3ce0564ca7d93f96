/* Hooks of the calls that load code, which takes device memory. table.h explains a row. */
#ifndef GPUHEAP_HOOKS_ROWS_MODULES_H
#define GPUHEAP_HOOKS_ROWS_MODULES_H

/* clang-format off */
#define LIBRARY_PARAMETERS                                                                         \
    CUlibrary *library, const void *code, void *jit_keys, void **jit_values, unsigned jit_count,   \
    void *keys, void **values, unsigned count
#define LIBRARY_ARGUMENTS library, code, jit_keys, jit_values, jit_count, keys, values, count

#define MODULE_HOOKS                                                                               \
    HOOK(ModuleLoad, , 2000, 0, (CUmodule *module, const char *path), (module, path),              \
         MEASURE, GROWS)                                                                           \
    HOOK(ModuleLoadData, , 2000, 0, (CUmodule *module, const void *code), (module, code),          \
         MEASURE, GROWS)                                                                           \
    HOOK(ModuleLoadDataEx, , 2010, 0,                                                              \
         (CUmodule *module, const void *code, unsigned count, void *keys, void **values),          \
         (module, code, count, keys, values), MEASURE, GROWS)                                      \
    HOOK(ModuleLoadFatBinary, , 2000, 0, (CUmodule *module, const void *code), (module, code),     \
         MEASURE, GROWS)                                                                           \
    HOOK(ModuleGetFunction, , 2000, 0, (CUfunction *function, CUmodule module, const char *name),  \
         (function, module, name), MEASURE, GROWS)                                                 \
    HOOK(LibraryLoadData, , 12000, 0, (LIBRARY_PARAMETERS), (LIBRARY_ARGUMENTS),                   \
         MEASURE, GROWS)                                                                           \
    HOOK(LibraryLoadFromFile, , 12000, 0, (LIBRARY_PARAMETERS), (LIBRARY_ARGUMENTS),               \
         MEASURE, GROWS)                                                                           \
    HOOK(LibraryGetModule, , 12000, 0, (CUmodule *module, CUlibrary library), (module, library),   \
         MEASURE, GROWS)                                                                           \
    HOOK(KernelGetFunction, , 12000, 0, (CUfunction *function, CUkernel kernel),                   \
         (function, kernel), MEASURE, GROWS)
/* clang-format on */

#endif
