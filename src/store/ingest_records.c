/* Checks and stores each type of spool record. */
#include <string.h>

#include "base/options.h"
#include "store/binaries.h"
#include "store/ingest_state.h"
#include "store/names.h"

#define MAX_DEVICES 1024 /* keeps tables by device in range */

static bool is_device(int32_t ordinal)
{
    return ordinal >= -1 && ordinal < MAX_DEVICES;
}

static bool add_event(struct ingest *ingest, const void *payload, size_t bytes)
{
    struct event event = *(const struct event *)payload;
    struct progress *now = &ingest->now;

    (void)bytes;
    if (event.id <= (uint64_t)now->last_id || event.id >= MAX_NUMBER ||
        event.time_ns >= MAX_NUMBER || !event_is_known(&event) || !is_device(event.device))
        return false;
    /* A request for (size_t)-1 bytes should not read as negative in SQL. */
    event.bytes = MIN(event.bytes, INT64_MAX);
    event.time_ns = MAX(event.time_ns, (uint64_t)now->last_event_ns);
    now->last_id = (int64_t)event.id;
    now->last_event_ns = (int64_t)event.time_ns;
    if (event.kind == EVENT_ALLOC)
        now->last_alloc_id = now->last_id;
    ingest_time(ingest, event.time_ns);
    row_batch_add(ingest->batch, &event);
    return true;
}

static void note_simulator_settings(struct ingest *ingest, const char *variables)
{
    g_auto(GStrv) lines = g_strsplit(variables, "\n", -1);
    const char *settings = g_environ_getenv(lines, "GPUHEAP_SIM");

    g_free(ingest->simulator_settings);
    ingest->simulator_settings = settings && *settings ? g_strdup(settings) : NULL;
}

static bool add_meta(struct ingest *ingest, const void *payload, size_t bytes)
{
    const char *key = payload;
    size_t used = strlen(key) + 1;

    if (!memchr(key + used, 0, bytes - used))
        return false;
    ingest_meta(ingest, key, key + used);
    if (!strcmp(key, "variables"))
        note_simulator_settings(ingest, key + used);
    return true;
}

static bool add_device(struct ingest *ingest, const void *payload, size_t bytes)
{
    const struct spool_device *device = payload;
    g_autofree char *name = g_strndup(device->name, sizeof(device->name));
    g_autofree char *hex = binary_hex(device->uuid, sizeof(device->uuid));
    /* As nvidia-smi prints it. */
    g_autofree char *uuid = g_strdup_printf("GPU-%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12,
                                            hex + 16, hex + 20);

    (void)bytes;
    if (!is_device(device->ordinal))
        return false;
    if (!strcmp(name, SIM_DEVICE_NAME))
        ingest_meta(ingest, "simulated",
                    ingest->simulator_settings ? ingest->simulator_settings : "default");
    db_run(ingest->db, "add_device", "issi", (int64_t)device->ordinal, name, uuid,
           (int64_t)device->total_bytes);
    return true;
}

static bool add_module(struct ingest *ingest, const void *payload, size_t bytes)
{
    const struct spool_module *module = payload;

    (void)bytes;
    if (!module->id || module->build_id_bytes > sizeof(module->build_id))
        return false;
    stacks_add_module(ingest->stacks, module);
    return true;
}

static bool add_python_place(struct ingest *ingest, const void *payload, size_t bytes)
{
    const struct spool_python_place *place = payload;
    const char *function = place->function_then_file, *file = function + strlen(function) + 1;

    if (!place->id || !memchr(file, 0, bytes - (size_t)(file - (const char *)payload)))
        return false;
    stacks_add_python_place(ingest->stacks, place->id,
                            &(struct symbol){function, file, (int)MIN(place->line, INT_MAX)});
    return true;
}

static bool add_cell(struct ingest *ingest, const void *payload, size_t bytes)
{
    const struct spool_cell *cell = payload;

    (void)bytes;
    stacks_name_cell(ingest->stacks, cell->file, cell->number);
    return true;
}

static bool add_stack(struct ingest *ingest, const void *payload, size_t bytes)
{
    const struct spool_stack *stack = payload;

    if (!stack->id || stack->depth > (bytes - sizeof(*stack)) / sizeof(*stack->frames))
        return false;
    stacks_add(ingest->stacks, stack);
    return true;
}

/* The 64-bit number nearest to the last one that has these low bits. */
static int64_t widen_cupti_id(struct ingest *ingest, uint32_t id)
{
    int64_t *last = &ingest->now.last_cupti_id;

    if (!id)
        return 0;
    *last = *last ? *last + (int32_t)(id - (uint32_t)*last) : id;
    return *last;
}

static bool add_activity(struct ingest *ingest, const void *payload, size_t bytes)
{
    const struct spool_activity *activity = payload;
    const char *memory = activity->name + strlen(activity->name) + 1;
    bool has_memory = activity->kind == ACTIVITY_MEMORY &&
                      memchr(memory, 0, bytes - (size_t)(memory - (const char *)payload));

    if (activity->kind < ACTIVITY_DRIVER || activity->kind > ACTIVITY_MEMSET ||
        activity->start_ns >= MAX_NUMBER || activity->end_ns >= MAX_NUMBER)
        return false;
    g_autofree char *name = names_demangle(activity->name);
    int64_t name_id = db_name(ingest->db, name);
    int64_t cupti_id = widen_cupti_id(ingest, activity->cupti_correlation);
    DB_RUN(ingest->db, "add_activity", activity->kind, name_id, activity->start_ns,
           activity->end_ns, activity->device, activity->address, activity->bytes, activity->thread,
           cupti_id, has_memory ? db_name(ingest->db, memory) : 0);
    ingest_time(ingest, activity->end_ns);
    return true;
}

static bool add_link(struct ingest *ingest, const void *payload, size_t bytes)
{
    const struct spool_link *link = payload;
    int64_t cupti_id = widen_cupti_id(ingest, (uint32_t)link->cupti_correlation);

    (void)bytes;
    if (cupti_id && link->correlation)
        DB_RUN(ingest->db, "add_link", cupti_id, link->correlation);
    return true;
}

static bool add_range(struct ingest *ingest, const void *payload, size_t bytes)
{
    const struct spool_range *range = payload;
    int64_t thread = range->edge == SPOOL_RANGE_PUSH ? range->thread : 0;

    (void)bytes;
    if (range->edge > SPOOL_RANGE_END || range->time_ns >= MAX_NUMBER)
        return false;
    if (range->edge == SPOOL_RANGE_END)
        DB_RUN(ingest->db, "close_range", range->id, range->time_ns);
    else
        db_run(ingest->db, "open_range", "isii", (int64_t)range->id, range->name, thread,
               (int64_t)range->time_ns);
    ingest_time(ingest, range->time_ns);
    return true;
}

static bool add_gap(struct ingest *ingest, const void *payload, size_t bytes)
{
    const struct spool_gap *gap = payload;

    (void)bytes;
    if (gap->start_ns > gap->end_ns || gap->end_ns >= MAX_NUMBER || gap->lost >= MAX_NUMBER)
        return false;
    DB_RUN(ingest->db, "add_gap", gap->start_ns, gap->end_ns, gap->lost);
    uint64_t lost = (uint64_t)db_run(ingest->db, "lost_in_gaps", "");
    ingest_losses(ingest, MAX(lost, (uint64_t)ingest->now.lost), ingest->gap_open);
    ingest_time(ingest, gap->end_ns);
    return true;
}

static const struct record_type {
    bool (*add)(struct ingest *ingest, const void *payload, size_t bytes);
    size_t fixed_bytes;
    bool text_follows;
} record_types[] = {
    [SPOOL_EVENT] = {add_event, sizeof(struct event)},
    [SPOOL_META] = {add_meta, 0, true},
    [SPOOL_DEVICE] = {add_device, sizeof(struct spool_device)},
    [SPOOL_MODULE] = {add_module, offsetof(struct spool_module, path), true},
    [SPOOL_STACK] = {add_stack, sizeof(struct spool_stack)},
    [SPOOL_ACTIVITY] = {add_activity, offsetof(struct spool_activity, name), true},
    [SPOOL_LINK] = {add_link, sizeof(struct spool_link)},
    [SPOOL_RANGE] = {add_range, offsetof(struct spool_range, name), true},
    [SPOOL_GAP] = {add_gap, sizeof(struct spool_gap)},
    [SPOOL_PYTHON_PLACE] = {add_python_place, sizeof(struct spool_python_place), true},
    [SPOOL_CELL] = {add_cell, sizeof(struct spool_cell), true},
};

static bool is_whole(const struct record_type *type, const char *payload, size_t bytes)
{
    return bytes >= type->fixed_bytes &&
           (!type->text_follows ||
            memchr(payload + type->fixed_bytes, 0, bytes - type->fixed_bytes));
}

bool ingest_record(struct ingest *ingest, uint32_t type, const void *payload, size_t bytes)
{
    if (type == SPOOL_PAD)
        return true;
    writing(ingest);
    if (type < G_N_ELEMENTS(record_types) && is_whole(&record_types[type], payload, bytes) &&
        record_types[type].add(ingest, payload, bytes))
        return true;
    ingest->now.damaged++;
    return false;
}

bool ingest_event(struct ingest *ingest, const struct event *event)
{
    return ingest_record(ingest, SPOOL_EVENT, event, sizeof(*event));
}
