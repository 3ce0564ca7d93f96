#include "store/import/snapshot.h"

#include "store/db.h"

#define MAX_DEVICES 256
#define MAX_ADDRESS (UINT64_C(1) << 60)
#define MAX_BYTES (UINT64_C(1) << 44)
#define MAX_UNIX_US (UINT64_C(1) << 52)
/* A pickle can repeat a list by reference, so a small file could stand for endless entries. */
#define MAX_ENTRIES 20000000

struct decoder {
    struct snapshot *snapshot;
    struct snapshot_frames *frames;
    GHashTable *lists_seen;
    GError **error;
};

static bool refuse(struct decoder *decoder, const char *why)
{
    g_set_error_literal(decoder->error, STORE_ERROR, STORE_ERROR_FAILED, why);
    return false;
}

static uint64_t number_or(const struct pickle_value *dict, const char *key, uint64_t otherwise)
{
    const struct pickle_value *value = pickle_get(dict, key, PICKLE_NUMBER);

    return value ? value->number : otherwise;
}

static bool is_new_list(struct decoder *decoder, const struct pickle_value *list)
{
    return !list->length || g_hash_table_add(decoder->lists_seen, (void *)list) ||
           refuse(decoder, "it has the same list in two places, which no snapshot does");
}

static bool add(struct decoder *decoder, GArray *entries, struct snapshot_entry entry)
{
    if (entries->len >= MAX_ENTRIES)
        return refuse(decoder, "it has more than " G_STRINGIFY(MAX_ENTRIES) " entries");
    if (entry.device >= MAX_DEVICES || entry.address >= MAX_ADDRESS || !entry.bytes ||
        entry.bytes > (entry.action == SNAPSHOT_FAILURE ? INT64_MAX : MAX_BYTES))
        return refuse(decoder, "one of its entries has no valid device, address or size");
    g_array_append_val(entries, entry);
    return true;
}

/* Before PyTorch 2.1, a block has no address, and its frames lie in a history of its own. */
static const struct pickle_value *frames_of_block(const struct pickle_value *block)
{
    const struct pickle_value *history = pickle_get(block, "history", PICKLE_LIST);

    return pickle_get(history && history->length ? history->items[0] : block, "frames",
                      PICKLE_LIST);
}

static bool decode_segment(struct decoder *decoder, const struct pickle_value *segment)
{
    const struct pickle_value *blocks = pickle_get(segment, "blocks", PICKLE_LIST);
    struct snapshot_entry entry = {
        .action = SNAPSHOT_SEGMENT_OPEN,
        .address = number_or(segment, "address", UINT64_MAX),
        .bytes = number_or(segment, "total_size", 0),
        .device = (int32_t)MIN(number_or(segment, "device", 0), MAX_DEVICES),
        .stack = snapshot_frames_stack(decoder->frames, pickle_get(segment, "frames", PICKLE_LIST)),
        .mapped = number_or(segment, "is_expandable", false),
    };

    if (!blocks)
        return refuse(decoder, "it is a pickle, but not a snapshot of PyTorch's memory");
    if (!is_new_list(decoder, blocks) || !add(decoder, decoder->snapshot->final, entry))
        return false;
    entry.action = SNAPSHOT_BLOCK_OPEN;
    entry.mapped = false;
    for (uint32_t i = 0; i < blocks->length; i++, entry.address += entry.bytes) {
        const struct pickle_value *block = blocks->items[i];

        entry.address = number_or(block, "address", entry.address);
        entry.bytes = number_or(block, "size", 0);
        if (!pickle_is_text(pickle_get(block, "state", PICKLE_TEXT), "active_allocated"))
            continue;
        entry.stack = snapshot_frames_stack(decoder->frames, frames_of_block(block));
        if (!add(decoder, decoder->snapshot->final, entry))
            return false;
    }
    return true;
}

static const struct action_name {
    const char *name;
    enum snapshot_action action;
    bool mapped;
} action_names[] = {
    {"alloc", SNAPSHOT_BLOCK_OPEN},
    {"free_requested", SNAPSHOT_BLOCK_CLOSE},
    {"free_completed", SNAPSHOT_BLOCK_REUSABLE},
    {"segment_alloc", SNAPSHOT_SEGMENT_OPEN},
    {"segment_free", SNAPSHOT_SEGMENT_CLOSE},
    {"segment_map", SNAPSHOT_SEGMENT_OPEN, true},
    {"segment_unmap", SNAPSHOT_SEGMENT_CLOSE, true},
    {"oom", SNAPSHOT_FAILURE},
};

/* NULL for an action that moves no memory, such as the taking of a snapshot. */
static const struct action_name *find_action(const struct pickle_value *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(action_names); i++)
        if (pickle_is_text(name, action_names[i].name))
            return &action_names[i];
    return NULL;
}

static bool decode_history(struct decoder *decoder, const struct pickle_value *history, int device)
{
    uint64_t unix_us = 0;
    uint32_t backward = 0;

    for (uint32_t i = 0; i < history->length; i++) {
        const struct pickle_value *item = history->items[i];
        const struct pickle_value *name = pickle_get(item, "action", PICKLE_TEXT);
        const struct pickle_value *frames = pickle_get(item, "frames", PICKLE_LIST);
        const struct action_name *known = find_action(name);

        if (!name)
            return refuse(decoder, "an entry of its history has no action");
        if (!known)
            continue;
        bool failed = known->action == SNAPSHOT_FAILURE;
        uint64_t stated_us = number_or(item, "time_us", 0);
        uint32_t caller = backward;
        if (stated_us < MAX_UNIX_US)
            unix_us = MAX(unix_us, stated_us);

        struct snapshot_entry entry = {
            .address =
                failed ? number_or(item, "device_free", 0) : number_or(item, "addr", UINT64_MAX),
            .bytes = number_or(item, "size", 0),
            .unix_us = unix_us,
            .stack = snapshot_frames_of_event(decoder->frames, frames, &caller),
            .device = device,
            .action = known->action,
            .mapped = known->mapped,
        };
        /* A free may carry the frames of its allocation, and so says nothing of where we are. */
        if (failed || known->action == SNAPSHOT_BLOCK_OPEN)
            backward = caller;
        if (!add(decoder, decoder->snapshot->history, entry))
            return false;
    }
    return true;
}

static int compare_numbers(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

static int compare_times(const void *a, const void *b)
{
    return compare_numbers(&((const struct snapshot_entry *)a)->unix_us,
                           &((const struct snapshot_entry *)b)->unix_us);
}

static void add_edges(GArray *edges, const GArray *entries)
{
    for (unsigned i = 0; i < entries->len; i++) {
        const struct snapshot_entry *entry = &g_array_index(entries, struct snapshot_entry, i);

        if (entry->mapped)
            g_array_append_vals(edges, (uint64_t[]){entry->address, entry->address + entry->bytes},
                                2);
    }
}

/* The first of the sorted edges that lies above an address. There must be one. */
static uint64_t next_edge(const GArray *edges, uint64_t address)
{
    unsigned low = 0, high = edges->len - 1;

    while (low < high) {
        unsigned middle = low + (high - low) / 2;

        if (g_array_index(edges, uint64_t, middle) > address)
            high = middle;
        else
            low = middle + 1;
    }
    return g_array_index(edges, uint64_t, low);
}

static bool cut_mappings(struct decoder *decoder, GArray **entries, const GArray *edges)
{
    g_autoptr(GArray) whole = *entries;

    *entries = g_array_sized_new(FALSE, FALSE, sizeof(struct snapshot_entry), whole->len);
    for (unsigned i = 0; i < whole->len; i++) {
        struct snapshot_entry part = g_array_index(whole, struct snapshot_entry, i);

        for (uint64_t end = part.address + part.bytes; part.address < end;
             part.address += part.bytes) {
            if (part.mapped)
                part.bytes = next_edge(edges, part.address) - part.address;
            if (!add(decoder, *entries, part))
                return false;
        }
    }
    return true;
}

static bool decode(struct decoder *decoder, const struct pickle_value *root)
{
    /* torch.cuda.memory_snapshot() gives the segments alone. */
    const struct pickle_value *segments =
        root->type == PICKLE_LIST ? root : pickle_get(root, "segments", PICKLE_LIST);
    const struct pickle_value *histories = pickle_get(root, "device_traces", PICKLE_LIST);
    struct snapshot *snapshot = decoder->snapshot;

    if (!segments)
        return refuse(decoder, "it is a pickle, but not a snapshot of PyTorch's memory");
    for (uint32_t i = 0; i < segments->length; i++)
        if (!decode_segment(decoder, segments->items[i]))
            return false;
    for (uint32_t i = 0; histories && i < histories->length; i++) {
        const struct pickle_value *history = histories->items[i];

        if (history->type != PICKLE_LIST)
            return refuse(decoder, "the history of one of its devices is not a list");
        if (!is_new_list(decoder, history) || !decode_history(decoder, history, (int)i))
            return false;
    }
    if (!snapshot->history->len && !snapshot->final->len)
        return refuse(decoder, "it has neither segments nor a history: was the GPU in use yet?");
    g_array_sort(snapshot->history, compare_times); /* which is stable */

    g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    add_edges(edges, snapshot->history);
    add_edges(edges, snapshot->final);
    g_array_sort(edges, compare_numbers);
    return !edges->len || (cut_mappings(decoder, &snapshot->history, edges) &&
                           cut_mappings(decoder, &snapshot->final, edges));
}

bool snapshot_decode(struct snapshot *snapshot, const struct pickle_value *root,
                     struct ingest *ingest, GError **error)
{
    g_autoptr(GHashTable) lists_seen = g_hash_table_new(NULL, NULL);
    struct decoder decoder = {snapshot, snapshot_frames_new(ingest), lists_seen, error};

    snapshot->history = g_array_new(FALSE, FALSE, sizeof(struct snapshot_entry));
    snapshot->final = g_array_new(FALSE, FALSE, sizeof(struct snapshot_entry));

    bool decoded = decode(&decoder, root);
    snapshot->earlier_stack = snapshot_frames_named(decoder.frames, "before the history began");
    snapshot_frames_free(decoder.frames);
    return decoded;
}

void snapshot_clear(struct snapshot *snapshot)
{
    g_array_unref(snapshot->history);
    g_array_unref(snapshot->final);
}
