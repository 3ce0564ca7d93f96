#include "record/stack.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/guest.h"
#include "base/lock_order.h"
#include "base/map.h"
#include "record/ids.h"
#include "record/modules.h"
#include "record/python/frames.h"
#include "record/python/layout.h"
#include "record/record.h"
#include "record/spool.h"
#include "record/unwind.h"
#include "record/walk.h"

#define MAX_DEPTH 256
#define RECENT_BITS 12
#define SCRAMBLE UINT64_C(0x9e3779b97f4a7c15)

/* Never freed, and only `label` ever changes, so `recent` can be read with no lock. */
struct known_stack {
    struct known_stack *same_hash;
    _Atomic uint64_t label; /* the era in which it was described, and below that its id */
    int depth, python_depth;
    void *addresses[]; /* and after them the Python frames */
};

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static struct map known;
static struct known_stack *_Atomic recent[1 << RECENT_BITS];
static _Atomic uint32_t era = 1;   /* raising it has every stack described again */
static struct ids written;         /* by their frames */
static struct python_stack python; /* of the thread that holds the lock */
static atomic_bool may_unload;     /* some stack has run through a library that can be unloaded */

/* False if this thread holds the lock already, and a signal's handler has called in again. */
static bool acquire(void)
{
    return mutex_take_unless_held(&lock, LOCK_STACKS);
}

static void release(void)
{
    mutex_give(&lock, LOCK_STACKS);
}

/* Another library may be loaded where one was, and the same addresses then mean other lines. */
static void forget_code(uintptr_t start, uintptr_t end)
{
    era++;
    unwind_forget(start, end);
}

/* Returns the stack's id, or 0. The same frames have the same id, wherever their code is loaded. */
static uint32_t write_stack(struct spool_stack *record)
{
    size_t frame_bytes = record->depth * sizeof(*record->frames);
    struct digest digest = {0};

    digest_add(&digest, record->frames, frame_bytes);
    uint32_t id = ids_find(&written, digest);
    record->id = written.last + 1;
    if (!id && spool_append(SPOOL_STACK, record, sizeof(*record) + frame_bytes))
        id = ids_add(&written, digest);
    return id;
}

/* Turns addresses into places in modules. Returns the stack's id, or 0. */
static uint32_t describe(void *const *addresses, int depth)
{
    struct spool_stack *record =
        malloc(sizeof(*record) + (MAX_DEPTH + python.depth) * sizeof(struct spool_frame));

    modules_refresh(forget_code);
    if (record)
        record->depth = 0;
    for (int i = 0; i < depth; i++) {
        struct module_place place = modules_locate((uintptr_t)addresses[i]);

        if (!place.permanent)
            may_unload = true;
        if (record && !place.own)
            record->frames[record->depth++] = place.frame;
    }
    if (record && python.depth)
        record->depth = python_merge(&python, record->frames, MAX_DEPTH);
    uint32_t id = record ? write_stack(record) : 0;
    free(record);
    return id;
}

static bool has_addresses(const struct known_stack *stack, void *const *addresses, int depth)
{
    return stack->depth == depth &&
           !memcmp(stack->addresses, addresses, (size_t)depth * sizeof(*addresses));
}

static uint32_t current_id(const struct known_stack *stack)
{
    uint64_t label = stack->label;

    return label >> 32 == era ? (uint32_t)label : 0;
}

static struct known_stack *_Atomic *recent_slot(uint64_t hash)
{
    return &recent[hash * SCRAMBLE >> (64 - RECENT_BITS)];
}

/* NULL when out of memory. */
static struct known_stack *find_or_add(void *const *addresses, int depth, uint64_t hash)
{
    size_t bytes = (size_t)depth * sizeof(*addresses);
    size_t python_bytes = (size_t)python.depth * sizeof(*python.frames);
    struct known_stack *stack;

    for (int i = 0; i < python.depth; i++)
        hash = (hash + python.frames[i]) * SCRAMBLE;
    for (stack = map_get(&known, hash); stack; stack = stack->same_hash)
        if (has_addresses(stack, addresses, depth) && stack->python_depth == python.depth &&
            !memcmp(stack->addresses + depth, python.frames, python_bytes))
            return stack;
    if (!(stack = malloc(sizeof(*stack) + bytes + python_bytes)))
        return NULL;
    *stack = (struct known_stack){map_get(&known, hash), 0, depth, python.depth};
    memcpy(stack->addresses, addresses, bytes);
    memcpy(stack->addresses + depth, python.frames, python_bytes);
    if (map_put(&known, hash, stack))
        return stack;
    free(stack);
    return NULL;
}

/* The first stack that runs through an interpreter is a new one, so it comes here. */
static void look_for_python(void)
{
    static _Atomic uint64_t changes_seen;
    uint64_t changes = modules_change_count();

    if (changes != changes_seen)
        python_look_for_interpreter();
    changes_seen = changes;
}

static uint32_t intern_slowly(void *const *addresses, int depth, uint64_t hash)
{
    GUEST_NO_CANCEL;

    if (!python_interpreter())
        look_for_python();
    if (!acquire())
        return 0;
    python_capture(&python);
    struct known_stack *stack = find_or_add(addresses, depth, hash);
    uint32_t id = stack ? current_id(stack) : 0;

    if (!id)
        id = describe(addresses, depth);
    if (stack) {
        stack->label = (uint64_t)era << 32 | id;
        *recent_slot(hash) = stack;
    }
    release();
    return id;
}

void record_with_python_frames(void (*use)(const struct python_stack *))
{
    if (!python_interpreter())
        look_for_python();
    if (!acquire())
        return;
    python_capture(&python);
    use(&python);
    release();
}

static void catch_up_with_loader(void)
{
    static _Atomic uint64_t changes_seen;
    uint64_t changes = modules_change_count();

    if (changes == changes_seen || !acquire())
        return;
    modules_refresh(forget_code);
    changes_seen = changes;
    release();
}

uint32_t record_capture_stack(void)
{
    GUEST_NEED_STACK(record_capture_stack, ());
    void *addresses[MAX_DEPTH];
    uint64_t hash = 0;

    /* First, since the rules of unloaded code would be wrong for new code in its place. */
    if (may_unload)
        catch_up_with_loader();
    int depth = unwind_here(addresses, MAX_DEPTH);
    if (depth <= 0)
        return 0;
    for (int i = 0; i < depth; i++)
        hash = (hash << 7 | hash >> 57) + (uintptr_t)addresses[i];

    /* In Python, the same addresses can stand for many lines. */
    const struct known_stack *stack = python_interpreter() ? NULL : *recent_slot(hash);
    uint32_t id = stack && has_addresses(stack, addresses, depth) ? current_id(stack) : 0;
    return id ? id : intern_slowly(addresses, depth, hash);
}

void stack_restart(void)
{
    pthread_mutex_lock(&lock);
    era++;
    modules_restart();
    python_restart();
    ids_clear(&written);
    pthread_mutex_unlock(&lock);
}

void stack_abandon(void)
{
    lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    known = (struct map){0};
    written = (struct ids){0};
    walk_abandon();
    era++;
    modules_abandon();
    python_abandon();
}
