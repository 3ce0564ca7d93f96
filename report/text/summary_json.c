/* Every key here is public, and is described in docs/commands.md. */
#include <string.h>

#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/summary.h"

static void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

static void set_number(json_t *object, const char *key, uint64_t number)
{
    set(object, key, json_integer(summary_integer(number)));
}

static void set_text(json_t *object, const char *key, const char *text)
{
    set(object, key, text && *text ? json_string(text) : json_null());
}

static void set_optional(json_t *object, const char *key, uint64_t number)
{
    set(object, key, number ? json_integer(summary_integer(number)) : json_null());
}

static json_t *add_array(json_t *object, const char *key)
{
    set(object, key, json_array());
    return json_object_get(object, key);
}

static json_t *add_element(json_t *array, json_t *element)
{
    json_array_append_new(array, element);
    return element;
}

json_t *summary_json_frame(const struct frame *frame)
{
    json_t *json = json_object();

    set_text(json, "function", frame->function);
    set_text(json, "file", frame->file);
    set_optional(json, "line", frame->line);
    set_text(json, "module", frame->module);
    return json;
}

static json_t *stack_json(const struct stack *stack)
{
    json_t *frames = json_array();

    for (uint32_t i = 0; stack && i < stack->depth; i++)
        set(add_element(frames, summary_json_frame(stack->frames[i])), "library",
            json_boolean(stack->frames[i]->library));
    return frames;
}

static json_t *autopsy_json(const struct autopsy *autopsy)
{
    json_t *json = json_object(), *holders;

    set_text(json, "cause", oom_cause_name(autopsy->cause));
    set_number(json, "request_bytes", autopsy->request);
    set_number(json, "capacity_bytes", autopsy->capacity);
    set_number(json, "free_bytes", autopsy->free);
    set_number(json, "recovered_bytes", autopsy->recovered);
    set_number(json, "live_bytes", autopsy->levels.live);
    set_number(json, "locked_bytes", autopsy->levels.locked);
    set_number(json, "rounding_bytes", autopsy->levels.rounding);
    set_number(json, "cached_bytes", autopsy->levels.cached);
    set_number(json, "other_bytes", autopsy->levels.besides);
    set_text(json, "phase", autopsy->phase ? autopsy->phase->name : NULL);
    holders = add_array(json, "holders");
    for (guint i = 0; i < autopsy->holders->len; i++) {
        const struct holder *holder = &g_array_index(autopsy->holders, struct holder, i);
        json_t *row = add_element(holders, summary_json_frame(holder->stack->site->frame));

        set_number(row, "bytes", holder->amount.bytes);
        set_number(row, "blocks", holder->amount.blocks);
        set(row, "locked", json_boolean(holder->locked));
    }
    return json;
}

static json_t *finding_json(const struct finding *finding)
{
    json_t *json = json_object();

    set_text(json, "kind", finding_kind_name(finding->kind));
    set_text(json, "text", finding->text);
    set_text(json, "advice", finding->advice);
    set(json, "site",
        finding->stack ? summary_json_frame(finding->stack->site->frame) : json_null());
    set_number(json, "process", finding->trace->index);
    set_number(json, "count", finding->count);
    set_number(json, "bytes", finding->bytes);
    set_optional(json, "bytes_per_hour", finding->bytes_per_hour);
    set_optional(json, "bytes_per_iteration", finding->bytes_per_iteration);
    set_optional(json, "saves_bytes", finding->saves_bytes);
    set_optional(json, "saves_ns", finding->saves_ns);
    set(json, "autopsy", finding->autopsy ? autopsy_json(finding->autopsy) : json_null());
    set(json, "stack", stack_json(finding->stack));
    return json;
}

static void add_sites(json_t *rows, const struct analysis *analysis, enum memory_class class)
{
    g_autoptr(GPtrArray) sites = summary_sites(analysis, class);

    TABLE_EACH (struct site, site, sites) {
        const struct totals *totals = &site->totals[class];
        json_t *row = add_element(rows, summary_json_frame(site->frame));

        set_text(row, "memory", memory_class_name(class));
        set_number(row, "allocations", totals->allocated.blocks);
        set_number(row, "allocated_bytes", totals->allocated.bytes);
        set_number(row, "cache_hits", totals->cache_hits);
        set_number(row, "at_peak_bytes", totals->at_peak.bytes);
        set_number(row, "unfreed_bytes", totals->unfreed.bytes);
        set_number(row, "unfreed_blocks", totals->unfreed.blocks);
    }
}

static void add_phases(json_t *rows, const struct trace *trace)
{
    TABLE_EACH (struct phase, phase, trace->phases) {
        json_t *row = add_element(rows, json_pack("{ss}", "name", phase->name));

        set_number(row, "process", trace->index);
        set_number(row, "ranges", phase->ranges);
        set_number(row, "duration_ns", phase->time_ns);
        set_number(row, "allocations", phase->allocated.blocks);
        set_number(row, "allocated_bytes", phase->allocated.bytes);
        set_number(row, "peak_live_bytes", phase->peak_live);
        set_number(row, "unfreed_bytes", phase->unfreed.bytes);
    }
}

static json_t *process_json(const struct analysis *analysis, const struct trace *trace)
{
    const struct totals *totals = &trace->totals[CLASS_DEVICE];
    g_autofree char *path = g_utf8_make_valid(trace->path, -1);
    json_t *json = json_object();

    set_text(json, "trace", path);
    set_text(json, "program", trace->program);
    set_text(json, "host", trace->host);
    set_number(json, "pid", trace->pid);
    set_text(json, "rank", trace->rank);
    set_text(json, "ended", trace->ended);
    set_number(json, "duration_ns", trace->end_ns);
    set_optional(json, "folded_until_ns", trace->folded_ns);
    set_number(json, "allocations", totals->allocated.blocks);
    set_number(json, "peak_live_bytes", trace_peak(trace));
    set_number(json, "unfreed_bytes", totals->unfreed.bytes);
    set_number(json, "lost_events", trace->lost_events);
    set(json, "outlier", json_boolean(trace == analysis->outlier));
    return json;
}

static json_t *gpu_json(const struct gpu *gpu)
{
    const struct space *first = gpu->spaces->pdata[0];
    json_t *json = json_object(), *processes;

    set_text(json, "uuid", first->uuid);
    set_text(json, "name", first->name);
    set_text(json, "host", first->trace->host);
    set(json, "device", json_integer(first->device));
    set_number(json, "capacity_bytes", first->capacity);
    set_number(json, "peak_live_bytes", gpu->peak_live);
    set_number(json, "peak_reserved_bytes", gpu->peak_reserved);
    set_number(json, "peak_ns", gpu->peak_ns);
    processes = add_array(json, "processes");
    TABLE_EACH (struct space, space, gpu->spaces)
        add_element(processes, json_integer(space->trace->index));
    return json;
}

/* Of many: "running" while any runs, and otherwise the first end that was not a success. */
static const char *how_it_ended(const struct analysis *analysis)
{
    const char *ended = NULL;

    TABLE_EACH (struct trace, trace, analysis->traces)
        if (!ended || trace->running || strcmp(ended, "exit 0") == 0)
            ended = trace->ended;
    return ended;
}

json_t *summary_json_totals(const struct analysis *analysis)
{
    const struct totals *totals = &analysis->totals[CLASS_DEVICE];
    json_t *json = json_object();

    set_number(json, "allocations", totals->allocated.blocks);
    set_number(json, "peak_live_bytes", analysis->peak_live);
    set_number(json, "peak_reserved_bytes", analysis->peak_reserved);
    set_number(json, "leaked_bytes", summary_leaked_bytes(analysis));
    set(json, "leaks_certain", json_boolean(analysis->leaks_certain));
    set_number(json, "cache_hits", totals->cache_hits);
    set_number(json, "driver_calls", analysis->driver_calls);
    set_number(json, "lost_events", analysis->lost_events);
    set_text(json, "ended", how_it_ended(analysis));
    set(json, "simulated", json_boolean(analysis->simulated));
    set_number(json, "since_ns", analysis->since_ns);
    set_number(json, "until_ns", analysis->until_ns);
    return json;
}

json_t *summary_json(const struct analysis *analysis)
{
    json_t *json = summary_json_totals(analysis);
    json_t *findings = add_array(json, "findings"), *sites, *phases, *processes, *gpus, *notices;

    set_number(json, "findings_omitted", analysis->findings_omitted);
    for (int i = 0; i < SUMMARY_COUNTS; i++) {
        struct summary_count events = summary_count(analysis, i);

        set_number(json, events.name, events.count);
    }
    sites = add_array(json, "sites");
    phases = add_array(json, "phases");
    processes = add_array(json, "processes");
    gpus = add_array(json, "gpus");
    notices = add_array(json, "notices");
    TABLE_EACH (char, notice, analysis->notices)
        add_element(notices, json_string(notice));
    TABLE_EACH (struct finding, finding, analysis->findings)
        add_element(findings, finding_json(finding));
    for (int i = 0; i < MEMORY_CLASSES; i++)
        add_sites(sites, analysis, i);
    TABLE_EACH (struct trace, trace, analysis->traces) {
        add_phases(phases, trace);
        add_element(processes, process_json(analysis, trace));
    }
    TABLE_EACH (struct gpu, gpu, analysis->gpus)
        add_element(gpus, gpu_json(gpu));
    return json;
}

void summary_print_json(json_t *json)
{
    json_dumpf(json, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(json);
}
