/* A back end for the pool's tests, and an observer that checks what the pool emits. Work on its
 * streams never finishes until something waits for it. */
#ifndef GPUHEAP_TESTS_POOL_MOCK_H
#define GPUHEAP_TESTS_POOL_MOCK_H

#include "pool/pool.h"
#include "tests/unit/unit.h"

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

/* Check's own assertions write to a file each time that they pass. */
#define EXPECT(condition) ((condition) ? (void)0 : ck_abort_msg("failed: %s", #condition))

#define DEVICES 2
#define CONTEXTS 3 /* on devices 0, 1 and 0 */
#define STREAMS 3  /* in each context; the first is the library's */
#define FAULT 700

struct mock_stream {
    uint64_t queued, done;
    uint64_t after[CONTEXTS * STREAMS]; /* the work of other streams that it waits for */
};

struct mock_context {
    int device;
    struct mock_stream streams[STREAMS];
};

enum mock_call {
    CALL_ALLOC,
    CALL_FREE,
    CALL_FILL,
    CALL_WAIT,
    CALL_FENCE,
    CALL_CREATE,
    CALL_RELEASE,
    CALL_MAP,
    CALL_UNMAP,
    CALL_INFO,
    CALL_EVENT, /* to the observer; not counted */
    CALL_OTHER,
    CALL_KINDS
};

struct mock {
    struct mock_context contexts[CONTEXTS];
    uint64_t capacity;
    uint64_t used[DEVICES];
    uint64_t pinned;
    _Atomic uint64_t now_ns;
    bool no_virtual_memory;
    bool publishes_early;  /* a free's events, before the back end has accepted it */
    uint64_t next_address; /* of the next allocation; 0 to let the mock choose */

    int countdown; /* to the call that fails; 0 for none */
    int failure;
    void (*during[CALL_KINDS])(void); /* runs once, inside the next call of its kind */

    unsigned calls[CALL_KINDS], all_calls;
    unsigned fences, reused_fences, reservations;
    unsigned unwaited_frees; /* of memory that work still used */
    unsigned char filled_with;

    uint64_t live_in_trace, reserved_in_trace;
    unsigned events[EVENT_SAMPLE + 1];
    struct event last[EVENT_SAMPLE + 1];
};

extern struct mock mock;
extern const struct pool_observer mock_observer;
extern atomic_bool mock_observing;
extern struct options settings;
extern struct pool *pool;

/* Makes `pool` over a fresh mock, with the default settings but for the mode. */
void mock_start(enum pool_mode mode, uint64_t capacity);

/* Has the pool count slabs. The test places its blocks in them through `next_address`. */
void mock_pack_slabs(void);

/* Checks that an empty pool holds nothing, and that the trace agrees; then destroys it. */
void mock_finish(void);

void mock_queue_work(struct mock_stream *stream, uint64_t address, uint64_t bytes);
void mock_finish_work(struct mock_stream *stream);

/* A new block that work on this stream of context 0 is using. */
uint64_t mock_busy_block(int stream, uint64_t bytes);

/* Calls and clears an entry of `mock.during`, if it is set. */
void mock_run_once(void (**place)(void));

/* Whether no work can touch the range before new work on `stream` would, or with NULL at all. */
bool mock_is_safe(uint64_t address, uint64_t bytes, const struct mock_stream *stream);

bool mock_can_reach(int device, uint64_t address, uint64_t bytes);

/* The driver's side of a reset: the context's work, fences and allocations end. */
void mock_reset(struct mock_context *context);

/* Frees an allocation without the pool's knowledge. Fits pool_release.forward. */
int mock_free(uint64_t address, void *stream);

#define CONTEXT(index) (&mock.contexts[index])
#define STREAM(context, index) (&mock.contexts[context].streams[index])

/* In context 0 unless the arguments name another. */
#define TRY_ALLOC(address, ...) mock_alloc((struct pool_request){.bytes = __VA_ARGS__}, (address))
#define ALLOC(...) mock_must_alloc((struct pool_request){.bytes = __VA_ARGS__})
#define TRY_FREE(...) pool_free(pool, &(struct pool_release){.address = __VA_ARGS__})
#define FREE(...) EXPECT(TRY_FREE(__VA_ARGS__) == POOL_OK)

int mock_alloc(struct pool_request request, uint64_t *address);
uint64_t mock_must_alloc(struct pool_request request);
uint64_t mock_gc(int device);
void mock_check(void);

#endif
