/* What programs load: an object from the stand-in NVRTC, what nvcc registered with the stand-in
 * runtime, PTX, a cubin or a fat binary. Only the first kind can be run. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"
#include "sim/driver/code.h"

#define DEFAULT_ARCHITECTURE 80
#define WRAPPER_MAGIC "\xb1\x43\x62\x46" /* of fatbinary_section.h */

static CUresult load_object(struct image *image, const void *bytes)
{
    const char *folder = getenv("TMPDIR");
    struct sim_object header;
    char path[PATH_MAX];

    memcpy(&header, bytes, sizeof(header));
    snprintf(path, sizeof(path), "%s/gpuheap-kernel-XXXXXX", folder && *folder ? folder : "/tmp");
    int file = mkstemp(path);
    if (file < 0) {
        message("simulator: cannot create %s: %m", path);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    if (write(file, (const char *)bytes + sizeof(header), header.bytes) == (ssize_t)header.bytes) {
        /* A library's constructor may be calling the driver under the loader's lock. */
        driver_unlock();
        image->object = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        driver_lock();
    }
    close(file);
    unlink(path);
    return image->object ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

static bool starts_with(const void *bytes, const char *magic)
{
    return !strncmp(bytes, magic, strlen(magic));
}

static const void *unwrapped(const void *bytes)
{
    if (starts_with(bytes, WRAPPER_MAGIC))
        memcpy(&bytes, (const char *)bytes + 8, sizeof(bytes));
    return bytes;
}

static void take_binary(struct image *image, const void *binary)
{
    if (!binary_bytes(binary))
        return;
    image->binary = binary;
    if (binary_architecture(binary))
        image->architecture = binary_architecture(binary);
}

static CUresult load(struct image *image, const void *bytes)
{
    size_t size = binary_bytes(bytes);

    if (starts_with(bytes, SIM_OBJECT_MAGIC))
        return load_object(image, bytes);
    if (starts_with(bytes, SIM_PROGRAM_MAGIC)) {
        const struct sim_program *program = bytes;
        image->variables = program->variables;
        take_binary(image, unwrapped(program->wrapper));
    } else if (size) {
        image->copy = memcpy(zeroed(size), bytes, size);
        take_binary(image, image->copy);
    } else if (strstr(bytes, ".version")) {
        ptx_read_kernels(image, bytes);
        ptx_read_variables(image, bytes);
        image->listed = image->kernels.count;
    } else {
        return CUDA_ERROR_INVALID_IMAGE;
    }
    return CUDA_SUCCESS;
}

CUresult image_load(struct image **image, const void *bytes)
{
    *image = zeroed(sizeof(**image));
    **image = (struct image){.references = 1, .architecture = DEFAULT_ARCHITECTURE};
    CUresult failure = load(*image, unwrapped(bytes));
    if (failure)
        image_release(*image);
    return failure;
}

void image_release(struct image *image)
{
    static struct map retired; /* keeps the kernels in sight of a leak checker */
    size_t cursor = 0;

    if (--image->references)
        return;
    while (image->owns_variables && image->variables) {
        struct sim_variable *variable = image->variables;
        image->variables = variable->next;
        free(variable);
    }
    for (struct kernel *kernel; (kernel = map_next(&image->kernels, &cursor));)
        table_put(&retired, (uintptr_t)kernel, kernel);
    map_clear(&image->kernels);
    free(image->copy);
    free(image);
}

static struct kernel *known_kernel(const struct image *image, const char *name, size_t length)
{
    struct kernel *kernel = map_get(&image->kernels, map_hash(name, length));

    while (kernel && (strncmp(kernel->name, name, length) != 0 || kernel->name[length]))
        kernel = kernel->next;
    return kernel;
}

struct kernel *image_kernel(struct image *image, const char *name, size_t length)
{
    struct kernel *kernel = known_kernel(image, name, length);

    if (kernel)
        return kernel;
    kernel = zeroed(sizeof(*kernel) + length + 1);
    memcpy(kernel->name, name, length);
    kernel->next = map_get(&image->kernels, map_hash(name, length));
    table_put(&image->kernels, map_hash(name, length), kernel);
    return kernel;
}

void kernel_set_parameter(struct kernel *kernel, size_t index, struct parameter parameter)
{
    if (index >= kernel->count) {
        kernel->parameters = grown(kernel->parameters, kernel->count, index + 1, sizeof(parameter));
        kernel->count = index + 1;
    }
    kernel->parameters[index] = parameter;
}

size_t kernel_bytes(const struct kernel *kernel)
{
    const struct parameter *last = kernel->count ? &kernel->parameters[kernel->count - 1] : NULL;

    return last ? last->offset + last->size : 0;
}

void kernel_add_parameter(struct kernel *kernel, size_t size, size_t alignment)
{
    kernel_set_parameter(kernel, kernel->count,
                         (struct parameter){round_up(kernel_bytes(kernel), alignment), size});
}

static const struct sim_kernel *find_code(void *object, const char *name)
{
    char symbol[1024];

    snprintf(symbol, sizeof(symbol), SIM_KERNEL_PREFIX "%s", name);
    driver_unlock();
    const struct sim_kernel *code = dlsym(object, symbol);
    driver_lock();
    return code;
}

/* A binary is taken to have every kernel that is asked for. */
CUresult image_find_kernel(struct image *image, const char *name, struct kernel **kernel)
{
    *kernel = known_kernel(image, name, strlen(name));
    if (*kernel)
        return CUDA_SUCCESS;
    const struct sim_kernel *code = image->object ? find_code(image->object, name) : NULL;
    if (image->listed || (image->object && !code))
        return CUDA_ERROR_NOT_FOUND;
    *kernel = image_kernel(image, name, strlen(name));
    if (!code || (*kernel)->code)
        return CUDA_SUCCESS;
    for (size_t i = 0; code->sizes[i]; i++)
        kernel_add_parameter(*kernel, code->sizes[i], code->alignments[i]);
    (*kernel)->code = code;
    (*kernel)->laid_out = true;
    return CUDA_SUCCESS;
}
