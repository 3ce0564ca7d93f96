#include "sim/nvrtc/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sim/tool.h"

#include "sim/private.h"

#define KERNEL_MARK "__attribute__((used))" /* what the prelude makes of __global__ */
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static const char prelude[] = {
#include "sim/nvrtc/prelude.hpp.inc"
};

static const char *const common_flags[] = {"-std=c++17",
                                           "-O1",
                                           "-w",
                                           "-pipe",
                                           "-fPIC",
                                           "-fvisibility=hidden",
                                           "-fno-exceptions",
                                           "-fno-rtti",
                                           "-nostdinc",
                                           "-fno-strict-aliasing",
                                           "-ffp-contract=off",
                                           "-fwrapv",
                                           "-fsigned-char",
                                           "-fno-math-errno",
                                           "-fno-threadsafe-statics"};

struct job {
    struct compilation *compilation;
    char folder[PATH_MAX / 2];
    FILE *log;
};

static FILE *open_in(const struct job *job, const char *name, const char *mode)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", job->folder, name);
    for (char *slash = path + strlen(job->folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, mode);
    if (!file)
        fprintf(job->log, "cannot open %s: %m\n", path);
    return file;
}

static bool close_written(const struct job *job, FILE *file)
{
    if (!fclose(file))
        return true;
    fprintf(job->log, "cannot write in %s: %m\n", job->folder);
    return false;
}

/* Reads a file, and leaves `room` bytes before its contents. */
static bool read_file(const struct job *job, const char *name, size_t room, struct text *text)
{
    FILE *file = open_in(job, name, "re");
    struct stat status;

    if (!file)
        return false;
    text->bytes = fstat(fileno(file), &status) ? NULL : calloc(1, room + status.st_size + 1);
    if (text->bytes)
        text->size = room + fread(text->bytes + room, 1, status.st_size, file);
    fclose(file);
    return text->bytes;
}

static bool write_sources(const struct job *job)
{
    for (int i = 0; i < job->compilation->source_count; i++) {
        const struct source *source = &job->compilation->sources[i];
        char name[PATH_MAX / 4];

        if (i && strstr(source->name, "..")) {
            fprintf(job->log, "the simulator takes no header named with '..': %s\n", source->name);
            return false;
        }
        snprintf(name, sizeof(name), "include/%s", source->name);
        FILE *file = open_in(job, i ? name : "program.cpp", "we");
        if (!file)
            return false;
        if (!i)
            fprintf(file, "%s#line 1 \"%.*s\"\n", prelude, (int)strcspn(source->name, "\"\\\n"),
                    source->name);
        fprintf(file, "%s\n", source->text);
        if (!close_written(job, file))
            return false;
    }
    return true;
}

static int run(const char **words, const char *messages)
{
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, messages,
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    int error = tool_run(words, &actions);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool run_compiler(const struct job *job, const char *stage, const char *product)
{
    const struct compilation *compilation = job->compilation;
    char input[PATH_MAX], output[PATH_MAX], headers[PATH_MAX], messages[PATH_MAX];
    const char *tail[] = {stage,       headers, input, "-o",    output,
                          "-nostdlib", "-lm",   "-lc", "-lgcc", NULL};
    const char *words[1 + SIM_COUNT(common_flags) + compilation->flag_count + SIM_COUNT(tail)];
    struct text said = {0};

    snprintf(input, sizeof(input), "%s/program.cpp", job->folder);
    snprintf(output, sizeof(output), "%s/%s", job->folder, product);
    snprintf(headers, sizeof(headers), "-I%s/include", job->folder);
    snprintf(messages, sizeof(messages), "%s/messages", job->folder);
    words[0] = "c++";
    void *end = mempcpy(words + 1, common_flags, sizeof(common_flags));
    end = mempcpy(end, compilation->flags, compilation->flag_count * sizeof(*words));
    memcpy(end, tail, sizeof(tail));

    int error = run(words, messages);
    if (error) {
        fprintf(job->log, "the simulated device needs a C++ compiler: c++: %s\n", strerror(error));
        return false;
    }
    if (read_file(job, "messages", 0, &said))
        fputs(said.bytes, job->log);
    free(said.bytes);
    return !access(output, F_OK);
}

/* The name follows the mark, with `void` on either side of that. */
static void list_kernels(const char *code, FILE *file)
{
    for (const char *at = code; (at = strstr(at, KERNEL_MARK));) {
        at += strlen(KERNEL_MARK);
        const char *name = at + strspn(at, " \t\n");
        if (!strncmp(name, "void", 4) && !strchr(NAME_CHARACTERS, name[4]))
            name += 4 + strspn(name + 4, " \t\n");
        int length = (int)strspn(name, NAME_CHARACTERS);
        fprintf(file, "#ifndef SIM_HAS_%.*s\n#define SIM_HAS_%.*s\nSIM_KERNEL(%.*s)\n#endif\n",
                length, name, length, name, length, name);
    }
}

static bool add_launchers(const struct job *job)
{
    struct text code = {0};

    if (!run_compiler(job, "-E", "program.ii") || !read_file(job, "program.ii", 0, &code))
        return false;
    FILE *file = open_in(job, "program.cpp", "ae");
    if (file)
        list_kernels(code.bytes, file);
    free(code.bytes);
    return file && close_written(job, file);
}

static bool build(const struct job *job)
{
    struct text *image = &job->compilation->image;
    struct sim_object header = {SIM_OBJECT_MAGIC};

    if (!write_sources(job) || !add_launchers(job) || !run_compiler(job, "-shared", "program.so") ||
        !read_file(job, "program.so", sizeof(header), image))
        return false;
    header.bytes = image->size - sizeof(header);
    memcpy(image->bytes, &header, sizeof(header));
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

bool compile(struct compilation *compilation)
{
    struct job job = {compilation};
    const char *parent = getenv("TMPDIR");
    bool built = false;

    job.log = open_memstream(&compilation->log.bytes, &compilation->log.size);
    if (!job.log)
        return false;
    snprintf(job.folder, sizeof(job.folder), "%s/gpuheap-nvrtc-XXXXXX",
             parent && *parent ? parent : "/tmp");
    if (mkdtemp(job.folder)) {
        built = build(&job);
        nftw(job.folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    } else {
        fprintf(job.log, "cannot create %s: %m\n", job.folder);
    }
    fclose(job.log);
    return built;
}
