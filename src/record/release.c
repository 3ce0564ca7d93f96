#include "record/release.h"

#include <stdlib.h>
#include <string.h>

#include "base/lock_order.h"
#include "record/spool.h"

#define RECENT_COUNT 1024

struct release {
    struct release *_Atomic next;
    struct release *_Atomic *link; /* what points to this one; NULL once it is recorded */
    struct record_call call;
    enum live_table table;
    struct live_block *block;
    uint32_t thread;
    size_t count;
    struct event events[RELEASE_MAX_EVENTS];
};

/* Held while recording, so that a thread with new memory waits until the frees are in the trace. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct release *_Atomic waiting;

static struct recent {
    uint64_t address;
    int32_t device;
    uint8_t table, memory;
} recent[RECENT_COUNT];
static size_t recent_total;

IN_CHILD_OF_FORK(abandon_in_child)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    waiting = NULL;
}

static void record(struct release *release)
{
    live_drop(release->table, release->block);
    for (size_t i = 0; i < release->count; i++) {
        struct event *event = &release->events[i];

        event->thread = release->thread;
        record_emit(&release->call, *event);
        if (event->kind == EVENT_FREE)
            recent[recent_total++ % RECENT_COUNT] =
                (struct recent){event->address, event->device, release->table, event->memory};
    }
}

static void unlink_release(struct release *release)
{
    if (release->next)
        release->next->link = release->link;
    *release->link = release->next;
    release->link = NULL;
}

struct release *release_begin(const struct record_call *call, enum live_table table,
                              struct live_block *block, const struct event *events, size_t count)
{
    struct release model = {.link = &waiting,
                            .call = *call,
                            .table = table,
                            .block = block,
                            .thread = spool_thread(),
                            .count = count};
    struct release *release = malloc(sizeof(*release));

    memcpy(model.events, events, count * sizeof(*events));
    mutex_take(&lock, LOCK_RELEASES);
    if (release) {
        *release = model;
        struct release *next = waiting;

        release->next = next;
        if (next)
            next->link = &release->next;
        waiting = release;
    } else {
        record(&model);
    }
    mutex_give(&lock, LOCK_RELEASES);
    return release;
}

bool release_end(struct release *release, bool refused)
{
    return release_end_timed(release, refused, 0);
}

bool release_end_timed(struct release *release, bool refused, uint64_t ns)
{
    if (!release)
        return !refused;
    mutex_take(&lock, LOCK_RELEASES);
    bool recorded = !release->link;
    for (size_t i = 0; i < release->count; i++)
        if (release->events[i].kind == EVENT_DRIVER_FREE)
            release->events[i].detail = ns;
    if (!recorded) {
        if (refused)
            live_put_back(release->table, release->block);
        else
            record(release);
        unlink_release(release);
    }
    mutex_give(&lock, LOCK_RELEASES);
    free(release);
    return !(refused && recorded);
}

void release_record_all(void)
{
    /* A release leaves the list only after its events, so an empty list needs no lock. */
    if (!waiting)
        return;
    mutex_take(&lock, LOCK_RELEASES);
    for (struct release *release; (release = waiting); unlink_release(release))
        record(release);
    mutex_give(&lock, LOCK_RELEASES);
}

bool release_was_recent(enum live_table table, uint64_t address, struct event *event)
{
    bool found = false;

    mutex_take(&lock, LOCK_RELEASES);
    for (size_t age = 1; !found && age <= RECENT_COUNT && age <= recent_total; age++) {
        const struct recent *at = &recent[(recent_total - age) % RECENT_COUNT];

        if ((found = at->table == table && at->address == address))
            *event = (struct event){.address = address, .device = at->device, .memory = at->memory};
    }
    mutex_give(&lock, LOCK_RELEASES);
    return found;
}
