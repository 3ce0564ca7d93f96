/* The sets of live objects, by kind. */
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "sim/driver/objects.h"

static struct map handles[HANDLE_KINDS];

static _Noreturn void out_of_memory(void)
{
    message("simulator: out of host memory");
    abort();
}

void *zeroed(size_t bytes)
{
    void *memory = calloc(1, bytes ? bytes : 1);

    if (!memory)
        out_of_memory();
    return memory;
}

void *grown(void *array, size_t count, size_t room, size_t size)
{
    void *larger = zeroed(room * size);

    if (count)
        memcpy(larger, array, count * size);
    free(array);
    return larger;
}

void table_put(struct map *map, uint64_t key, void *value)
{
    if (!map_put(map, key, value))
        out_of_memory();
}

void *handle_add(enum handle_kind kind, void *object)
{
    table_put(&handles[kind], (uintptr_t)object, object);
    return object;
}

void handle_remove(enum handle_kind kind, const void *object)
{
    map_remove(&handles[kind], (uintptr_t)object);
}

CUresult handle_check(enum handle_kind kind, const void *object)
{
    return object && map_get(&handles[kind], (uintptr_t)object) ? CUDA_SUCCESS
                                                                : CUDA_ERROR_INVALID_HANDLE;
}

void handle_each(enum handle_kind kind, void (*visit)(void *object, void *data), void *data)
{
    size_t count = handles[kind].count;
    void **objects = zeroed(count * sizeof(*objects));
    size_t cursor = 0;

    for (size_t i = 0; i < count; i++)
        objects[i] = map_next(&handles[kind], &cursor);
    for (size_t i = 0; i < count; i++) {
        if (!handle_check(kind, objects[i]))
            visit(objects[i], data);
    }
    free(objects);
}
