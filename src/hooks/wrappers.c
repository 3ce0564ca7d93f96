/* The exported wrappers, made from table.h. */
#include <cuda.h>

#include "base/clock.h"
#include "base/guest.h"
#include "base/speed.h"
#include "hooks/auto_free.h"
#include "hooks/cached.h"
#include "hooks/capture.h"
#include "hooks/context.h"
#include "hooks/ledger.h"
#include "hooks/lookup.h"
#include "hooks/peers.h"
#include "hooks/primary.h"
#include "hooks/session.h"
#include "hooks/use/use.h"
#include "runtime/array_size.h"

/* A stream by a name that means the same in every entry point. */
#define NAMED(stream) ((stream) ? (stream) : per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY)

/* The bodies. Each makes `call`, the program's own, or stands in for it, and sets `result`. */

/* Empties the cache and tries again on out-of-memory, and notices faults. */
#define WATCH(call, ...)                             \
    if ((result = (call)) && session_failed(result)) \
    result = (call)

#define THEN(call, on_success) \
    WATCH(call, );             \
    if (!result) {             \
        on_success;            \
    }

#define CREATE(call, on_success) \
    session_prepare();           \
    THEN(call, on_success)

#define SERVE(call, served) \
    if (!(served))          \
    result = (call)

#define TRACK(call, its_key, ...)                                 \
    struct record_call noted = ledger_begin();                    \
    uint64_t began_ns = noted.on ? clock_ns(CLOCK_MONOTONIC) : 0; \
    WATCH(call, );                                                \
    record_driver_leave(&noted);                                  \
    if (!result || result == CUDA_ERROR_OUT_OF_MEMORY)            \
    ledger_allocated(                                             \
        &noted, result,                                           \
        &(struct ledger_item){.key = result ? 0 : (its_key), .began_ns = began_ns, __VA_ARGS__})

#define UNTRACK(call, table, key)                               \
    struct ledger_release release = ledger_release(table, key); \
    result = ledger_released(&release, (call))

#define UNMAP(call, address, bytes)                                    \
    struct ledger_unmapping *unmapping = ledger_unmap(address, bytes); \
    result = ledger_unmapped(unmapping, (call))

#define END(call, context, ending, device)                         \
    struct context_end end = context_end(context, ending, device); \
    result = context_ended(&end, (call))

#define RETAIN(call, device, retained, on_success)                      \
    session_prepare();                                                  \
    struct primary_call change = primary_begin(device, PRIMARY_RETAIN); \
    WATCH(call, );                                                      \
    primary_finish(&change, result, retained);                          \
    if (!result) {                                                      \
        on_success;                                                     \
    }

#define LET_GO(call, device, how, on_success)                \
    struct primary_call change = primary_begin(device, how); \
    if (!(result = (call))) {                                \
        on_success;                                          \
    }                                                        \
    primary_finish(&change, result, NULL)

#define BEGIN_CAPTURE(call, stream)                  \
    struct capture *capture = capture_begin(stream); \
    result = capture_begun(capture, (call))

#define END_CAPTURE(call, stream)                  \
    struct capture *capture = capture_end(stream); \
    result = capture_ended(capture, (call))

#define WATCH_IS_VITAL false
#define TRACK_IS_VITAL false
#define UNTRACK_IS_VITAL false
#define UNMAP_IS_VITAL false
#define THEN_IS_VITAL true
#define CREATE_IS_VITAL true
#define SERVE_IS_VITAL true
#define END_IS_VITAL true
#define RETAIN_IS_VITAL true
#define LET_GO_IS_VITAL true
#define BEGIN_CAPTURE_IS_VITAL true
#define END_CAPTURE_IS_VITAL true

/* SHORTCUT(id) is the function that a row tries first: the one named here, or else NO_SHORTCUT. */
#define SHORTCUT_MemAlloc_v2 , cached_alloc_at_once
#define SHORTCUT_MemFree_v2 , cached_free_at_once
#define NO_SHORTCUT(...) false
#define SECOND(first, second, ...) second
#define SECOND_OF(...) SECOND(__VA_ARGS__)
#define SHORTCUT(id) SECOND_OF(SHORTCUT_##id, NO_SHORTCUT, )
#define APPLY(function, arguments) function arguments

/* The label keeps cuda.h's renaming macros and declarations out of the way. A call that comes back
 * while one of ours is under way is another interposer's or CUPTI's, and goes to the driver. */
/* NOLINTBEGIN(bugprone-macro-parentheses): parameter and argument lists come in their own. */
#define ROW(id, name, is_per_thread, since, until, parameters, arguments, BODY, ...)             \
    __attribute__((visibility("default"))) CUresult wrap_##id parameters __asm__("cu" #id);      \
    CUresult wrap_##id parameters                                                                \
    {                                                                                            \
        if (APPLY(SHORTCUT(id), arguments))                                                      \
            return CUDA_SUCCESS;                                                                 \
        GUEST_ENTER(wrap_##id, arguments);                                                       \
        __attribute__((unused)) const bool per_thread = is_per_thread;                           \
        bool *inside = THREAD_ADDRESS(loader_inside), nested = *inside;                          \
        CUresult(*real) parameters = nested ? lookup_direct(HOOK_##id) : lookup_next(HOOK_##id); \
        CUresult result;                                                                         \
                                                                                                 \
        if (!real)                                                                               \
            return CUDA_ERROR_NOT_INITIALIZED;                                                   \
        if (nested || !loader_preloaded())                                                       \
            return real arguments;                                                               \
        *inside = true;                                                                          \
        auto_free_before(HOOK_##id, "the program calls cu" #name);                               \
        BODY(real arguments, __VA_ARGS__);                                                       \
        if (result == CUDA_ERROR_OUT_OF_MEMORY && use_tracking)                                  \
            use_note_out_of_memory();                                                            \
        *inside = false;                                                                         \
        return result;                                                                           \
    }
HOOK_TABLE
#undef ROW
/* NOLINTEND(bugprone-macro-parentheses) */

const struct hook hook_table[HOOK_COUNT] = {
#define ROW(id, name, per_thread, since, until, parameters, arguments, BODY, ...) \
    {"cu" #id, "cu" #name, wrap_##id, since, until, per_thread, BODY##_IS_VITAL},
    HOOK_TABLE
#undef ROW
};
