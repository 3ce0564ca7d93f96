#include "hooks/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/spinlock.h"
#include "driver/driver.h"
#include "driver/loader.h"

#define FIRST_VERSION 12040
#define LOWEST_ADDRESS 0x10000 /* Linux maps nothing below this */
#define WORD sizeof(uint64_t)
#define RUNS_AT_ONCE 32

typedef CUresult parameter_query(void *kernel, size_t index, size_t *offset, size_t *size);

/* The aligned words of one parameter. A kernel's arguments take 32 KiB at most. */
struct run {
    uint16_t parameter, offset, words;
};

struct layout {
    size_t count;
    struct run runs[];
};

static parameter_query *_Atomic of_function, *_Atomic of_kernel;

/* Asking the driver takes a call for each parameter, so the answers are kept. Another thread may
 * free them at any time, so they are read only under the lock. */
static struct spinlock lock;
static struct map layouts;

IN_CHILD_OF_FORK(abandon_in_child)
{
    lock = (struct spinlock){0};
    layouts = (struct map){0};
}

bool arguments_available(void)
{
    const struct driver *driver = driver_get();
    int version = 0;

    if (!of_function && driver && !driver->cuDriverGetVersion(&version) &&
        version >= FIRST_VERSION) {
        of_kernel = loader_next("cuKernelGetParamInfo");
        if (of_kernel != NULL)
            of_function = loader_next("cuFuncGetParamInfo");
    }
    return of_function;
}

/* The driver says "invalid value" past the last parameter, but may say so of the wrong sort of
 * handle too. So a kernel has no parameters only if neither query finds a first one. */
static struct layout *ask_driver(void *kernel)
{
    size_t offset, size, capacity = 8;
    parameter_query *query = of_function;
    CUresult result = query(kernel, 0, &offset, &size);

    if (result) {
        query = of_kernel;
        CUresult second = query(kernel, 0, &offset, &size);
        result = second && result == CUDA_ERROR_INVALID_VALUE ? result : second;
    }
    struct layout *layout = calloc(1, sizeof(*layout) + capacity * sizeof(struct run));
    for (size_t index = 0; layout && !result; result = query(kernel, ++index, &offset, &size)) {
        /* A packed struct's pointers are aligned within it, and others on the device. */
        size_t skipped = size % WORD ? -offset % WORD : 0;

        if (size < skipped + WORD)
            continue;
        if (layout->count == capacity) {
            struct layout *smaller = layout;

            capacity *= 2;
            if (!(layout = realloc(layout, sizeof(*layout) + capacity * sizeof(struct run)))) {
                free(smaller);
                return NULL;
            }
        }
        layout->runs[layout->count++] = (struct run){index, skipped, (size - skipped) / WORD};
    }
    if (result == CUDA_ERROR_INVALID_VALUE)
        return layout;
    free(layout);
    return NULL;
}

static bool learn(void *kernel)
{
    struct layout *layout = arguments_available() ? ask_driver(kernel) : NULL;

    if (!layout)
        return false;
    spinlock_take(&lock);
    bool known = map_get(&layouts, (uintptr_t)kernel);
    bool added = !known && map_put(&layouts, (uintptr_t)kernel, layout);
    spinlock_give(&lock);
    if (!added)
        free(layout);
    return known || added;
}

/* Copies up to RUNS_AT_ONCE runs, from number `first` on. Returns how many, or -1. */
static int copy_runs(void *kernel, size_t first, struct run *runs)
{
    int count = -1;

    do {
        spinlock_take(&lock);
        const struct layout *layout = map_get(&layouts, (uintptr_t)kernel);
        if (layout) {
            size_t left = layout->count > first ? layout->count - first : 0;

            count = left < RUNS_AT_ONCE ? (int)left : RUNS_AT_ONCE;
            memcpy(runs, layout->runs + first, count * sizeof(*runs));
        }
        spinlock_give(&lock);
    } while (count < 0 && learn(kernel));
    return count;
}

struct gathering {
    words_visitor *visit;
    void *data;
    size_t count;
    uint64_t words[ARGUMENTS_AT_ONCE];
};

static inline void gather(struct gathering *gathering, const char *bytes, size_t words)
{
    for (; words--; bytes += WORD) {
        uint64_t word;

        memcpy(&word, bytes, WORD);
        if (word < LOWEST_ADDRESS)
            continue;
        if (gathering->count == ARGUMENTS_AT_ONCE) {
            gathering->visit(gathering->words, ARGUMENTS_AT_ONCE, gathering->data);
            gathering->count = 0;
        }
        gathering->words[gathering->count++] = word;
    }
}

/* The form in which the arguments come packed in one buffer, with its size. */
static bool gather_packed(struct gathering *gathering, void *const *extra)
{
    const char *buffer = NULL;
    const size_t *size = NULL;

    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[1];
        else
            return false;
    if (buffer && size)
        gather(gathering, buffer, *size / WORD);
    return !buffer || size;
}

static bool gather_listed(struct gathering *gathering, void *kernel, void *const *values)
{
    struct run runs[RUNS_AT_ONCE];
    int count = RUNS_AT_ONCE;

    for (size_t first = 0; count == RUNS_AT_ONCE; first += RUNS_AT_ONCE) {
        count = copy_runs(kernel, first, runs);
        for (int i = 0; i < count; i++) {
            if (!values || !values[runs[i].parameter])
                return false;
            gather(gathering, (const char *)values[runs[i].parameter] + runs[i].offset,
                   runs[i].words);
        }
    }
    return count >= 0;
}

bool arguments_each(const struct work *launch, words_visitor *visit, void *data)
{
    struct gathering gathering;

    gathering.visit = visit;
    gathering.data = data;
    gathering.count = 0;
    bool told =
        launch->extra && !launch->values
            ? gather_packed(&gathering, launch->extra)
            : launch->function && gather_listed(&gathering, launch->function, launch->values);
    if (gathering.count)
        visit(gathering.words, gathering.count, data);
    return told;
}

void arguments_forget(void)
{
    spinlock_take(&lock);
    struct map old = layouts;
    layouts = (struct map){0};
    spinlock_give(&lock);

    size_t cursor = 0;
    for (struct layout *layout; (layout = map_next(&old, &cursor));)
        free(layout);
    map_clear(&old);
}
