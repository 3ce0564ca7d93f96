/* The parameters of compiled kernels. Their place in a cubin is not documented, so NVIDIA's
 * cuobjdump is asked. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "config.h"
#include "sim/driver/code.h"
#include "sim/machine.h"
#include "sim/tool.h"

#define FATBIN_MAGIC "\x50\xed\x55\xba"
#define SECTION ".nv.info."
#define MAX_PARAMETERS 32768

struct fatbin_header {
    char magic[4];
    uint16_t version, header_bytes;
    uint64_t bytes;
};

struct fatbin_image {
    uint32_t kind, header_bytes;
    uint64_t bytes;
    uint32_t unknown[3];
    uint32_t architecture;
};

/* 0 for what is neither a cubin nor a fat binary. */
size_t binary_bytes(const void *binary)
{
    if (!strncmp(binary, FATBIN_MAGIC, 4)) {
        struct fatbin_header header;
        memcpy(&header, binary, sizeof(header));
        return header.header_bytes + header.bytes;
    }
    if (strncmp(binary, ELFMAG, SELFMAG) != 0)
        return 0;
    Elf64_Ehdr header;
    memcpy(&header, binary, sizeof(header));
    size_t sections_end = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
    size_t segments_end = header.e_phoff + (size_t)header.e_phnum * header.e_phentsize;
    return sections_end > segments_end ? sections_end : segments_end;
}

/* CUB and PyTorch refuse to launch unless a kernel reports an architecture that it was built for.
 * This is the newest in a fat binary that the first device can run, or else that of its first
 * image. 0 for a cubin. */
int binary_architecture(const void *binary)
{
    const struct model *model = machine_model(&settings, device_index(0));
    uint32_t newest = (uint32_t)(10 * model->major + model->minor), best = 0;
    struct fatbin_header header;
    struct fatbin_image image;

    memcpy(&header, binary, sizeof(header));
    if (memcmp(header.magic, FATBIN_MAGIC, 4) != 0)
        return 0;
    for (uint64_t at = 0; at + sizeof(image) <= header.bytes;
         at += image.header_bytes + image.bytes) {
        memcpy(&image, (const char *)binary + header.header_bytes + at, sizeof(image));
        if (image.header_bytes < sizeof(image) || image.bytes > header.bytes)
            break;
        if (!best || (image.architecture <= newest && (image.architecture > best || best > newest)))
            best = image.architecture;
    }
    return (int)best;
}

static int run_from(const char *home, const char **words, const posix_spawn_file_actions_t *actions)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s%scuobjdump", home ? home : "", home ? "/bin/" : "");
    words[0] = path;
    int error = tool_run(words, actions);
    words[0] = NULL;
    return error;
}

/* Where pip has put it for the Python on PATH, which is no folder of PATH. */
static char *home_in_python;

static void ask_python(void)
{
    const char *words[] = {"python3", "-c",
                           "from importlib.metadata import distribution as d; "
                           "print(d('nvidia-cuda-cuobjdump').locate_file('nvidia/cu13'), end='')",
                           NULL};
    int output = memfd_create("folder", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    home_in_python = tool_run(words, &actions) ? NULL : read_whole(output);
    posix_spawn_file_actions_destroy(&actions);
    close(output);
}

/* One architecture is enough, and a library may have ten. */
static bool run(int input, int output, int architecture)
{
    static pthread_once_t asked = PTHREAD_ONCE_INIT;
    const char *homes[] = {NULL, getenv("CUDA_HOME"), GPUHEAP_CUDA_HOME};
    char only[32];
    const char *words[] = {NULL, "-elf", "-ptx", "/proc/self/fd/0", architecture ? only : NULL,
                           NULL};
    posix_spawn_file_actions_t actions;
    int error = ENOENT;

    snprintf(only, sizeof(only), "-arch=sm_%d", architecture);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    for (size_t i = 0; error && i < SIM_COUNT(homes); i++)
        error = run_from(homes[i], words, &actions);
    if (error && !pthread_once(&asked, ask_python) && home_in_python)
        error = run_from(home_in_python, words, &actions);
    posix_spawn_file_actions_destroy(&actions);
    return !error;
}

static char *dump(const void *binary)
{
    int input = memfd_create("device code", MFD_CLOEXEC),
        output = memfd_create("dump", MFD_CLOEXEC);
    size_t bytes = binary_bytes(binary);
    bool done = write(input, binary, bytes) == (ssize_t)bytes &&
                run(input, output, binary_architecture(binary));
    char *text = done ? read_whole(output) : NULL;

    close(input);
    close(output);
    return text;
}

static size_t field(const char *line, const char *name)
{
    const char *at = strstr(line, name);

    at = at ? strchr(at, ':') : NULL;
    return at ? strtoul(at + 1, NULL, 16) : 0;
}

/* Under the heading `.nv.info.KERNEL`, each parameter has a line with its ordinal, offset and size.
 */
static void read_sections(struct image *image, char *text)
{
    struct kernel *kernel = NULL;

    for (char *line; (line = strsep(&text, "\n"));) {
        if (!strncmp(line, SECTION, strlen(SECTION))) {
            line += strlen(SECTION);
            kernel = image_kernel(image, line, strlen(line));
            if (kernel->laid_out)
                kernel = NULL;
            else
                kernel->laid_out = true;
        } else if (line[0] == '.') {
            kernel = NULL;
        } else if (kernel && strstr(line, "Ordinal") && field(line, "Ordinal") < MAX_PARAMETERS) {
            kernel_set_parameter(kernel, field(line, "Ordinal"),
                                 (struct parameter){field(line, "Offset"), field(line, "Size")});
        }
    }
}

bool cuobjdump_read(struct image *image)
{
    static bool missing;
    const void *binary = image->binary;

    if (!binary || missing)
        return !binary;
    driver_unlock();
    char *text = dump(binary);
    driver_lock();
    if (!text) {
        missing = true;
        return false;
    }
    image->binary = NULL;
    ptx_read_kernels(image, text);
    read_sections(image, text);
    free(text);
    return true;
}
