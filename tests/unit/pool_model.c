/* Seeded random operations against a model: alone, on 16 threads, and with each call to the back
 * end and each allocation of host memory failing in turn. */
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "tests/unit/pool_mock.h"

#define BLOCKS 24
#define THREADS 16
#define MODES POOL_OFF /* those before it cache */

static atomic_int host_countdown; /* to the allocation that fails; 0 for none */

#define FAILING(name, parameters, arguments)                                         \
    void *__real_##name parameters;                                                  \
    void *__wrap_##name parameters;                                                  \
    void *__wrap_##name parameters                                                   \
    {                                                                                \
        return host_countdown && !--host_countdown ? NULL : __real_##name arguments; \
    }

FAILING(malloc, (size_t bytes), (bytes))
FAILING(calloc, (size_t count, size_t bytes), (count, bytes))
FAILING(reallocarray, (void *old, size_t count, size_t bytes), (old, count, bytes))

struct owned {
    uint64_t address, bytes;
    int context;
    bool pinned, held, locked;
    struct mock_stream *stream; /* the one that may use it */
};

/* One thread's program. */
struct actor {
    unsigned seed;
    int steps;
    bool library; /* whether all is in the library's order for now */
    bool faults;  /* whether a failure is being injected */
    pthread_t thread;
    struct owned blocks[BLOCKS];
};

static struct actor actors[THREADS];
static int actor_count;
static pthread_mutex_t owners_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t context_lock = PTHREAD_RWLOCK_INITIALIZER; /* of the last context */

static unsigned below(struct actor *actor, unsigned limit)
{
    return (unsigned)rand_r(&actor->seed) % limit;
}

/* Gives the actor a block that must overlap nobody's, or with a zeroed one takes it away. */
static void set_owned(struct owned *slot, struct owned block)
{
    pthread_mutex_lock(&owners_lock);
    for (int i = 0; block.address && i < actor_count * BLOCKS; i++) {
        const struct owned *other = &actors[i / BLOCKS].blocks[i % BLOCKS];
        EXPECT(other == slot || block.address >= other->address + other->bytes ||
               other->address >= block.address + block.bytes);
    }
    *slot = block;
    pthread_mutex_unlock(&owners_lock);
}

static void allocate(struct actor *actor, struct owned *slot, int context, uint64_t bytes)
{
    struct pool_request request = {
        .context = CONTEXT(context),
        .bytes = bytes,
        .memory = below(actor, 8) ? MEMORY_DEVICE : MEMORY_PINNED,
        .order = below(actor, POOL_ORDER_CONTEXT),
    };
    struct owned block = {.bytes = request.bytes, .context = context, .held = true};

    if (actor->library)
        request.order = POOL_ORDER_LIBRARY;
    block.pinned = request.memory == MEMORY_PINNED;
    request.flags = block.pinned ? below(actor, 5) : 0;
    request.stream = block.stream =
        STREAM(context, request.order == POOL_ORDER_LIBRARY ? 0 : below(actor, STREAMS));

    int status = pool_alloc(pool, &request, &block.address);
    if (status) {
        EXPECT(status == POOL_OUT_OF_MEMORY || actor->faults);
        return;
    }
    bool at_once = request.order == POOL_ORDER_HOST || block.pinned;
    EXPECT(block.address % 512 == 0);
    EXPECT(mock_can_reach(CONTEXT(context)->device, block.address, block.bytes));
    EXPECT(mock_is_safe(block.address, block.bytes, at_once ? NULL : block.stream));
    set_owned(slot, block);
    mock_queue_work(block.stream, block.address, block.bytes);
}

static void give_back(struct actor *actor, struct owned *slot, bool unlock)
{
    struct owned block = *slot;
    struct pool_release release = {.address = block.address,
                                   .pinned = block.pinned,
                                   .unlock = unlock,
                                   .order = below(actor, POOL_ORDER_CONTEXT + 1),
                                   .stream = block.stream};

    if (actor->library)
        release.order = POOL_ORDER_LIBRARY;
    if (release.order == POOL_ORDER_LIBRARY && block.stream != STREAM(block.context, 0))
        release.order = POOL_ORDER_HOST;
    set_owned(slot, (struct owned){0});

    int status = pool_free(pool, &release);
    if (status && release.order == POOL_ORDER_STREAM) {
        /* The owner still has it, unless the mock has freed it in spite of failing. */
        EXPECT(actor->faults);
        release.order = POOL_ORDER_HOST;
        pool_free(pool, &release);
    }
    EXPECT(!status || actor->faults);
    block.held = false;
    if (block.locked && !unlock)
        set_owned(slot, block);
}

static void toggle_lock(struct actor *actor, struct owned *slot)
{
    struct owned block = *slot;

    block.locked = !block.locked;
    set_owned(slot, block.held ? block : (struct owned){0});
    EXPECT(!pool_set_lock(pool, block.address, block.locked, REASON_EXPLICIT) || actor->faults);
}

static void inspect(struct actor *actor, const struct owned *block)
{
    uint64_t inside = block->address + below(actor, (unsigned)block->bytes);
    struct pool_block_info info;

    EXPECT(pool_find(pool, inside, &info));
    EXPECT(info.address == block->address && info.bytes == block->bytes);
    EXPECT(info.held == block->held && info.locked == block->locked);
    EXPECT(inside == block->address || TRY_FREE(inside) == POOL_INTERIOR);
}

static void use_block(struct actor *actor, struct owned *slot, int context)
{
    unsigned choice = below(actor, 10);
    uint64_t bytes = slot->bytes;

    if (!slot->address)
        allocate(actor, slot, context, 1 + below(actor, 1U << (6 + below(actor, 21))));
    else if (choice < 7)
        give_back(actor, slot, !slot->held || choice < 3);
    else if (choice < 8)
        toggle_lock(actor, slot);
    else
        inspect(actor, slot);

    /* Programs often ask at once for the size that they have freed. */
    if (bytes && !slot->address && choice % 2)
        allocate(actor, slot, context, bytes);

    /* And again and again, which without a trace is the fast path. */
    actor->library = !mock_observing && choice < 4;
    for (int i = 0; actor->library && slot->held && !slot->locked && i < 4; i++) {
        bytes = slot->bytes;
        give_back(actor, slot, true);
        allocate(actor, slot, context, bytes);
    }
    actor->library = false;
}

/* The program keeps its own threads out of the context. The pool's trimming, which any other
 * thread may set off, is kept out by the pause, as in the hooks. */
static void reset_last_context(void)
{
    int last = CONTEXTS - 1;

    pthread_rwlock_wrlock(&context_lock);
    for (int i = 0; i < actor_count; i++)
        for (int slot = last; slot < BLOCKS; slot += CONTEXTS)
            set_owned(&actors[i].blocks[slot], (struct owned){0});
    struct account *paused = pool_begin_teardown(pool, CONTEXT(last));
    mock_reset(CONTEXT(last));
    pool_forget_context(pool, CONTEXT(last));
    pool_end_teardown(pool, paused);
    while (pool_set_library_stream(pool, CONTEXT(last), STREAM(last, 0)))
        EXPECT(actors->faults);
    pthread_rwlock_unlock(&context_lock);
}

static void use_some_block(struct actor *actor)
{
    unsigned slot = below(actor, BLOCKS);
    int context = (int)slot % CONTEXTS;

    if (context == CONTEXTS - 1)
        pthread_rwlock_rdlock(&context_lock);
    use_block(actor, &actor->blocks[slot], context);
    if (context == CONTEXTS - 1)
        pthread_rwlock_unlock(&context_lock);
}

static void step(struct actor *actor)
{
    unsigned choice = below(actor, 200);
    int context = (int)below(actor, CONTEXTS);

    if (choice < 175) {
        use_some_block(actor);
    } else if (choice < 190) {
        mock_finish_work(STREAM(context, below(actor, STREAMS)));
    } else if (choice < 194) {
        mock.now_ns += below(actor, 20) * NS_PER_SECOND;
        pool_keep_headroom(pool, CONTEXT(context));
    } else if (choice < 196) {
        mock_gc(context - 1);
    } else if (choice < 198 && !actor->faults) {
        struct account *paused = pool_pause(pool, CONTEXT(context % DEVICES));
        use_some_block(actor);
        pool_resume(pool, paused);
    } else if (choice < 199) {
        pool_add_peer(pool, CONTEXT(1), CONTEXT(0));
    } else {
        reset_last_context();
    }
}

static void *act(void *argument)
{
    struct actor *actor = argument;

    for (int i = 0; i < actor->steps; i++) {
        step(actor);
        if (i % (actor_count > 1 ? 100 : mock_observing ? 1 : 5) == 0)
            mock_check();
    }
    return NULL;
}

static void finish(void)
{
    for (struct actor *actor = actors; actor < actors + actor_count; actor++)
        for (struct owned *slot = actor->blocks; slot < actor->blocks + BLOCKS; slot++)
            if (slot->address)
                give_back(actor, slot, true);
    mock_finish();
}

START_TEST(random_operations_agree_with_the_model)
{
    /* From a device that is often full to one that never is. */
    mock_start(_i % MODES, (64 * MIB) << (_i / MODES % 4 * 2));
    mock_observing = _i < 4 * MODES;
    actor_count = 1;
    actors[0] = (struct actor){.seed = (unsigned)_i, .steps = 10000};
    act(actors);
    ck_assert_uint_gt(mock_observing ? mock.events[EVENT_ALLOC] : mock.all_calls, 2000);
    finish();
}
END_TEST

START_TEST(sixteen_threads_agree_with_the_model)
{
    mock_start(_i % MODES, _i < MODES ? GIB : 80 * GIB);
    mock_observing = _i < MODES;
    actor_count = THREADS;
    for (unsigned i = 0; i < THREADS; i++)
        actors[i] = (struct actor){.seed = i, .steps = 1500};
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&actors[i].thread, NULL, act, &actors[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(actors[i].thread, NULL);
    finish();
}
END_TEST

static _Atomic uint64_t last_taken;
static atomic_int unfreed;

/* Frees whichever block was taken last, so threads take one another's blocks and often free twice.
 * The counts are relaxed, or they would hide races from the sanitizer. */
static void *race(void *unused)
{
    for (int i = 0; i < 5000; i++) {
        uint64_t own = ALLOC(KIB, .order = POOL_ORDER_LIBRARY);
        uint64_t other = atomic_exchange_explicit(&last_taken, own, memory_order_relaxed);
        int freed = !TRY_FREE(own, .order = POOL_ORDER_LIBRARY);

        if (other != own)
            freed += !TRY_FREE(other, .order = POOL_ORDER_LIBRARY);
        atomic_fetch_add_explicit(&unfreed, 1 - freed, memory_order_relaxed);
        if (i % 500 == 0)
            mock_check();
    }
    return unused;
}

START_TEST(racing_frees_succeed_once_each)
{
    mock_start(_i % MODES, GIB);
    mock_observing = _i < MODES;
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&actors[i].thread, NULL, race, NULL), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(actors[i].thread, NULL);
    ck_assert_int_eq(unfreed, 0);
    mock_finish();
}
END_TEST

START_TEST(every_failure_leaves_the_pool_sound)
{
    static const int failures[] = {FAULT, POOL_OUT_OF_MEMORY, POOL_NO_HOST_MEMORY};
    int failure = failures[_i / MODES], nth = 0;
    bool failed = true;

    actor_count = 1;
    while (failed) {
        mock_start(_i % MODES, 256 * MIB);
        actors[0] = (struct actor){.seed = 7, .steps = 150, .faults = true};
        mock.failure = failure;
        if (failure == POOL_NO_HOST_MEMORY)
            host_countdown = ++nth;
        else
            mock.countdown = ++nth;
        act(actors);
        failed = !atomic_exchange(&host_countdown, 0) && !mock.countdown;
        mock.countdown = 0;
        finish();
    }
    ck_assert_int_gt(nth, 40);
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_loop_test(tests, random_operations_agree_with_the_model, 0, 8 * MODES);
    tcase_add_loop_test(tests, sixteen_threads_agree_with_the_model, 0, 2 * MODES);
    tcase_add_loop_test(tests, racing_frees_succeed_once_each, 0, 2 * MODES);
    tcase_add_loop_test(tests, every_failure_leaves_the_pool_sound, 0, 3 * MODES);
}
