/* A Perfetto trace: counters for each device's memory, an instant for each event on its thread, and
 * slices for NVTX ranges, kernels and copies. */

#include "report/export/export.h"
#include "report/export/perfetto.pb-c.h"
#include "report/model/counts.h"
#include "report/model/table.h"
#include "report/model/text.h"

#define PROCESS_TRACK 1
#define MOST_LANES 256

enum counter {
    COUNTER_LIVE,
    COUNTER_RESERVED,
    COUNTER_LOCKED,
    COUNTER_OTHERS,
    COUNTER_TENSORS,
    COUNTERS
};

/* A track's id holds what it is for, and which one of those it is. */
enum track_kind {
    TRACK_THREAD = 1,
    TRACK_COUNTER,
    TRACK_RANGE_LANE,
    TRACK_DEVICE_LANE,
};

struct track {
    uint64_t id;
    uint64_t value;   /* a counter's */
    uint64_t busy_ns; /* a lane has a slice until then */
};

struct writer {
    struct trace *trace;
    FILE *out;
    GByteArray *packed;
    struct map tracks;
};

static const char *const reason_names[] = {
#define X(symbol, number, name) [number] = (name),
    EVENT_REASONS(X)
#undef X
};

static void write_packet(struct writer *writer, Perfetto__Packet *packet)
{
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;

    packet->sequence = 1;
    trace.packet = packet;
    g_byte_array_set_size(writer->packed, (guint)perfetto__trace__get_packed_size(&trace));
    fwrite(writer->packed->data, 1, perfetto__trace__pack(&trace, writer->packed->data),
           writer->out);
}

static struct track *write_track(struct writer *writer, Perfetto__Track *description, uint64_t id)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    struct track *track = g_new0(struct track, 1);

    track->id = description->id = id;
    description->has_parent = !description->process && !description->thread;
    description->parent = PROCESS_TRACK;
    packet.track = description;
    write_packet(writer, &packet);
    table_put(&writer->tracks, id, track);
    return track;
}

static void write_event(struct writer *writer, Perfetto__Event *event, Perfetto__Event__Type type,
                        const struct track *track, uint64_t time_ns)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;

    event->type = type;
    event->track = track->id;
    packet.has_time_ns = true;
    packet.time_ns = time_ns;
    packet.event = event;
    write_packet(writer, &packet);
}

static uint64_t track_id(enum track_kind kind, uint32_t owner, unsigned part)
{
    return (uint64_t)kind << 48 | (uint64_t)owner << 16 | part;
}

static struct track *thread_track(struct writer *writer, uint32_t tid)
{
    struct track *track = map_get(&writer->tracks, track_id(TRACK_THREAD, tid, 0));
    Perfetto__Track description = PERFETTO__TRACK__INIT;
    Perfetto__Thread thread = PERFETTO__THREAD__INIT;

    if (track)
        return track;
    thread.pid = (int32_t)writer->trace->process.pid;
    thread.tid = tid;
    description.thread = &thread;
    return write_track(writer, &description, track_id(TRACK_THREAD, tid, 0));
}

/* Slices on one track must nest, so those that merely overlap take a lane each. */
static struct track *free_lane(struct writer *writer, enum track_kind kind, uint32_t owner,
                               const char *name, uint64_t start_ns)
{
    Perfetto__Track description = PERFETTO__TRACK__INIT;
    struct track *track = NULL;

    for (unsigned lane = 0; lane < MOST_LANES; lane++) {
        track = map_get(&writer->tracks, track_id(kind, owner, lane));
        if (!track) {
            description.name = (char *)name;
            return write_track(writer, &description, track_id(kind, owner, lane));
        }
        if (track->busy_ns <= start_ns)
            break;
    }
    return track;
}

static void write_slice(struct writer *writer, struct track *track, const char *name,
                        uint64_t start_ns, uint64_t end_ns)
{
    Perfetto__Event begin = PERFETTO__EVENT__INIT, end = PERFETTO__EVENT__INIT;

    begin.name = (char *)name;
    track->busy_ns = end_ns;
    write_event(writer, &begin, PERFETTO__EVENT__TYPE__BEGIN, track, start_ns);
    write_event(writer, &end, PERFETTO__EVENT__TYPE__END, track, end_ns);
}

static void write_counter(struct writer *writer, const struct space *space, enum counter counter,
                          uint64_t time_ns, uint64_t value)
{
    static const char *const names[COUNTERS] = {"live", "reserved", "locked", "others", "tensors"};
    uint64_t id = track_id(TRACK_COUNTER, space->index, counter);
    struct track *track = map_get(&writer->tracks, id);
    Perfetto__Event event = PERFETTO__EVENT__INIT;

    if (value == (track ? track->value : 0))
        return;
    if (!track) {
        Perfetto__Track description = PERFETTO__TRACK__INIT;
        Perfetto__Counter unit = PERFETTO__COUNTER__INIT;
        g_autofree char *name =
            space->class == CLASS_DEVICE
                ? g_strdup_printf("device %d %s", space->device, names[counter])
                : g_strdup_printf("%s %s", memory_class_name(space->class), names[counter]);

        unit.unit = PERFETTO__COUNTER__UNIT__BYTES;
        description.name = name;
        description.counter = &unit;
        track = write_track(writer, &description, id);
    }
    track->value = value;
    event.has_value = true;
    event.value = (int64_t)value;
    write_event(writer, &event, PERFETTO__EVENT__TYPE__COUNTER, track, time_ns);
}

/* In the folded part of a trace, the levels of the scan are not the true ones. */
static void write_levels(struct writer *writer, const struct space *changed, uint64_t time_ns)
{
    const struct space *space = changed->parent ? changed->parent : changed;
    const uint64_t values[COUNTERS] = {space->now.live, space->now.reserved, space->now.locked,
                                       space->now.others, space->now.tensors};

    for (int i = 0; time_ns >= writer->trace->folded_ns && i < COUNTERS; i++)
        write_counter(writer, space, i, time_ns, values[i]);
}

static void write_folded_level(const struct folded_level *level, void *data)
{
    struct writer *writer = data;
    struct trace *trace = writer->trace;
    const struct space *space = trace_folded_space(trace, level);
    uint64_t end_ns = saturating_sub(MIN(level->end_ns, trace->folded_ns), 1);

    if (!space || end_ns < trace->since_ns || level->start_ns > trace->until_ns)
        return;
    write_counter(writer, space, COUNTER_LIVE, level->start_ns, level->live_max);
    write_counter(writer, space, COUNTER_RESERVED, level->start_ns, level->reserved_max);
    write_counter(writer, space, COUNTER_TENSORS, level->start_ns, level->tensor_max);
    write_counter(writer, space, COUNTER_TENSORS, end_ns, level->tensor_end);
    write_counter(writer, space, COUNTER_LIVE, end_ns, level->live_end);
    write_counter(writer, space, COUNTER_RESERVED, end_ns, level->reserved_end);
}

static void observe_begin(struct trace *trace, void *writer)
{
    TABLE_EACH (struct space, space, trace->spaces)
        write_levels(writer, space, trace->since_ns);
}

static void observe_event(struct change *change, void *writer)
{
    const struct event *event = change->event;
    Perfetto__Argument bytes = PERFETTO__ARGUMENT__INIT, site = bytes, address = bytes,
                       reason = bytes;
    Perfetto__Argument *arguments[4] = {&bytes, &site};
    Perfetto__Event instant = PERFETTO__EVENT__INIT;

    write_levels(writer, change->space, event->time_ns);
    if (event->kind == EVENT_SAMPLE)
        return;
    instant.name = (char *)event_kinds[event->kind].name;
    instant.arguments = arguments;
    instant.n_arguments = 2;
    bytes.name = "bytes";
    bytes.has_number = true;
    bytes.number = event->bytes;
    site.name = "site";
    site.text = (char *)trace_stack(change->trace, event->stack)->site->label;
    address.name = "address";
    address.has_pointer = true;
    address.pointer = event->address;
    reason.name = "reason";
    reason.text = (char *)reason_names[event->reason];
    if (event->address)
        arguments[instant.n_arguments++] = &address;
    if (event->reason)
        arguments[instant.n_arguments++] = &reason;
    write_event(writer, &instant, PERFETTO__EVENT__TYPE__INSTANT,
                thread_track(writer, event->thread), event->time_ns);
}

static void write_range(const char *name, uint64_t start_ns, uint64_t end_ns, uint32_t thread,
                        void *writer)
{
    write_slice(writer,
                thread ? thread_track(writer, thread)
                       : free_lane(writer, TRACK_RANGE_LANE, 0, "NVTX", start_ns),
                name, start_ns, end_ns);
}

static void write_device_work(sqlite3_stmt *row, void *writer)
{
    g_autofree char *name = text_clean(db_column_text(row, 1));
    g_autofree char *title = g_strdup_printf("device %d work", sqlite3_column_int(row, 4));
    uint64_t start_ns = db_column(row, 2);

    write_slice(writer,
                free_lane(writer, TRACK_DEVICE_LANE, (uint32_t)db_column(row, 4), title, start_ns),
                name, start_ns, MAX(start_ns, db_column(row, 3)));
}

static void write_process(struct writer *writer)
{
    const struct trace *trace = writer->trace;
    g_autofree char *name = g_strconcat(
        trace->process.program, trace->process.simulated ? " (simulated device)" : "", NULL);
    Perfetto__Track description = PERFETTO__TRACK__INIT;
    Perfetto__Process process = PERFETTO__PROCESS__INIT;

    process.pid = (int32_t)trace->process.pid;
    process.name = name;
    description.process = &process;
    write_track(writer, &description, PROCESS_TRACK);
}

bool export_perfetto(struct analysis *analysis, G_GNUC_UNUSED enum metric metric, FILE *out,
                     GError **error)
{
    struct trace *trace = analysis->traces->pdata[0];
    struct writer writer = {trace, out, g_byte_array_new()};
    const struct pass pass = {.begin = observe_begin, .event = observe_event};
    bool written;

    write_process(&writer);
    written = reader_folded_levels(trace->reader, write_folded_level, &writer, error) &&
              trace_each_range(trace, write_range, &writer, error) &&
              trace_each_row(trace, "device_work", write_device_work, &writer, error) &&
              analysis_run(analysis, &pass, &writer, error);
    table_free_values(&writer.tracks);
    g_byte_array_unref(writer.packed);
    return written;
}
