#include "tests/unit/store_helpers.h"

struct ingest *open_ingest(uint64_t max_bytes)
{
    struct ingest *ingest;

    MUST(ingest = ingest_open(TRACE, max_bytes, &error));
    return ingest;
}

struct reader *open_reader(void)
{
    struct reader *reader;

    MUST(reader = reader_open(TRACE, &error));
    return reader;
}

static int append_row(void *text, int count, char **values, char **names)
{
    (void)names;
    for (int i = 0; i < count; i++) {
        if (i || ((GString *)text)->len)
            g_string_append_c(text, i ? '|' : ';');
        g_string_append(text, values[i] ? values[i] : "NULL");
    }
    return 0;
}

const char *ask(const char *sql)
{
    static GString *text;
    struct reader *reader = open_reader();

    text = text ? g_string_truncate(text, 0) : g_string_new("");
    int code = sqlite3_exec(reader_sql(reader)->sqlite, sql, append_row, text, NULL);
    ck_assert_msg(!code, "%s: %s", sql, sqlite3_errmsg(reader_sql(reader)->sqlite));
    reader_close(reader);
    return text->str;
}

static bool collect(const struct event *event, void *events)
{
    g_array_append_vals(events, event, 1);
    return true;
}

GArray *scan_events(uint64_t after_id)
{
    GArray *events = g_array_new(FALSE, FALSE, sizeof(struct event));
    struct reader *reader = open_reader();

    MUST(reader_scan(reader, after_id, collect, events, &error));
    reader_close(reader);
    return events;
}

struct maker {
    GArray *events;
    GRand *random;
    uint64_t time_ns;
};

static struct event emit(struct maker *maker, struct event event, enum event_kind kind,
                         uint64_t ref)
{
    event.id = maker->events->len + 1;
    event.kind = kind;
    event.ref = ref;
    event.time_ns = maker->time_ns += g_rand_int_range(maker->random, 0, 50000);
    event.thread = g_rand_int_range(maker->random, 70000, 70003);
    event.stack = g_rand_int_range(maker->random, 0, 6);
    event.detail = g_rand_int_range(maker->random, 0, 5000);
    event.flags = kind == EVENT_ALLOC && g_rand_boolean(maker->random) ? EVENT_CACHE_HIT : 0;
    event.correlation = kind == EVENT_DRIVER_ALLOC || kind == EVENT_DRIVER_FREE ? event.id : 0;
    g_array_append_val(maker->events, event);
    return event;
}

struct slot {
    struct event driver, alloc;
    bool locked;
};

static void step(struct maker *maker, struct slot *slot, int index)
{
    int dice = g_rand_int_range(maker->random, 0, 20);

    if (!slot->driver.id) {
        struct event block = {
            .address = UINT64_C(0x7f0000000000) + ((uint64_t)index << 24),
            .bytes = (uint64_t)g_rand_int_range(maker->random, 1, 4096) * 512,
            .device = index % 2,
            .memory = index % 7 ? MEMORY_DEVICE : MEMORY_PINNED,
        };
        slot->driver = emit(maker, block, EVENT_DRIVER_ALLOC, 0);
    } else if (!slot->alloc.id && dice == 0) {
        emit(maker, slot->driver, EVENT_DRIVER_FREE, slot->driver.id);
        slot->driver.id = 0;
    } else if (!slot->alloc.id) {
        struct event request = slot->driver;
        request.bytes -= dice;
        slot->alloc = emit(maker, request, EVENT_ALLOC, slot->driver.id);
    } else if (slot->locked || dice == 0) {
        emit(maker, slot->alloc, slot->locked ? EVENT_UNLOCK : EVENT_LOCK, slot->alloc.id);
        slot->locked = !slot->locked;
    } else if (dice == 1) {
        emit(maker, (struct event){.bytes = slot->driver.bytes}, EVENT_SAMPLE, 0);
    } else {
        emit(maker, slot->alloc, EVENT_FREE, slot->alloc.id);
        slot->alloc.id = 0;
    }
}

GArray *make_events(uint32_t seed, unsigned count)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct maker maker = {g_array_new(FALSE, FALSE, sizeof(struct event)), random};
    struct slot slots[256] = {0};

    while (maker.events->len < count) {
        /* The slots from 64 on are seldom touched, so their blocks live long. */
        int index = g_rand_int_range(random, 0, g_rand_int_range(random, 0, 100) ? 64 : 256);
        step(&maker, &slots[index], index);
    }
    return maker.events;
}
