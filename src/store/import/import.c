/* A history is a ring that may begin long after the program did. What existed before it is whatever
 * it closes without having opened, and whatever is in the final state and it never mentions. */
#include "store/import/import.h"

#include "store/import/snapshot.h"

/* PyTorch's allocator rounds a request up to this. A request above SMALL_BYTES also keeps the rest
 * of its free block unless that is more than SMALL_BYTES, except in an expandable segment. */
#define ROUNDING 512
#define SMALL_BYTES (UINT64_C(1) << 20)
#define NS_PER_US 1000

/* A segment or a block that exists now. */
struct range {
    struct snapshot_entry entry;
    uint64_t id; /* of the event that opened it; 0 for a block that only waits for a stream */
    uint64_t reservation; /* a segment's driver_alloc */
};

struct importer {
    struct ingest *ingest;
    struct import_counts *counts;
    GSequence *segments, *blocks;     /* struct range, by address */
    uint64_t reserved[UINT8_MAX + 1]; /* by device */
    uint64_t last_id, time_ns;
};

static int compare_ranges(const void *a, const void *b, void *unused)
{
    uint64_t left = ((const struct range *)a)->entry.address;
    uint64_t right = ((const struct range *)b)->entry.address;

    (void)unused;
    return (left > right) - (left < right);
}

/* The first range that starts above the address, or the end. */
static GSequenceIter *find_above(GSequence *ranges, uint64_t address)
{
    return g_sequence_search(ranges, &(struct range){.entry.address = address}, compare_ranges,
                             NULL);
}

/* The last range that overlaps the entry's, or NULL. */
static GSequenceIter *find_overlap(GSequence *ranges, uint64_t address, uint64_t bytes)
{
    GSequenceIter *above = find_above(ranges, address + bytes - 1);

    if (g_sequence_iter_is_begin(above))
        return NULL;
    GSequenceIter *place = g_sequence_iter_prev(above);
    const struct range *range = g_sequence_get(place);
    return range->entry.address + range->entry.bytes > address ? place : NULL;
}

static struct range *find_holder(GSequence *ranges, uint64_t address)
{
    GSequenceIter *place = find_overlap(ranges, address, 1);

    return place ? g_sequence_get(place) : NULL;
}

static struct range *insert(GSequence *ranges, const struct snapshot_entry *entry)
{
    struct range *range = g_new0(struct range, 1);

    range->entry = *entry;
    g_sequence_insert_sorted(ranges, range, compare_ranges, NULL);
    return range;
}

static uint64_t emit(struct importer *importer, enum event_kind kind,
                     const struct snapshot_entry *entry, uint64_t ref, uint64_t detail)
{
    ingest_event(importer->ingest, &(struct event){
                                       .id = ++importer->last_id,
                                       .time_ns = importer->time_ns,
                                       .kind = kind,
                                       .memory = entry->mapped ? MEMORY_VIRTUAL : MEMORY_DEVICE,
                                       .address = entry->address,
                                       .bytes = entry->bytes,
                                       .ref = ref,
                                       .detail = detail,
                                       .stack = entry->stack,
                                       .device = entry->device,
                                   });
    return importer->last_id;
}

static void close_block(struct importer *importer, struct range *block, uint32_t stack)
{
    if (!block || !block->id)
        return;
    block->entry.stack = stack;
    emit(importer, EVENT_SUBFREE, &block->entry, block->id, FRAMEWORK_PYTORCH);
    block->id = 0;
}

/* This also mends a history with holes, as when recording was turned off for a while. */
static void remove_blocks(struct importer *importer, uint64_t address, uint64_t bytes,
                          uint32_t stack)
{
    for (GSequenceIter *place; (place = find_overlap(importer->blocks, address, bytes));) {
        close_block(importer, g_sequence_get(place), stack);
        g_sequence_remove(place);
    }
}

static void close_segments(struct importer *importer, const struct snapshot_entry *within)
{
    for (GSequenceIter *place;
         (place = find_overlap(importer->segments, within->address, within->bytes));) {
        struct range *segment = g_sequence_get(place);

        remove_blocks(importer, segment->entry.address, segment->entry.bytes, 0);
        segment->entry.stack = within->stack;
        emit(importer, EVENT_FREE, &segment->entry, segment->id, 0);
        emit(importer, EVENT_DRIVER_FREE, &segment->entry, segment->reservation, 0);
        importer->reserved[segment->entry.device] -= segment->entry.bytes;
        g_sequence_remove(place);
    }
}

static void open_segment(struct importer *importer, const struct snapshot_entry *entry)
{
    close_segments(importer, entry);

    struct range *segment = insert(importer->segments, entry);
    segment->reservation = emit(importer, EVENT_DRIVER_ALLOC, entry, 0, 0);
    segment->id = emit(importer, EVENT_ALLOC, entry, segment->reservation, entry->bytes);
    importer->reserved[entry->device] += entry->bytes;
}

/* A history has the size that was requested, but max_memory_allocated() counts the block's. */
static uint64_t block_bytes(const struct importer *importer, const struct snapshot_entry *entry,
                            const struct range *segment)
{
    uint64_t bytes = (entry->bytes + ROUNDING - 1) / ROUNDING * ROUNDING;

    if (!segment || segment->entry.mapped || bytes <= SMALL_BYTES)
        return bytes;
    GSequenceIter *next = find_above(importer->blocks, entry->address);
    uint64_t end = segment->entry.address + segment->entry.bytes;
    if (!g_sequence_iter_is_end(next))
        end = MIN(end, ((const struct range *)g_sequence_get(next))->entry.address);
    uint64_t room = end - entry->address;
    return room > bytes && room - bytes <= SMALL_BYTES ? room : bytes;
}

static void open_block(struct importer *importer, const struct snapshot_entry *entry)
{
    const struct range *segment = find_holder(importer->segments, entry->address);

    remove_blocks(importer, entry->address, entry->bytes, 0);

    struct snapshot_entry sized = *entry;
    sized.bytes = block_bytes(importer, entry, segment);
    insert(importer->blocks, &sized)->id =
        emit(importer, EVENT_SUBALLOC, &sized, segment ? segment->id : 0, FRAMEWORK_PYTORCH);
    importer->counts->tensors++;
}

/* A snapshot does not say how large the device is. What PyTorch could have had stands for that. */
static void note_failure(struct importer *importer, const struct snapshot_entry *entry)
{
    struct snapshot_entry request = *entry;
    uint64_t reserved = importer->reserved[entry->device], free_bytes = entry->address;

    request.address = 0;
    emit(importer, EVENT_OOM, &request, reserved + free_bytes, free_bytes);
    emit(importer, EVENT_FRAMEWORK_OOM, &request, reserved, FRAMEWORK_PYTORCH);
}

static void apply(struct importer *importer, const struct snapshot_entry *entry)
{
    switch (entry->action) {
    case SNAPSHOT_SEGMENT_OPEN:
        open_segment(importer, entry);
        break;
    case SNAPSHOT_SEGMENT_CLOSE:
        close_segments(importer, entry);
        break;
    case SNAPSHOT_BLOCK_OPEN:
        open_block(importer, entry);
        break;
    case SNAPSHOT_BLOCK_CLOSE:
        close_block(importer, find_holder(importer->blocks, entry->address), entry->stack);
        break;
    case SNAPSHOT_BLOCK_REUSABLE:
        remove_blocks(importer, entry->address, 1, entry->stack);
        break;
    case SNAPSHOT_FAILURE:
        note_failure(importer, entry);
        break;
    }
}

static bool is_segment(const struct snapshot_entry *entry)
{
    return entry->action == SNAPSHOT_SEGMENT_OPEN || entry->action == SNAPSHOT_SEGMENT_CLOSE;
}

/* Segments first. Blocks go downwards, so that each finds the one above it in place. */
static int compare_for_opening(const void *a, const void *b)
{
    const struct snapshot_entry *left = a, *right = b;

    if (is_segment(left) != is_segment(right))
        return is_segment(left) ? -1 : 1;
    return (left->address < right->address) - (left->address > right->address);
}

static bool is_first_mention(GHashTable *seen, const struct snapshot_entry *entry)
{
    return g_hash_table_add(seen, GSIZE_TO_POINTER(entry->address * 2 + is_segment(entry)));
}

/* A history that was recorded with skip_actions=["free_requested"] has only completed frees. */
static enum snapshot_action find_freeing_action(const GArray *history)
{
    for (unsigned i = 0; i < history->len; i++)
        if (g_array_index(history, struct snapshot_entry, i).action == SNAPSHOT_BLOCK_CLOSE)
            return SNAPSHOT_BLOCK_CLOSE;
    return SNAPSHOT_BLOCK_REUSABLE;
}

static void open_earlier(struct importer *importer, const struct snapshot *snapshot)
{
    g_autoptr(GArray) earlier = g_array_new(FALSE, FALSE, sizeof(struct snapshot_entry));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    enum snapshot_action freeing = find_freeing_action(snapshot->history);

    for (unsigned i = 0; i < snapshot->history->len; i++) {
        struct snapshot_entry entry = g_array_index(snapshot->history, struct snapshot_entry, i);

        if (entry.action == SNAPSHOT_FAILURE || !is_first_mention(seen, &entry) ||
            (entry.action != SNAPSHOT_SEGMENT_CLOSE && entry.action != freeing))
            continue;
        entry.action = is_segment(&entry) ? SNAPSHOT_SEGMENT_OPEN : SNAPSHOT_BLOCK_OPEN;
        entry.stack = 0; /* it is that of the free */
        g_array_append_val(earlier, entry);
    }
    for (unsigned i = 0; i < snapshot->final->len; i++)
        if (is_first_mention(seen, &g_array_index(snapshot->final, struct snapshot_entry, i)))
            g_array_append_val(earlier, g_array_index(snapshot->final, struct snapshot_entry, i));
    g_array_sort(earlier, compare_for_opening);
    for (unsigned i = 0; i < earlier->len; i++) {
        struct snapshot_entry *entry = &g_array_index(earlier, struct snapshot_entry, i);

        if (!entry->stack)
            entry->stack = snapshot->earlier_stack;
        apply(importer, entry);
    }
    importer->counts->earlier_tensors = importer->counts->tensors;
}

static void write_snapshot(struct importer *importer, const struct snapshot *snapshot,
                           const char *path)
{
    const struct snapshot_entry *entries = (const void *)snapshot->history->data;
    uint64_t start_us = snapshot->history->len ? entries[0].unix_us : 0;
    g_autofree char *name = g_path_get_basename(path);

    ingest_meta(importer->ingest, "imported", "pytorch");
    ingest_meta(importer->ingest, "program", name);
    ingest_meta(importer->ingest, "command", path);
    ingest_meta(importer->ingest, "pool", "off");
    ingest_meta(importer->ingest, "ended", "stopped");
    ingest_number(importer->ingest, "start_unix_ns", start_us * NS_PER_US);

    open_earlier(importer, snapshot);
    /* Entries of one microsecond, or of a history without times, stay in order a nanosecond apart.
     */
    for (unsigned i = 0; i < snapshot->history->len; i++) {
        importer->time_ns = MAX(importer->time_ns + 1, (entries[i].unix_us - start_us) * NS_PER_US);
        apply(importer, &entries[i]);
    }
    importer->counts->entries = snapshot->history->len;
}

bool import_snapshot(const char *path, const char *trace, struct import_counts *counts,
                     GError **error)
{
    struct pickle *pickle = pickle_read(path, error);
    struct importer importer = {pickle ? ingest_open(trace, 0, error) : NULL, counts};
    struct snapshot snapshot;

    *counts = (struct import_counts){0};
    if (!importer.ingest) {
        g_clear_pointer(&pickle, pickle_free);
        return false;
    }
    bool decoded = snapshot_decode(&snapshot, pickle_root(pickle), importer.ingest, error);
    pickle_free(pickle);
    if (decoded) {
        importer.segments = g_sequence_new(g_free);
        importer.blocks = g_sequence_new(g_free);
        write_snapshot(&importer, &snapshot, path);
        g_sequence_free(importer.segments);
        g_sequence_free(importer.blocks);
    } else {
        ingest_close(importer.ingest);
    }
    snapshot_clear(&snapshot);
    return decoded && ingest_finish(importer.ingest, error);
}
