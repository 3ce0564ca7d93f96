#include "record/walk.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/speed.h"
#include "base/spinlock.h"

#define FIRST_SLOTS 1024
#define GUESS_ROW_BITS 8
#define GUESSED_FRAMES 128
#define SCRAMBLE UINT64_C(0x9e3779b97f4a7c15)
#define LOWEST_CODE 4096
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread")))

struct slot {
    _Atomic uintptr_t address; /* set last, and never changed */
    _Atomic struct walk_rule rule;
};

/* Threads read it with no lock, so a table that has been outgrown is never freed. */
struct table {
    struct table *outgrown;
    size_t mask, count;
    struct slot slots[];
};

static struct table *_Atomic table;
static struct spinlock writing;

/* The slots that the last walk from the same stack pointer went through. A lookup by hash
 * cannot start until the frame before it is done, but these can all be loaded at once, which counts
 * in a framework's deep stacks. Each is only a guess, so threads share them with no lock. */
static struct slot *_Atomic guesses[1 << GUESS_ROW_BITS][GUESSED_FRAMES];

static struct slot *slot_for(struct table *in, uintptr_t address)
{
    for (size_t at = address * SCRAMBLE >> 40;; at++) {
        struct slot *slot = &in->slots[at & in->mask];
        uintptr_t held = atomic_load_explicit(&slot->address, memory_order_acquire);

        if (held == address || !held)
            return slot;
    }
}

static void put(struct table *in, uintptr_t address, struct walk_rule rule)
{
    struct slot *slot = slot_for(in, address);

    in->count += !slot->address;
    slot->rule = rule;
    slot->address = address;
}

static bool make_room(void)
{
    struct table *old = table;

    if (old && old->count < old->mask / 2)
        return true;
    size_t slots = old ? 2 * (old->mask + 1) : FIRST_SLOTS;
    struct table *grown = calloc(1, sizeof(*grown) + slots * sizeof(struct slot));
    if (!grown)
        return false;
    grown->outgrown = old;
    grown->mask = slots - 1;
    for (size_t i = 0; old && i <= old->mask; i++)
        if (old->slots[i].address)
            put(grown, old->slots[i].address, old->slots[i].rule);
    table = grown;
    return true;
}

/* A thread that finds another writing does not wait: it asks again next time. */
SLOW_PATH static struct walk_rule remember(uintptr_t address, struct walk_rule rule)
{
    if (spinlock_try(&writing)) {
        if (make_room())
            put(table, address, rule);
        spinlock_give(&writing);
    }
    return rule;
}

static bool is_slot_of(struct slot *slot, uintptr_t address)
{
    return slot && atomic_load_explicit(&slot->address, memory_order_acquire) == address;
}

static struct walk_rule known_rule(uintptr_t address, struct slot *_Atomic *guess)
{
    struct slot *slot = atomic_load_explicit(guess, memory_order_acquire);

    if (__builtin_expect(is_slot_of(slot, address), 1)) {
        struct walk_rule rule = atomic_load_explicit(&slot->rule, memory_order_relaxed);

        /* A forgotten rule is learnt again in the newest table only. */
        if (__builtin_expect(rule.step != WALK_UNKNOWN, 1))
            return rule;
    }
    struct table *in = atomic_load_explicit(&table, memory_order_acquire);
    slot = in ? slot_for(in, address) : NULL;
    /* Another thread may just have filled a slot that was free. */
    if (!is_slot_of(slot, address))
        return (struct walk_rule){.step = WALK_UNKNOWN};
    atomic_store_explicit(guess, slot, memory_order_release);
    return atomic_load_explicit(&slot->rule, memory_order_relaxed);
}

/* The kernel reads the signal mask before it refuses the operation, so this needs no descriptor. */
bool walk_can_read(uintptr_t address)
{
    int saved_errno = errno;
    bool readable = syscall(SYS_rt_sigprocmask, -1, address, NULL, 8) && errno != EFAULT;

    errno = saved_errno;
    return readable;
}

/* cgo runs C on the thread's stack and leaves the frame pointer in the goroutine's, which Go does
 * not move during the call. Nothing vouches for that pointer, so each frame is tested first. */
UNINSTRUMENTED static int follow_go(uintptr_t bp, void **addresses, int capacity)
{
    int depth = 0;

    while (depth < capacity && bp && bp % sizeof(bp) == 0 && walk_can_read(bp) &&
           walk_can_read(bp + sizeof(bp))) {
        const uintptr_t *frame = (const uintptr_t *)bp;

        if (frame[1] < LOWEST_CODE)
            break;
        addresses[depth++] = (void *)frame[1];
        bp = frame[0] > bp ? frame[0] : 0;
    }
    return depth;
}

UNINSTRUMENTED SLOW_PATH FAST_PATH int walk_stack(void **addresses, uintptr_t *stack_pointers,
                                                  int capacity,
                                                  struct walk_rule (*find_rule)(uintptr_t address))
{
    const uintptr_t *frame = __builtin_frame_address(0);
    uintptr_t bp = frame[0], address = frame[1], sp = (uintptr_t)(frame + 2);
    struct slot *_Atomic *row = guesses[sp * SCRAMBLE >> (64 - GUESS_ROW_BITS)];
    int depth = 0;

    while (depth < capacity && address >= LOWEST_CODE) {
        struct walk_rule rule = known_rule(address, &row[depth & (GUESSED_FRAMES - 1)]);

        if (rule.step == WALK_UNKNOWN)
            rule = remember(address, find_rule(address));
        if (stack_pointers)
            stack_pointers[depth] = sp;
        addresses[depth++] = (void *)address;
        if (rule.step == WALK_GO && !stack_pointers)
            return depth + follow_go(bp, addresses + depth, capacity - depth);
        if (rule.step > WALK_FROM_BP)
            return rule.step == WALK_UNSUPPORTED ? -1 : depth;
        sp = (rule.step == WALK_FROM_SP ? sp : bp) + (uintptr_t)(intptr_t)rule.size;
        address = ((const uintptr_t *)sp)[-1];
        if (rule.saved_bp)
            bp = *(const uintptr_t *)(sp + (uintptr_t)(intptr_t)rule.saved_bp);
    }
    return depth;
}

void walk_forget(uintptr_t start, uintptr_t end)
{
    spinlock_take(&writing);
    for (struct table *in = table; in; in = in->outgrown)
        for (struct slot *slot = in->slots; slot <= in->slots + in->mask; slot++)
            if (start <= slot->address && slot->address <= end)
                slot->rule = (struct walk_rule){.step = WALK_UNKNOWN};
    spinlock_give(&writing);
}

/* A table is whole at every moment, so the child keeps it. */
void walk_abandon(void)
{
    writing = (struct spinlock){0};
}
