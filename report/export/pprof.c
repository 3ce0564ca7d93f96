/* A gzipped pprof profile. Protobuf messages merge when they are joined end to end, so each part of
 * the profile is written as it is met. */
#include <zlib.h>

#include "report/export/export.h"
#include "report/export/pprof.pb-c.h"
#include "report/model/table.h"
#include "report/model/text.h"

#define MAPPING_ID 1

struct writer {
    ProtobufCBuffer buffer; /* first, so that it leads to the rest */
    z_stream gzip;
    FILE *out;
    GHashTable *strings;   /* to their indexes, plus 1 */
    GHashTable *functions; /* by the indexes of name and file, to their ids */
    struct map locations;  /* the frames that have been written */
};

static void compress_out(struct writer *writer, const uint8_t *data, size_t length, int flush)
{
    uint8_t chunk[4096];

    writer->gzip.next_in = (uint8_t *)data;
    writer->gzip.avail_in = (uInt)length;
    do {
        writer->gzip.next_out = chunk;
        writer->gzip.avail_out = sizeof(chunk);
        deflate(&writer->gzip, flush);
        fwrite(chunk, 1, sizeof(chunk) - writer->gzip.avail_out, writer->out);
    } while (writer->gzip.avail_out == 0);
}

static void append(ProtobufCBuffer *buffer, size_t length, const uint8_t *data)
{
    compress_out((struct writer *)buffer, data, length, Z_NO_FLUSH);
}

/* Writes a profile that has one element in one of its lists. */
#define WRITE_ONE(writer, list, element)                          \
    do {                                                          \
        Pprof__Profile part = PPROF__PROFILE__INIT;               \
        __typeof__(*part.list) only = (element);                  \
                                                                  \
        part.n_##list = 1;                                        \
        part.list = &only;                                        \
        pprof__profile__pack_to_buffer(&part, &(writer)->buffer); \
    } while (0)

static int64_t write_string(struct writer *writer, const char *text)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(writer->strings, text));

    if (!number) {
        number = g_hash_table_size(writer->strings) + 1;
        g_hash_table_insert(writer->strings, g_strdup(text), GUINT_TO_POINTER(number));
        WRITE_ONE(writer, strings, (char *)text);
    }
    return number - 1;
}

static uint64_t write_function(struct writer *writer, const struct frame *frame)
{
    g_autofree char *name = *frame->function ? frame_short_function(frame) : frame_label(frame);
    Pprof__Function function = PPROF__FUNCTION__INIT;
    void *key;

    function.name = write_string(writer, name);
    function.file = write_string(writer, frame->file);
    key = GSIZE_TO_POINTER((uint64_t)function.file << 32 | (uint64_t)function.name);
    function.id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->functions, key));
    if (!function.id) {
        function.id = g_hash_table_size(writer->functions) + 1;
        g_hash_table_insert(writer->functions, key, GUINT_TO_POINTER(function.id));
        WRITE_ONE(writer, functions, &function);
    }
    return function.id;
}

static uint64_t write_location(struct writer *writer, const struct frame *frame)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    Pprof__Line line = PPROF__LINE__INIT, *lines = &line;

    location.id = (uint64_t)frame->index + 1;
    if (map_get(&writer->locations, location.id))
        return location.id;
    table_put(&writer->locations, location.id, writer);
    line.function = write_function(writer, frame);
    line.number = frame->line;
    location.mapping = MAPPING_ID;
    location.n_lines = 1;
    location.lines = &lines;
    WRITE_ONE(writer, locations, &location);
    return location.id;
}

/* The stack starts at the site, so that pprof's flat figures fall on the user's lines. */
static void write_sample(struct writer *writer, const struct analysis *analysis,
                         const struct usage *usage)
{
    const struct stack *stack = usage->stack;
    g_autofree uint64_t *locations = g_new(uint64_t, stack->depth + 1);
    g_autofree char *device = g_strdup_printf("%d", usage->space->device);
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    Pprof__Label label = PPROF__LABEL__INIT, *labels = &label;
    int64_t values[2 * METRICS];

    for (int metric = 0; metric < METRICS; metric++) {
        struct amount amount = export_measure(analysis, usage, metric);

        values[sample.n_values++] = (int64_t)amount.blocks;
        values[sample.n_values++] = (int64_t)amount.bytes;
    }
    locations[sample.n_locations++] = write_location(writer, stack->site->frame);
    for (uint32_t i = stack->site_depth + 1; i < stack->depth; i++)
        locations[sample.n_locations++] = write_location(writer, stack->frames[i]);
    label.key = write_string(writer, "device");
    label.text = write_string(writer, device);
    sample.locations = locations;
    sample.values = values;
    sample.n_labels = 1;
    sample.labels = &labels;
    WRITE_ONE(writer, samples, &sample);
}

static void write_heading(struct writer *writer, const struct trace *trace, enum metric shown)
{
    static const char *const names[2 * METRICS] = {"peak_objects", "peak_space",    "inuse_objects",
                                                   "inuse_space",  "alloc_objects", "alloc_space"};
    Pprof__Profile profile = PPROF__PROFILE__INIT;
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;

    write_string(writer, "");
    for (int i = 0; i < 2 * METRICS; i++) {
        Pprof__Measure measure = PPROF__MEASURE__INIT;

        measure.name = write_string(writer, names[i]);
        measure.unit = write_string(writer, i % 2 ? "bytes" : "count");
        WRITE_ONE(writer, measures, &measure);
    }
    /* Saying that all symbols are here keeps pprof from looking for the binary. */
    mapping.id = MAPPING_ID;
    mapping.file = write_string(writer, trace->process.program);
    mapping.has_functions = mapping.has_files = mapping.has_lines = true;
    mapping.has_inlined_frames = true;
    WRITE_ONE(writer, mappings, &mapping);
    if (trace->process.simulated)
        WRITE_ONE(writer, comments, write_string(writer, "Recorded on a simulated device"));
    profile.start_unix_ns = (int64_t)(trace->process.start_unix_ns + trace->since_ns);
    profile.duration_ns = (int64_t)(trace->until_ns - trace->since_ns);
    profile.default_measure = write_string(writer, names[2 * shown + 1]);
    pprof__profile__pack_to_buffer(&profile, &writer->buffer);
}

bool export_pprof(struct analysis *analysis, enum metric metric, FILE *out, GError **error)
{
    const int gzip_window = MAX_WBITS + 16;
    const struct trace *trace = analysis->traces->pdata[0];
    struct writer writer = {.buffer.append = append, .out = out};

    if (!analysis_run(analysis, NULL, NULL, error))
        return false;
    if (deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    writer.strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    writer.functions = g_hash_table_new(NULL, NULL);
    write_heading(&writer, trace, metric);
    TABLE_EACH (struct space, space, trace->spaces)
        TABLE_EACH (struct usage, usage, space->usages)
            if (space->class == analysis->main_class ||
                (space->class == CLASS_DEVICE && usage->totals.leaked.bytes))
                write_sample(&writer, analysis, usage);
    compress_out(&writer, NULL, 0, Z_FINISH);
    deflateEnd(&writer.gzip);
    g_hash_table_unref(writer.strings);
    g_hash_table_unref(writer.functions);
    map_clear(&writer.locations);
    return true;
}
