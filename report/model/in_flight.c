#include "report/model/in_flight.h"

#include "report/model/table.h"

struct latest {
    uint32_t thread;
    uint64_t time_ns;
    uint64_t bytes;
    enum event_kind kind;
};

uint64_t in_flight_note(struct in_flight *calls, const struct event *event)
{
    struct latest *latest = map_get(&calls->threads, event->thread);

    if (!latest)
        table_put(&calls->threads, event->thread, latest = g_new0(struct latest, 1));
    uint64_t before_ns = latest->time_ns;

    *latest = (struct latest){event->thread, event->time_ns, event->bytes, event->kind};
    if (!calls->first_thread)
        calls->first_thread = event->thread;
    calls->several |= event->thread != calls->first_thread;
    return before_ns;
}

struct in_flight_bytes in_flight_bytes(struct in_flight *calls, uint64_t now_ns)
{
    const struct latest *latest;
    struct in_flight_bytes bytes = {0};

    for (size_t cursor = 0; calls->several && (latest = map_next(&calls->threads, &cursor));) {
        if (latest->time_ns + IN_FLIGHT_NS >= now_ns) {
            bool leaving = latest->kind == EVENT_DRIVER_FREE;

            bytes.leaving += leaving ? latest->bytes : 0;
            if (leaving || latest->kind == EVENT_FREE || latest->kind == EVENT_DRIVER_ALLOC)
                bytes.moving += latest->bytes;
        } else {
            g_free(map_remove(&calls->threads, latest->thread));
            cursor--;
        }
    }
    return bytes;
}

void in_flight_clear(struct in_flight *calls)
{
    table_free_values(&calls->threads);
}
