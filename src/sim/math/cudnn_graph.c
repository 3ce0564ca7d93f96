/* cuDNN's graph interface, which PyTorch uses for convolutions. A descriptor remembers what it is
 * told. Every graph has one engine, with no knobs and no workspace. */
#include <stdlib.h>
#include <string.h>

#include "sim/math/cudnn.h"

#define TYPE_INT64 3
#define TYPE_POINTER 6
#define TYPE_DESCRIPTOR 15

enum attribute_name {
    HEURISTIC_RESULTS = 202,
    CONFIGURATION_ENGINE = 300,
    CONFIGURATION_WORKSPACE_SIZE = 303,
    PLAN_CONFIGURATION = 401,
    PLAN_WORKSPACE_SIZE = 402,
    GRAPH_ENGINE_COUNT = 802,
    PACK_DATA_POINTERS = 1001,
    ENGINE_INDEX = 1301
};

struct attribute {
    int name;
    int64_t count;
    struct attribute *next;
    uint64_t values[];
};

struct descriptor {
    struct attribute *attributes; /* the latest first */
};

MATH(cudnnBackendCreateDescriptor, int kind, struct descriptor **descriptor)
{
    (void)kind;
    if (!descriptor)
        return BAD_PARAM;
    *descriptor = calloc(1, sizeof(**descriptor));
    return *descriptor ? SUCCESS : ALLOC_FAILED;
}

MATH(cudnnBackendDestroyDescriptor, struct descriptor *descriptor)
{
    while (descriptor && descriptor->attributes) {
        struct attribute *attribute = descriptor->attributes;
        descriptor->attributes = attribute->next;
        free(attribute);
    }
    free(descriptor);
    return SUCCESS;
}

MATH(cudnnBackendFinalize, struct descriptor *descriptor)
{
    return descriptor ? SUCCESS : BAD_PARAM;
}

/* Only numbers and pointers are ever asked for again, or needed. */
MATH(cudnnBackendSetAttribute, struct descriptor *descriptor, int name, int type, int64_t count,
     const void *values)
{
    if (!descriptor || count < 0 || count > INT32_MAX)
        return BAD_PARAM;
    if (!values || (type != TYPE_INT64 && type != TYPE_POINTER))
        return SUCCESS;
    size_t bytes = (size_t)count * sizeof(uint64_t);
    struct attribute *attribute = malloc(sizeof(*attribute) + bytes);
    if (!attribute)
        return ALLOC_FAILED;
    *attribute = (struct attribute){name, count, descriptor->attributes};
    memcpy(attribute->values, values, bytes);
    descriptor->attributes = attribute;
    return SUCCESS;
}

static const struct attribute *find(const struct descriptor *descriptor, int name)
{
    const struct attribute *attribute = descriptor->attributes;

    while (attribute && attribute->name != name)
        attribute = attribute->next;
    return attribute;
}

/* A descriptor that is asked for is made by the caller, and may stay empty. */
MATH(cudnnBackendGetAttribute, const struct descriptor *descriptor, int name, int type,
     int64_t room, int64_t *count, void *values)
{
    if (!descriptor)
        return BAD_PARAM;
    const struct attribute *attribute = find(descriptor, name);
    uint64_t number = name == GRAPH_ENGINE_COUNT;
    bool single = name == HEURISTIC_RESULTS || name == CONFIGURATION_ENGINE ||
                  name == CONFIGURATION_WORKSPACE_SIZE || name == PLAN_CONFIGURATION ||
                  name == PLAN_WORKSPACE_SIZE || name == GRAPH_ENGINE_COUNT || name == ENGINE_INDEX;
    int64_t held = attribute ? attribute->count : single;

    if (count)
        *count = held;
    if (values && room > 0 && type != TYPE_DESCRIPTOR)
        memcpy(values, attribute ? attribute->values : &number,
               (size_t)(held < room ? held : room) * sizeof(number));
    return SUCCESS;
}

MATH(cudnnBackendExecute, const struct math_handle *handle, const struct descriptor *plan,
     const struct descriptor *pack)
{
    const struct attribute *data = pack ? find(pack, PACK_DATA_POINTERS) : NULL;

    if (!handle || !plan || !data)
        return BAD_PARAM;
    return math_launch("cudnnBackendExecute", handle->stream, data->values, (int)data->count)
               ? EXECUTION_FAILED
               : SUCCESS;
}
