/* Objects of the program whose lifetime graphs extend. A destructor runs at the first wait that
 * leaves the device idle, since a launch may still use the object until then. */
#include <stdlib.h>

#include "sim/driver/graph.h"

struct CUuserObject_st {
    CUhostFn destroy;
    void *data;
    uint64_t references;
    CUuserObject next;
};

struct hold {
    CUuserObject object;
    uint64_t count;
};

static CUuserObject unreferenced;

static void release(CUuserObject object, uint64_t count)
{
    if ((object->references -= count))
        return;
    handle_remove(HANDLE_USER_OBJECT, object);
    object->next = unreferenced;
    unreferenced = object;
}

void user_objects_collect(void)
{
    while (unreferenced && work_is_all_done()) {
        CUuserObject object = unreferenced;
        unreferenced = object->next;
        driver_unlock();
        object->destroy(object->data);
        driver_lock();
        free(object);
    }
}

static struct hold *hold_of(CUgraph graph, CUuserObject object)
{
    struct hold *hold = map_get(&graph->user_objects, (uintptr_t)object);

    if (!hold) {
        hold = zeroed(sizeof(*hold));
        hold->object = object;
        table_put(&graph->user_objects, (uintptr_t)object, hold);
    }
    return hold;
}

void user_objects_copy(CUgraph copy, CUgraph graph)
{
    size_t cursor = 0;

    for (struct hold *hold; (hold = map_next(&graph->user_objects, &cursor));) {
        if (hold->count) {
            hold_of(copy, hold->object)->count++;
            hold->object->references++;
        }
    }
}

void user_objects_release(CUgraph graph)
{
    size_t cursor = 0;

    for (struct hold *hold; (hold = map_next(&graph->user_objects, &cursor));) {
        if (hold->count)
            release(hold->object, hold->count);
        free(hold);
    }
    map_clear(&graph->user_objects);
}

ENTRY(cuUserObjectCreate, , 11030, NEEDS_INIT,
      (CUuserObject * object, void *data, CUhostFn destroy, unsigned count, unsigned flags),
      (object, data, destroy, count, flags))
{
    REQUIRE(object && destroy && count && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    *object = handle_add(HANDLE_USER_OBJECT, zeroed(sizeof(**object)));
    **object = (struct CUuserObject_st){destroy, data, count};
    return CUDA_SUCCESS;
}

ENTRY(cuUserObjectRetain, , 11030, NEEDS_INIT, (CUuserObject object, unsigned count),
      (object, count))
{
    REQUIRE(!handle_check(HANDLE_USER_OBJECT, object) && count);
    object->references += count;
    return CUDA_SUCCESS;
}

ENTRY(cuUserObjectRelease, , 11030, NEEDS_INIT, (CUuserObject object, unsigned count),
      (object, count))
{
    REQUIRE(!handle_check(HANDLE_USER_OBJECT, object) && count && count <= object->references);
    release(object, count);
    user_objects_collect();
    return CUDA_SUCCESS;
}

ENTRY(cuGraphRetainUserObject, , 11030, NEEDS_INIT,
      (CUgraph graph, CUuserObject object, unsigned count, unsigned flags),
      (graph, object, count, flags))
{
    TRY(graph_check(graph));
    REQUIRE(!handle_check(HANDLE_USER_OBJECT, object) && count &&
            flags <= CU_GRAPH_USER_OBJECT_MOVE);
    object->references += flags ? 0 : count;
    hold_of(graph, object)->count += count;
    return CUDA_SUCCESS;
}

ENTRY(cuGraphReleaseUserObject, , 11030, NEEDS_INIT,
      (CUgraph graph, CUuserObject object, unsigned count), (graph, object, count))
{
    TRY(graph_check(graph));
    REQUIRE(count <= hold_of(graph, object)->count);
    hold_of(graph, object)->count -= count;
    return run_cuUserObjectRelease(object, count);
}
