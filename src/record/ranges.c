#include "record/ranges.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/guest.h"
#include "base/lock_order.h"
#include "base/map.h"
#include "base/speed.h"
#include "record/describe.h"
#include "record/record.h"
#include "record/spool.h"

#define MAX_NAME 190
#define MAX_DOMAIN_NAME 60

/* A trace's first ranges are written even if they are empty, so a program with few has them all. */
#define ALWAYS_WRITTEN 1000

/* A program that opens more than this many has forgotten to close them. The oldest is then cut,
 * which ends it in the trace, but not the few outermost: those tend to be its real phases. */
#define MAX_PUSHED 256
#define MAX_STARTED 4096
#define NEVER_CUT 16

/* In which one thread has ranges open at a time. */
#define MAX_DOMAINS 32

struct range {
    struct range *older, *newer;
    const char *domain;
    uint64_t start_ns;      /* CLOCK_MONOTONIC */
    uint64_t events_before; /* spool_event_count() at its start */
    uint64_t handle;        /* of a started range: the program's id for it */
    uint64_t id;            /* in the trace numbered `written_in` */
    uint32_t written_in;
    uint32_t thread;
    int level;
    char name[MAX_NAME + 1];
};

/* Those that have been written come before those that have not. */
struct list {
    struct range *oldest, *newest;
    struct range *unused; /* chained by `older` */
    unsigned count;
    enum spool_range_edge edge;
};

/* A thread's own, so pushing and popping take no lock. */
struct pushed {
    struct list list;
    int domain_count;
    struct depth {
        const char *domain;
        int open; /* as the program counts: with those that were cut */
    } depths[MAX_DOMAINS];
};

atomic_bool ranges_in_use;
static _Thread_local struct pushed *this_thread;
static pthread_key_t thread_end;
static _Atomic uint32_t trace_number = 1;
static _Atomic uint64_t last_id, cut_count;

static struct {
    pthread_mutex_t lock;
    struct list list;
    struct map by_handle;
    uint64_t last_handle;
    atomic_bool unwritten; /* spares an event the lock */
} started = {PTHREAD_MUTEX_INITIALIZER, {.edge = SPOOL_RANGE_START}};

static bool is_written(const struct range *range)
{
    return range->written_in == atomic_load_explicit(&trace_number, memory_order_relaxed);
}

static void write_edge(const struct range *range, enum spool_range_edge edge, uint64_t time_ns)
{
    GUEST_NEED_STACK(write_edge, (range, edge, time_ns));
    union {
        struct spool_range edge;
        char bytes[sizeof(struct spool_range) + MAX_DOMAIN_NAME + sizeof(": ") + MAX_NAME];
    } record = {{range->id, spool_time(time_ns), range->thread, edge}};
    char *name = record.bytes + sizeof(record.edge), *end = name;

    if (edge != SPOOL_RANGE_END && range->domain)
        end = stpcpy(mempcpy(end, range->domain, strnlen(range->domain, MAX_DOMAIN_NAME)), ": ");
    end = stpcpy(end, edge == SPOOL_RANGE_END ? "" : range->name);
    spool_append(SPOOL_RANGE, &record, (size_t)(end + 1 - record.bytes));
}

/* Writes the start of a range that has not been written, after those of the older ones. */
SLOW_PATH static void write_starts(const struct list *list, struct range *last)
{
    struct range *range = last;

    if (!record_active)
        return;
    while (range->older && !is_written(range->older))
        range = range->older;
    for (; range != last->newer; range = range->newer) {
        range->id = ++last_id;
        range->written_in = trace_number;
        write_edge(range, list->edge, range->start_ns);
    }
}

static void close_range(struct list *list, struct range *range)
{
    /* The event may have been another thread's, as in PyTorch's backward pass. */
    if (!is_written(range) && range->events_before != spool_event_count())
        write_starts(list, range);
    if (is_written(range))
        write_edge(range, SPOOL_RANGE_END, clock_ns(CLOCK_MONOTONIC));
    *(range->older ? &range->older->newer : &list->oldest) = range->newer;
    *(range->newer ? &range->newer->older : &list->newest) = range->older;
    range->older = list->unused;
    list->unused = range;
    list->count--;
}

/* Returns the handle of the range that it cut. */
SLOW_PATH static uint64_t cut_one(struct list *list)
{
    GUEST_NEED_STACK(cut_one, (list));
    struct range *range = list->oldest;
    uint64_t count = ++cut_count;

    for (int i = 0; i < NEVER_CUT; i++)
        range = range->newer;
    close_range(list, range);
    if (!(count & (count - 1)))
        describe_number("ranges_cut", count);
    return range->handle;
}

static struct range *open_range(struct list *list, const char *domain, const char *name)
{
    struct range *range = list->unused ? list->unused : calloc(1, sizeof(*range));
    size_t length = name ? strnlen(name, MAX_NAME) : 0;

    if (!range)
        return NULL;
    list->unused = range->older;
    range->older = list->newest;
    range->newer = NULL;
    *(list->newest ? &list->newest->newer : &list->oldest) = range;
    list->newest = range;
    list->count++;

    range->domain = domain;
    range->written_in = 0;
    range->thread = spool_thread();
    range->events_before = spool_event_count();
    range->start_ns = clock_ns(CLOCK_MONOTONIC);
    *(char *)mempcpy(range->name, name ? name : "", length) = '\0';
    if (atomic_load_explicit(&last_id, memory_order_relaxed) < ALWAYS_WRITTEN)
        write_starts(list, range);
    return range;
}

/* What a thread leaves open ends with it. */
static void end_thread(void *data)
{
    struct pushed *pushed = data;
    struct list *list = &pushed->list;

    this_thread = NULL;
    while (list->newest)
        close_range(list, list->newest);
    for (struct range *range; (range = list->unused); free(range))
        list->unused = range->older;
    free(pushed);
}

/* Another thread of the parent may have been changing the started ranges. */
static void forget_in_child(void)
{
    started = (__typeof__(started)){
        PTHREAD_MUTEX_INITIALIZER, {.edge = SPOOL_RANGE_START}, .last_handle = started.last_handle};
    if (this_thread)
        *this_thread = (struct pushed){{.edge = SPOOL_RANGE_PUSH}};
}

static void set_up(void)
{
    ranges_in_use = !pthread_key_create(&thread_end, end_thread) &&
                    !pthread_atfork(NULL, NULL, forget_in_child);
}

static bool is_set_up(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, set_up);
    return ranges_in_use;
}

SLOW_PATH static struct pushed *begin_thread(void)
{
    struct pushed *pushed = is_set_up() ? calloc(1, sizeof(*pushed)) : NULL;

    if (!pushed || pthread_setspecific(thread_end, pushed)) {
        free(pushed);
        return NULL;
    }
    pushed->list.edge = SPOOL_RANGE_PUSH;
    return this_thread = pushed;
}

/* The domain's entry, or the first free one. */
static int find_domain(const struct pushed *pushed, const char *domain)
{
    int at = 0;

    while (at < pushed->domain_count && pushed->depths[at].domain != domain)
        at++;
    return at;
}

int ranges_push(const char *domain, const char *name)
{
    struct pushed *pushed = this_thread ? this_thread : begin_thread();
    int at = pushed ? find_domain(pushed, domain) : MAX_DOMAINS;

    if (at == MAX_DOMAINS)
        return -1;
    if (at == pushed->domain_count)
        pushed->depths[pushed->domain_count++] = (struct depth){domain, 0};
    if (pushed->list.count == MAX_PUSHED)
        cut_one(&pushed->list);

    struct range *range = open_range(&pushed->list, domain, name);
    int level = pushed->depths[at].open;
    if (range)
        range->level = level;
    pushed->depths[at].open += level < INT_MAX;
    return level;
}

int ranges_pop(const char *domain)
{
    struct pushed *pushed = this_thread;
    int at = pushed ? find_domain(pushed, domain) : 0;

    if (!pushed || at == pushed->domain_count)
        return -1;
    int level = --pushed->depths[at].open;
    if (!level)
        pushed->depths[at] = pushed->depths[--pushed->domain_count];

    struct range *range = pushed->list.newest;
    while (range && range->domain != domain)
        range = range->older;
    if (range && range->level == level) /* else the program pops one that was cut */
        close_range(&pushed->list, range);
    return level;
}

uint64_t ranges_start(const char *domain, const char *name)
{
    if (!is_set_up())
        return 0;
    mutex_take(&started.lock, LOCK_RANGES);
    if (started.list.count == MAX_STARTED)
        map_remove(&started.by_handle, cut_one(&started.list));

    struct range *range = open_range(&started.list, domain, name);
    uint64_t handle = ++started.last_handle;
    if (range && map_put(&started.by_handle, handle, range)) {
        range->handle = handle;
        atomic_store_explicit(&started.unwritten, true, memory_order_relaxed);
    } else if (range) {
        close_range(&started.list, range);
    }
    mutex_give(&started.lock, LOCK_RANGES);
    return range ? handle : 0;
}

void ranges_end(uint64_t id)
{
    mutex_take(&started.lock, LOCK_RANGES);
    struct range *range = map_remove(&started.by_handle, id);
    if (range)
        close_range(&started.list, range);
    mutex_give(&started.lock, LOCK_RANGES);
}

static void write_list(const struct list *list)
{
    if (list->newest && !is_written(list->newest))
        write_starts(list, list->newest);
}

void ranges_write_open(void)
{
    if (started.unwritten) {
        mutex_take(&started.lock, LOCK_RANGES);
        started.unwritten = false;
        write_list(&started.list);
        mutex_give(&started.lock, LOCK_RANGES);
    }
    if (this_thread)
        write_list(&this_thread->list);
}

void ranges_restart(void)
{
    trace_number++;
    last_id = cut_count = 0;
    started.unwritten = true;
}
