/* Device code: images, the kernels in them, and launches. */
#ifndef GPUHEAP_SIM_DRIVER_CODE_H
#define GPUHEAP_SIM_DRIVER_CODE_H

#include "sim/driver/objects.h"

#define MAX_THREADS 1024
#define MAX_SHARED_BYTES (163 << 10)

struct parameter {
    size_t offset, size;
};

/* Never freed: graphs and activity records point at kernels whose module has gone. */
struct kernel {
    const struct sim_kernel *code; /* NULL when it cannot be run */
    bool laid_out;                 /* the parameters are known */
    size_t count;
    struct parameter *parameters;
    struct kernel *next; /* whose name has the same hash */
    char name[];
};

/* What was loaded, apart from any context. */
struct image {
    int references;
    int architecture;
    void *object;       /* from dlopen(), and never closed: a graph may outlive its module */
    const void *binary; /* a cubin or a fat binary, until cuobjdump has read it */
    void *copy;         /* of that, unless it is part of the program */
    bool listed;        /* a name that is not in `kernels` names no kernel */
    bool owns_variables;
    struct sim_variable *variables;
    struct map kernels; /* by the hash of their names */
};

struct CUfunc_st {
    CUmodule module;
    struct kernel *kernel;
    int dynamic_shared_bytes;
};

struct CUmod_st {
    CUcontext context;
    struct image *image;
    CUlibrary library;
    struct map functions; /* by kernel */
    struct map globals;   /* allocations, by variable */
};

struct CUlib_st {
    struct image *image;
    struct map modules; /* by the id of their context */
    struct map kernels; /* handles, by kernel */
};

struct CUkern_st {
    CUlibrary library;
    struct kernel *kernel;
};

/* image.c. The first two may let go of the driver's lock. */
CUresult image_load(struct image **image, const void *bytes);
CUresult image_find_kernel(struct image *image, const char *name, struct kernel **kernel);
void image_release(struct image *image);

/* The kernel of that name, which is added if it is new. */
struct kernel *image_kernel(struct image *image, const char *name, size_t length);
void kernel_set_parameter(struct kernel *kernel, size_t index, struct parameter parameter);
void kernel_add_parameter(struct kernel *kernel, size_t size, size_t alignment);
size_t kernel_bytes(const struct kernel *kernel);

/* ptx.c */
void ptx_read_kernels(struct image *image, const char *text);
void ptx_read_variables(struct image *image, const char *text);

/* cuobjdump.c: learns the parameters of a binary's kernels, once, and lets go of the lock for that.
 * False when the tool is missing. */
bool cuobjdump_read(struct image *image);
size_t binary_bytes(const void *binary);
int binary_architecture(const void *binary);

/* module.c */
CUresult module_new(CUmodule *module, struct image *image, CUcontext context);
void module_unload(CUmodule module);
CUfunction module_function(CUmodule module, struct kernel *kernel);
CUresult module_global(CUmodule module, const char *name, CUdeviceptr *address, size_t *bytes);
CUresult kernel_attribute(int *value, CUfunction_attribute attribute, const struct image *image);
CUresult kernel_parameter(struct image *image, const struct kernel *kernel, size_t index,
                          size_t *offset, size_t *size);

/* The whole of a file and a NUL, for the caller to free; NULL when it cannot be read. */
char *read_whole(int file);
char *read_path(const char *path);

/* library.c: turns a handle, which may be a CUkernel, into a function of the context. */
CUresult function_find(CUfunction *function, CUcontext context);

#endif
