#include "record/python/collector.h"

#include <stdatomic.h>

#include "record/python/layout.h"

/* The number of full collections when the interpreter was last seen running. */
static _Atomic size_t full_collections;

static size_t count_full_collections(const struct python *python, const char *collector)
{
    return python_size(collector, python->layout->collector.collecting - PYTHON_GC_STATS_BYTES);
}

void python_note_running(void)
{
    const struct python *python = python_interpreter();

    if (python && python->collector && !python->is_finalizing())
        atomic_store_explicit(&full_collections, count_full_collections(python, python->collector),
                              memory_order_relaxed);
}

/* Shutdown begins with one full collection, while the program's modules are whole, so all that it
 * finds was garbage already. Later ones take the modules apart, with what they rightly held. */
static bool is_first_at_shutdown(const struct python *python, const char *collector)
{
    return python_int(collector, PYTHON_GC_ENABLED) == 1 &&
           count_full_collections(python, collector) == full_collections;
}

enum event_reason python_free_reason(void)
{
    const struct python *python = python_interpreter();

    if (!python || !python->layout)
        return REASON_NONE;
    bool exiting = python->is_finalizing();
    /* Once shutdown has deleted this thread's state, the interpreter's may be gone too. */
    const char *collector = python->thread_state() ? python->collector : NULL;

    if (collector && python_int(collector, python->layout->collector.collecting) == 1 &&
        (!exiting || is_first_at_shutdown(python, collector)))
        return REASON_CYCLE;
    return exiting ? REASON_EXIT : REASON_NONE;
}
