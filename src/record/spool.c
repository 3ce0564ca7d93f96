#include "record/spool.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lock_order.h"
#include "base/message.h"
#include "record/backlog.h"
#include "record/record.h"
#include "record/ring.h"

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static struct ring ring;
static struct backlog backlog;
static _Atomic uint64_t start_ns;
static uint64_t id_before_trace;
_Atomic uint64_t spool_last_id;
static struct spool_gap gap; /* `lost` is the count when it began */
static bool in_gap;
static _Thread_local uint32_t thread_id;

uint32_t spool_thread(void)
{
    if (!thread_id)
        thread_id = (uint32_t)syscall(SYS_gettid);
    return thread_id;
}

uint64_t spool_time(uint64_t monotonic_ns)
{
    return monotonic_ns > start_ns ? monotonic_ns - start_ns : 0;
}

/* Takes the lock if there is a spool to use. */
static bool acquire(void)
{
    if (!mutex_take_unless_held(&lock, LOCK_SPOOL))
        return false;
    if (ring.header)
        return true;
    mutex_give(&lock, LOCK_SPOOL);
    return false;
}

static bool counts_as_lost(enum spool_type type, const void *payload)
{
    return type == SPOOL_EVENT && ((const struct event *)payload)->kind != EVENT_SAMPLE;
}

static void try_to_close_gap(void)
{
    for (struct backlog_entry *entry; (entry = backlog.oldest); backlog_remove(&backlog, entry)) {
        if (!ring_append(&ring, entry->type, entry->payload, entry->bytes))
            return;
        ring.header->lost -= counts_as_lost(entry->type, entry->payload);
    }
    struct spool_gap closed = {gap.start_ns, spool_time(clock_ns(CLOCK_MONOTONIC)),
                               ring.header->lost - gap.lost};
    if (!ring_append(&ring, SPOOL_GAP, &closed, sizeof(closed)))
        return;
    in_gap = false;
    ring.header->gap_open = backlog.incomplete;
}

static bool append(enum spool_type type, const void *payload, size_t bytes)
{
    if (in_gap)
        try_to_close_gap();
    if (!in_gap && ring_append(&ring, type, payload, bytes))
        return true;
    if (!in_gap) {
        in_gap = true;
        gap.start_ns = spool_time(clock_ns(CLOCK_MONOTONIC));
        gap.lost = ring.header->lost;
        ring.header->gap_open = 1;
    }
    /* Counted now, in case the program never gets to write its backlog. */
    ring.header->lost += counts_as_lost(type, payload);
    return backlog_add(&backlog, type, payload, bytes);
}

bool spool_append(enum spool_type type, const void *payload, size_t bytes)
{
    if (!acquire())
        return false;
    bool kept = append(type, payload, bytes);
    mutex_give(&lock, LOCK_SPOOL);
    return kept;
}

uint64_t spool_append_event(struct event *event)
{
    if (!event->thread)
        event->thread = spool_thread();
    if (!acquire())
        return 0;
    uint64_t id = spool_event_count() + 1;
    atomic_store_explicit(&spool_last_id, id, memory_order_relaxed);
    event->id = id - id_before_trace;
    if (event_kinds[event->kind].ref != LEVEL_NONE)
        event->ref = event->ref > id_before_trace ? event->ref - id_before_trace : 0;
    event->time_ns = spool_time(clock_ns(CLOCK_MONOTONIC));
    if (in_gap || !ring_append_event(&ring, event))
        append(SPOOL_EVENT, event, sizeof(*event));
    mutex_give(&lock, LOCK_SPOOL);
    return id;
}

uint64_t record_last_old_event(void)
{
    if (!acquire())
        return 0;
    uint64_t id = id_before_trace;
    mutex_give(&lock, LOCK_SPOOL);
    return id;
}

void record_count_lost(void)
{
    if (!acquire())
        return;
    ring.header->lost++;
    mutex_give(&lock, LOCK_SPOOL);
    MESSAGE_ONCE("the host is out of memory, so the trace lacks some allocations");
}

int spool_create(const char *trace, const struct options *options)
{
    mutex_take(&lock, LOCK_SPOOL);
    int error = ring_create(&ring, trace, options->spool_dir, options->max_trace_size);
    if (!error) {
        start_ns = ring.header->start_monotonic_ns;
        id_before_trace = spool_event_count();
        in_gap = false;
    }
    mutex_give(&lock, LOCK_SPOOL);
    return error;
}

const char *spool_path(void)
{
    return ring.path;
}

void spool_give_up_on_writer(const char *why)
{
    if (!acquire())
        return;
    snprintf(ring.header->writer_error, sizeof(ring.header->writer_error), "%s", why);
    ring.header->writer_state = SPOOL_WRITER_FAILED;
    mutex_give(&lock, LOCK_SPOOL);
}

bool spool_flush(void)
{
    if (!acquire())
        return false;
    if (in_gap)
        try_to_close_gap();
    bool drained = !in_gap && ring_wait_drained(&ring);
    mutex_give(&lock, LOCK_SPOOL);
    return drained;
}

void record_watch_device(int ordinal, const uint8_t uuid[16])
{
    if (!acquire())
        return;
    struct spool_nvml *nvml = &ring.header->nvml;
    uint32_t count = nvml->device_count;
    if (count < SPOOL_WATCHED_DEVICES) {
        nvml->devices[count].ordinal = ordinal;
        memcpy(nvml->devices[count].uuid, uuid, sizeof(nvml->devices[count].uuid));
        nvml->device_count = count + 1;
    }
    mutex_give(&lock, LOCK_SPOOL);
}

void record_ask_for_nvml(void)
{
    if (!record_active || !acquire())
        return;
    ring_ask_for_nvml(&ring);
    mutex_give(&lock, LOCK_SPOOL);
}

void spool_finish(enum spool_program_state state, int exit_status)
{
    /* If this thread already holds the lock, it was interrupted and will never continue. The head
     * is whole at every moment, but the backlog may not be. */
    bool interrupted = !mutex_take_unless_held(&lock, LOCK_SPOOL);

    if (ring.header) {
        if (in_gap && !interrupted)
            try_to_close_gap();
        ring.header->end_ns = spool_time(clock_ns(CLOCK_MONOTONIC));
        ring_ask_for_nvml(&ring);
        ring.header->exit_status = exit_status;
        ring.header->program_state = state;
        ring_wait_finished(&ring);
        ring_unmap(&ring);
    }
    if (!interrupted) {
        backlog_clear(&backlog);
        mutex_give(&lock, LOCK_SPOOL);
    }
}

void spool_abandon(void)
{
    lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    ring.header = NULL;
    backlog = (struct backlog){0};
    thread_id = 0;
}
