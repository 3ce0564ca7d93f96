#include "record/join.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/lock_order.h"
#include "record/spool.h"

#define CAPACITY 16384
#define EVENTS_A_ROUND (CAPACITY / 4)

/* How long a record waits for its event, and an event for a record that CUPTI may hold back. */
#define RECORD_PATIENCE_NS NS_PER_SECOND
#define EVENT_PATIENCE_NS (60 * NS_PER_SECOND)

/* CUPTI may stamp a record anywhere in the runtime's call, a little before or after ours. */
#define SLACK_NS NS_PER_MS

/* The calls of several threads overlap, so a record's event may not be the nearest. */
#define LOOK_AROUND 8

/* An event, over the time of its call; or a record, at one moment. */
struct item {
    uint64_t address, start_ns, end_ns;
    uint64_t correlation; /* ours or CUPTI's; 0 once it is joined */
    bool release;
};

struct items {
    size_t count;
    struct item all[CAPACITY];
};

/* The latest calls, by correlation. An event may be emitted before its call ends, and by another
 * thread, so its times are looked up only when they are needed. */
static struct call {
    _Atomic uint64_t correlation, start_ns, end_ns;
} calls[CAPACITY];

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static struct items events, records;
static atomic_size_t new_events;

void join_call_begins(uint64_t correlation, uint64_t now_ns)
{
    struct call *call = &calls[correlation % CAPACITY];

    atomic_store_explicit(&call->end_ns, UINT64_MAX - SLACK_NS, memory_order_relaxed);
    if (call->correlation != correlation) {
        atomic_store_explicit(&call->start_ns, now_ns, memory_order_relaxed);
        atomic_store_explicit(&call->correlation, correlation, memory_order_release);
    }
}

void join_call_ends(uint64_t correlation, uint64_t now_ns)
{
    struct call *call = &calls[correlation % CAPACITY];

    if (call->correlation == correlation)
        atomic_store_explicit(&call->end_ns, now_ns, memory_order_relaxed);
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_place(const struct item *a, const struct item *b, bool with_address)
{
    if (a->release != b->release)
        return a->release - b->release;
    return with_address ? compare(a->address, b->address) : 0;
}

/* A thread may lose its processor anywhere in a call, so the calls for one address can overlap. But
 * its allocations still end in their true order, and its frees begin in theirs. */
static uint64_t time_of(const struct item *item)
{
    return item->release ? item->start_ns : item->end_ns;
}

static int by_place_and_time(const void *left, const void *right, void *with_address)
{
    const struct item *a = left, *b = right;
    int order = by_place(a, b, *(bool *)with_address);

    return order ? order : compare(time_of(a), time_of(b));
}

/* Drops the items that are joined, and those that ended before a time. */
static void sweep(struct items *items, uint64_t before_ns)
{
    size_t kept = 0;

    for (size_t i = 0; i < items->count; i++)
        if (items->all[i].correlation && items->all[i].end_ns >= before_ns)
            items->all[kept++] = items->all[i];
    items->count = kept;
}

struct pass {
    bool with_address;
    uint64_t slack_ns;
    size_t next; /* the first event that a later record may still need */
};

static bool covers(const struct pass *pass, const struct item *event, const struct item *record)
{
    return event->correlation && !by_place(event, record, pass->with_address) &&
           event->start_ns <= record->end_ns + pass->slack_ns &&
           record->end_ns <= event->end_ns + pass->slack_ns;
}

/* The last free to begin before the record, or NULL. */
static struct item *find_latest(struct pass *pass, const struct item *record)
{
    while (pass->next < events.count &&
           by_place_and_time(&events.all[pass->next], record, &pass->with_address) <= 0)
        pass->next++;
    for (size_t back = 1; back <= LOOK_AROUND && back <= pass->next; back++)
        if (covers(pass, &events.all[pass->next - back], record))
            return &events.all[pass->next - back];
    return NULL;
}

/* The first event that has no record yet and had not ended before this one, or NULL. */
static struct item *find_earliest(struct pass *pass, const struct item *record)
{
    for (; pass->next < events.count; pass->next++) {
        const struct item *event = &events.all[pass->next];
        int order = by_place(event, record, pass->with_address);

        if (event->correlation &&
            (order > 0 || (!order && event->end_ns + pass->slack_ns >= record->end_ns)))
            break;
    }
    for (size_t at = pass->next; at < pass->next + LOOK_AROUND && at < events.count; at++)
        if (covers(pass, &events.all[at], record))
            return &events.all[at];
    return NULL;
}

/* Joins each record from before `until_ns` to an event that covers its time. */
static void match(bool with_address, uint64_t slack_ns, uint64_t until_ns)
{
    struct pass pass = {with_address, slack_ns, 0};
    bool any = false;

    for (size_t i = 0; i < records.count; i++)
        any |= records.all[i].end_ns < until_ns;
    if (!any)
        return;
    qsort_r(events.all, events.count, sizeof(struct item), by_place_and_time, &with_address);
    qsort_r(records.all, records.count, sizeof(struct item), by_place_and_time, &with_address);
    for (struct item *record = records.all; record < records.all + records.count; record++) {
        if (record->end_ns >= until_ns)
            continue;
        struct item *event = record->release && !slack_ns ? find_latest(&pass, record)
                                                          : find_earliest(&pass, record);
        if (event) {
            spool_append(SPOOL_LINK, &(struct spool_link){event->correlation, record->correlation},
                         sizeof(struct spool_link));
            event->correlation = record->correlation = 0;
        }
    }
    sweep(&events, 0);
    sweep(&records, 0);
}

static uint64_t earlier(uint64_t time_ns, uint64_t by_ns)
{
    return time_ns > by_ns ? time_ns - by_ns : 0;
}

/* Only a record that has waited gets the looser tests. By then each event has had its chance at its
 * own record, so memory that passed the hooks by cannot take one. The test without an address is
 * for arrays and virtual memory, which our events know by a handle. */
static void write_links(uint64_t waited_until_ns)
{
    for (struct item *event = events.all; event < events.all + events.count; event++) {
        const struct call *call = &calls[event->correlation % CAPACITY];

        if (call->correlation == event->correlation) {
            event->start_ns = call->start_ns;
            event->end_ns = call->end_ns;
        }
    }
    match(true, 0, UINT64_MAX);
    match(true, SLACK_NS, waited_until_ns);
    match(false, 0, waited_until_ns);
    sweep(&records, waited_until_ns);
}

void join_write_links(uint64_t now_ns, bool last)
{
    if (!mutex_take_unless_held(&lock, LOCK_JOIN))
        return;
    new_events = 0;
    write_links(last ? UINT64_MAX : earlier(now_ns, RECORD_PATIENCE_NS));
    /* Where CUPTI leaves out many records, their events must not crowd out new ones. */
    sweep(&events,
          last || events.count > CAPACITY / 2 ? now_ns : earlier(now_ns, EVENT_PATIENCE_NS));
    mutex_give(&lock, LOCK_JOIN);
}

/* The driver's side of a block is its reservation. Memory from the driver's own pools has none. */
static bool has_a_record(const struct event *event)
{
    const struct event_kind_info *kind = &event_kinds[event->kind];
    bool pooled = event->memory == MEMORY_ASYNC || event->memory == MEMORY_GRAPH;

    return kind->effect != EFFECT_NONE &&
           kind->level == (pooled ? LEVEL_ALLOCATION : LEVEL_RESERVATION);
}

void join_add_event(const struct event *event)
{
    if (!has_a_record(event) || !mutex_take_unless_held(&lock, LOCK_JOIN))
        return;
    if (events.count < CAPACITY)
        events.all[events.count++] =
            (struct item){.address = event->address,
                          .correlation = event->correlation,
                          .release = event_kinds[event->kind].effect == EFFECT_CLOSES};
    new_events++;
    mutex_give(&lock, LOCK_JOIN);
}

void join_add_record(uint32_t cupti_correlation, uint64_t address, bool release, uint64_t time_ns)
{
    if (!mutex_take_unless_held(&lock, LOCK_JOIN))
        return;
    if (records.count == CAPACITY)
        write_links(UINT64_MAX);
    records.all[records.count++] =
        (struct item){address, time_ns, time_ns, cupti_correlation, release};
    mutex_give(&lock, LOCK_JOIN);
}

bool join_is_due(void)
{
    return atomic_load_explicit(&new_events, memory_order_relaxed) >= EVENTS_A_ROUND;
}
