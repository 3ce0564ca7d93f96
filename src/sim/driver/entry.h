/* How the stand-in driver defines an entry point. ENTRY() gives the exported symbol, its row for
 * cuGetProcAddress() and the head of its body, which runs under the driver's one lock once the
 * stated needs are met. A body may call another as run_SYMBOL(), which is not counted. */
#ifndef GPUHEAP_SIM_DRIVER_ENTRY_H
#define GPUHEAP_SIM_DRIVER_ENTRY_H

/* With this, cuda.h declares every version of a function under its own name. */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/speed.h"
#include "sim/private.h"
#include "sim/settings.h"

enum needs {
    NEEDS_NOTHING = 0,
    NEEDS_INIT = 1,
    NEEDS_CONTEXT = 2 | NEEDS_INIT, /* current, alive and without a fault */
    UNSAFE_IN_CAPTURE = 4,
    ALLOCATES = 8, /* an injected failure is then CUDA_ERROR_OUT_OF_MEMORY */
    NO_LOCK = 16,
    READS = 32, /* changes nothing, and so shares the lock with others that do not */
    ALLOCATOR = NEEDS_CONTEXT | UNSAFE_IN_CAPTURE | ALLOCATES
};

struct entry_point {
    const char *name;
    const char *symbol;
    void *address;
    int version;
    int needs;
    bool per_thread;
    _Atomic uint32_t observer_id;
    unsigned number; /* among all entry points */
};

#define CONTEXT_STACK_DEPTH 64
#define THREAD_SHARDS 16

struct thread {
    CUcontext context; /* the current one */
    CUcontext below[CONTEXT_STACK_DEPTH];
    int depth;
    CUstreamCaptureMode capture_mode;
    const struct entry_point *entry;     /* the call in progress */
    const struct sim_observer *observer; /* who saw it begin */
    unsigned number;                     /* given on its first call */
    bool reading;
    uint64_t clock_ns; /* when the call began, or when the work ends that it has waited for */
    uint64_t cost_ns;
};

extern _Thread_local struct thread this_thread;
extern struct sim_settings settings;
extern const struct sim_observer *_Atomic observer;

/* lock.c. Counters that every call writes are kept once for each shard of the threads. */
unsigned thread_shard(struct thread *thread);
void driver_lock(void);
void driver_unlock(void);
void driver_lock_to_read(struct thread *thread);
void driver_unlock_reader(struct thread *thread);
void driver_lock_reset(void);

/* For a call that READS and finds that it must write. True if it had to let go of the lock. */
bool driver_lock_to_write(void);

/* Lets go of the lock until another thread has run a piece of work. */
void driver_await_progress(void);
void driver_announce_progress(void);

CUresult entry_begin(struct thread *thread, struct entry_point *entry);
CUresult entry_end(struct thread *thread, const struct entry_point *entry, CUresult result);

/* With cost=published, makes the call in progress last this much longer. The figures are third
 * parties' measurements, which docs/simulator.md lists. */
static inline void charge(uint64_t ns)
{
    this_thread.cost_ns += ns;
}

/* With cost=published, keeps the processor busy until then. */
void spend_until(uint64_t ns);

/* Defines `symbol` as `function` behind a plain prologue. UCX overwrites the first bytes of the
 * real driver's functions, and can move only a few kinds of instruction out of the way. */
#ifdef __x86_64__
#define PATCHABLE(symbol, function)                                                              \
    __asm__(".pushsection .text; .globl " #symbol "; .type " #symbol ", @function; " #symbol ":" \
            "push %rbp; mov %rsp, %rbp; sub $128, %rsp; sub $128, %rsp; leave; jmp " #function   \
            "; .size " #symbol ", . - " #symbol "; .popsection");
#else
#define PATCHABLE(symbol, function) __typeof__(symbol) symbol __attribute__((alias(#function)));
#endif

#define EXPORTED(name, symbol, body, version, per_thread, needs, parameters, arguments)     \
    SIM_EXPORT CUresult symbol parameters;                                                  \
    static struct entry_point entry_##symbol = {                                            \
        #name, #symbol, symbol, version, needs, per_thread};                                \
    __attribute__((section("sim_entries"), used)) static struct entry_point *row_##symbol = \
        &entry_##symbol;                                                                    \
    PATCHABLE(symbol, enter_##symbol)                                                       \
    __attribute__((used)) static CUresult enter_##symbol parameters                         \
    {                                                                                       \
        struct thread *caller = THREAD_ADDRESS(this_thread);                                \
        if (caller->entry)                                                                  \
            return CUDA_ERROR_NOT_PERMITTED; /* from a host function or a callback */       \
        CUresult refusal = entry_begin(caller, &entry_##symbol);                            \
        return entry_end(caller, &entry_##symbol, refusal ? refusal : body arguments);      \
    }

#define ENTRY(name, suffix, version, needs, parameters, arguments)                                 \
    static CUresult run_##name##suffix parameters;                                                 \
    EXPORTED(name, name##suffix, run_##name##suffix, version, false, needs, parameters, arguments) \
    static CUresult run_##name##suffix parameters

/* The same, with a second symbol in which stream 0 is the per-thread default stream. */
#define STREAM_ENTRY(name, suffix, tail, version, needs, parameters, arguments)              \
    static CUresult run_##name##suffix parameters;                                           \
    EXPORTED(name, name##suffix##tail, run_##name##suffix, version, true, needs, parameters, \
             arguments)                                                                      \
    ENTRY(name, suffix, version, needs, parameters, arguments)

#define TRY(call)                  \
    do {                           \
        CUresult failure = (call); \
        if (failure)               \
            return failure;        \
    } while (0)

#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

/* Stores a result through a pointer that the caller gave, which may be NULL. */
#define GIVE(pointer, value) \
    ((pointer) ? (*(pointer) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

#endif
