/* What the simulator's libraries tell each other, in place of NVIDIA's undocumented tables. */
#ifndef GPUHEAP_SIM_PRIVATE_H
#define GPUHEAP_SIM_PRIVATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/message.h"

#define SIM_EXPORT __attribute__((visibility("default")))
#define SIM_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define SIM_SAY_MISSING(name) MESSAGE_ONCE("the simulated device does not imitate %s", #name)

/* Exports a function that fails, unless the library has a real one of that name. */
#define SIM_REFUSE(type, name, result)                \
    SIM_EXPORT __attribute__((weak)) type name(void); \
    type name(void)                                   \
    {                                                 \
        SIM_SAY_MISSING(name);                        \
        return result;                                \
    }

/* An image from the stand-in NVRTC: this header, then a shared object of the host. For each kernel,
 * that exports a struct sim_kernel (nvrtc/prelude.hpp) named SIM_KERNEL_PREFIX and its name. */
#define SIM_OBJECT_MAGIC "SIMOBJ1"
#define SIM_KERNEL_PREFIX "sim_kernel_"

struct sim_object {
    char magic[8];
    uint64_t bytes;
};

struct sim_kernel {
    /* `shape` is the grid's three sizes, then the block's. False when a thread trapped. */
    bool (*run)(const unsigned shape[6], void **arguments);
    const size_t *sizes; /* of the parameters, then 0 */
    const size_t *alignments;
};

/* An image from the stand-in runtime: what a file built by nvcc has registered. */
#define SIM_PROGRAM_MAGIC "SIMPRG1"

struct sim_variable {
    const char *name;
    size_t bytes;
    struct sim_variable *next;
};

struct sim_program {
    char magic[8];
    const void *wrapper; /* of its fat binary */
    struct sim_variable *variables;
};

enum sim_memory {
    SIM_PAGEABLE,
    SIM_PINNED,
    SIM_DEVICE,
    SIM_ARRAY,
    SIM_MANAGED,
    SIM_STATIC
};

enum sim_activity_kind {
    SIM_ALLOCATE,
    SIM_RELEASE,
    SIM_KERNEL,
    SIM_COPY,
    SIM_FILL
};

struct sim_activity {
    enum sim_activity_kind kind;
    enum sim_memory memory; /* of a copy: its target */
    enum sim_memory source;
    uint32_t device, context, stream;
    uint32_t graph; /* whose launch queued the work, or 0 */
    uint32_t value;
    uint64_t address, bytes;
    const char *name;
    unsigned shape[6];
    bool stream_ordered;
};

/* How the stand-in CUPTI watches the driver. The driver's calls never nest on one thread. */
struct sim_observer {
    /* `id` is the observer's own note about that symbol, 0 at first. */
    void (*call_begins)(const char *symbol, _Atomic uint32_t *id);
    void (*call_ends)(int result);
    /* For queued work, the result is a ticket to show when it starts and ends; 0 for none. */
    uint64_t (*activity)(const struct sim_activity *activity);
    void (*work_reaches)(uint64_t ticket, bool end);
    /* From the stand-in runtime, around the driver calls that one of its own makes. */
    void (*runtime_begins)(const char *symbol, _Atomic uint32_t *id);
    void (*runtime_ends)(int result);
};

/* Exported by the stand-in driver. */
SIM_EXPORT void gpuheap_sim_observe(const struct sim_observer *observer);
SIM_EXPORT const struct sim_observer *_Atomic *gpuheap_sim_observer(void);

/* How often a driver function was called, in all its versions ("cuMemAlloc"); NULL for all. */
SIM_EXPORT uint64_t gpuheap_sim_calls(const char *name);

#endif
