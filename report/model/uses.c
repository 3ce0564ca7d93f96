#include "report/model/uses.h"

#include <fnmatch.h>
#include <string.h>

#include "format/use.h"
#include "report/model/autopsy.h"
#include "report/model/caches.h"
#include "report/model/table.h"
#include "report/model/text.h"

static const struct {
    const char *word, *clause;
} doubts[] = {
    {USE_OLD_DRIVER, "--track-use is unavailable with a driver older than CUDA 12.4"},
    {USE_MISSED_LAUNCHES, "CUPTI saw kernels whose launches did not pass through gpuheap"},
    {USE_UNKNOWN_CALL, "the program queued work with a call of CUDA that gpuheap does not know"},
    {USE_HOST_UNREADABLE, "kernels could read host or managed memory that gpuheap could not "
                          "search for pointers"},
    {USE_TOO_MANY_TABLES, "kernels could reach more pinned or managed blocks through pointers "
                          "than gpuheap searches"},
    {USE_NO_HOST_MEMORY, "the host ran out of memory"},
};

static const char *clause_of(const char *word)
{
    for (size_t i = 0; i < G_N_ELEMENTS(doubts); i++)
        if (strcmp(doubts[i].word, word) == 0)
            return doubts[i].clause;
    return "the recorder gave up on it";
}

static const char *meta(const struct trace *trace, const char *key)
{
    const char *value = reader_meta(trace->reader, key);

    return value ? value : "";
}

static const char *reason_to_withhold(const struct trace *trace)
{
    if (strcmp(meta(trace, USE_KEY), USE_ON) != 0)
        return clause_of(meta(trace, USE_KEY));
    if (*meta(trace, USE_WITHHELD_KEY))
        return clause_of(meta(trace, USE_WITHHELD_KEY));
    if (trace->lost_events || trace->gap_open)
        return "events were lost";
    if (trace->folded_ns)
        return "the trace reached --max-trace-size";
    if (trace->since_ns || trace->until_ns < trace->end_ns)
        return "that takes the whole run, without --since or --until";
    return NULL;
}

static void forget_account(void *data)
{
    struct block_history *history = data;

    g_clear_pointer(&history->gaps, g_array_unref);
    g_clear_pointer(&history->dead, g_free);
}

static bool open_uses(struct trace *trace, void *state, GError **error)
{
    struct uses *uses = state;

    (void)error;
    uses->asked = *meta(trace, USE_KEY);
    if (!uses->asked || (uses->withheld = reason_to_withhold(trace)))
        return true;
    uses->histories = g_array_new(false, false, sizeof(struct block_history));
    g_array_set_clear_func(uses->histories, forget_account);
    uses->callers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return true;
}

static int compare_ids(const void *id, const void *history)
{
    return -falling(*(const uint64_t *)id, ((const struct block_history *)history)->id);
}

const struct block_history *uses_history(const struct uses *uses, uint64_t block)
{
    return uses->histories && uses->histories->len
               ? bsearch(&block, uses->histories->data, uses->histories->len,
                         sizeof(struct block_history), compare_ids)
               : NULL;
}

static enum knowledge escape_of(enum event_reason reason)
{
    switch (reason) {
    case REASON_NEVER_USED:
        return KNOWN_UNUSED;
    case REASON_IN_MEMORY:
        return UNKNOWN_IN_MEMORY;
    case REASON_IN_TENSOR_MAP:
        return UNKNOWN_IN_TENSOR_MAP;
    case REASON_IN_TEXTURE:
        return UNKNOWN_IN_TEXTURE;
    case REASON_IN_GRAPH:
        return UNKNOWN_IN_GRAPH;
    case REASON_SHARED:
        return UNKNOWN_SHARED;
    default:
        return UNKNOWN_WORK;
    }
}

/* A block's account is a run of events, which counts only once its last has come. */
static void add_to_account(struct block_history *history, const struct event *event)
{
    uint64_t ns = MIN(event->detail, event->time_ns);
    struct use use = {MAX(ns * PLACES_PER_NS + PLACES_PER_NS / 2, history->start), event->stack};

    switch (event->reason) {
    case REASON_FIRST_USE:
        forget_account(history);
        history->knowledge = UNKNOWN_UNFINISHED;
        history->first = history->second = use;
        history->starts_filled = false;
        break;
    case REASON_LAST_USE:
        history->last = use;
        history->knowledge = history->first.place ? KNOWN_USED : UNKNOWN_UNFINISHED;
        break;
    case REASON_GAP_START:
        if (!history->gaps)
            history->gaps = g_array_new(false, false, sizeof(struct use_gap));
        g_array_append_val(history->gaps, ((struct use_gap){use, use, event->bytes}));
        break;
    case REASON_GAP_END:
        if (history->gaps)
            g_array_index(history->gaps, struct use_gap, history->gaps->len - 1).to = use;
        break;
    case REASON_DEAD_WRITE:
        g_free(history->dead);
        history->dead =
            g_memdup2(&(struct dead_write){use, use, event->bytes}, sizeof(struct dead_write));
        break;
    case REASON_OVERWRITE:
        if (history->dead)
            history->dead->overwrite = use;
        break;
    case REASON_SECOND_USE:
        history->second = use;
        history->starts_filled = event->bytes;
        break;
    default:
        forget_account(history);
        history->knowledge = escape_of(event->reason);
    }
}

static void see(struct change *change, void *state)
{
    struct uses *uses = state;
    const struct event *event = change->event;
    const struct block *block = change->block;
    struct block_history *history;

    if (!uses->histories)
        return;
    if (event->kind == EVENT_USE || event->kind == EVENT_SUBUSE) {
        if ((history = (struct block_history *)uses_history(uses, event->ref)))
            add_to_account(history, event);
        return;
    }
    if ((!change->allocated && !change->freed) ||
        (change->space->class != CLASS_DEVICE && change->space->class != CLASS_TENSOR))
        return;
    uses->place = MAX(uses->place + 1, event->time_ns * PLACES_PER_NS);
    if (change->allocated) {
        g_array_append_val(uses->histories, ((struct block_history){.id = block->id,
                                                                    .bytes = block->bytes,
                                                                    .start = uses->place,
                                                                    .end = NEVER,
                                                                    .usage = block->usage,
                                                                    .knowledge = UNKNOWN_UNFINISHED,
                                                                    .memory = block->memory}));
    } else if ((history = (struct block_history *)uses_history(uses, block->id))) {
        history->end = uses->place;
        history->free_stack = event->stack;
    }
}

/* A workspace or a handle's memory, which the line that first called the library cannot free. */
static bool belongs_to_library(const struct usage *usage)
{
    static const char *const modules[] = {"libcublas*",   "libcudnn*",  "libcufft*", "libcusolver*",
                                          "libcusparse*", "libcurand*", "libnccl*"};
    const char *keeper = usage->space->class == CLASS_TENSOR ? NULL : cache_keeper(usage);

    if (usage->cache || (keeper && strcmp(keeper, "PyTorch") != 0))
        return true;
    for (uint32_t i = 0; i < usage->stack->depth && i <= usage->stack->site_depth; i++) {
        const struct frame *frame = usage->stack->frames[i];

        if (frame->library && !fnmatch("at::cuda::*[Ww]orkspace*", frame->function, 0))
            return true;
        for (size_t m = 0; m < G_N_ELEMENTS(modules); m++)
            if (!fnmatch(modules[m], text_base_name(frame->module), 0))
                return true;
    }
    return false;
}

/* Of a program that failed for some other reason than memory: whether it may have had more to do
 * with the block. Python frees its tensors on the way out, while a C program that frees its blocks
 * and then reports a failure has most likely run to its end. */
static bool was_abandoned(const struct uses *uses, const struct block_history *history)
{
    const GArray *all = uses->histories;

    return history->end == NEVER ||
           (*history->usage->space->trace->process.python &&
            history->end > g_array_index(all, struct block_history, all->len - 1).start);
}

/* A program that allocates no more after a failure has not got over it, even if it exits with 0. */
static const struct autopsy *final_failure(const struct trace *trace)
{
    const GPtrArray *autopsies = trace_failures(trace)->autopsies;
    const struct autopsy *last = autopsies->len ? autopsies->pdata[autopsies->len - 1] : NULL;

    return last && !last->later_allocations ? last : trace_fatal_failure(trace);
}

static bool finish(struct trace *trace, void *state, GError **error)
{
    struct uses *uses = state;
    g_autoptr(GHashTable) owned = g_hash_table_new(NULL, NULL); /* 1 or 2, by usage */

    (void)error;
    if (!uses->histories || (uses->withheld = reason_to_withhold(trace))) {
        g_clear_pointer(&uses->histories, g_array_unref);
        return true;
    }
    uses->failure = final_failure(trace);
    bool failed = uses->failure;
    const char *checkpoint = meta(trace, USE_CHECKPOINT_KEY);
    bool complete = strcmp(checkpoint, USE_AT_EXIT) == 0 || (*checkpoint && failed);

    uses->cut_short = failed || trace->process.ending != ENDING_SUCCESS;
    for (guint i = 0; i < uses->histories->len; i++) {
        struct block_history *history = &g_array_index(uses->histories, struct block_history, i);
        const struct usage *usage = history->usage;
        int owner = GPOINTER_TO_INT(g_hash_table_lookup(owned, usage));

        if (!owner)
            g_hash_table_insert(owned, (gpointer)usage,
                                GINT_TO_POINTER(owner = 1 + belongs_to_library(usage)));
        if (usage->has_tensors ||
            (history->memory == MEMORY_VIRTUAL && trace->caches_seen && !usage->space->parent))
            history->knowledge = UNKNOWN_SEGMENT;
        else if (owner == 2)
            history->knowledge = UNKNOWN_LIBRARY;
        else if (history->knowledge <= KNOWN_UNUSED &&
                 ((history->end == NEVER && !complete) ||
                  (uses->cut_short && !failed && was_abandoned(uses, history))))
            history->knowledge = UNKNOWN_UNFINISHED;
        history->last.place = MIN(history->last.place, history->end - 1);
        history->first.place = MIN(history->first.place, history->last.place);
    }
    return true;
}

static void clear(void *state)
{
    struct uses *uses = state;

    g_clear_pointer(&uses->histories, g_array_unref);
    g_clear_pointer(&uses->callers, g_hash_table_unref);
}

const struct pass uses_pass = {
    .size = sizeof(struct uses), .open = open_uses, .event = see, .end = finish, .clear = clear};

const struct uses *trace_uses(const struct trace *trace)
{
    return trace_pass_state(trace, &uses_pass);
}

/* nvcc turns a launch into a call of a host function with the kernel's name and line, which calls a
 * stub. Returns how many frames lie below the line that has the chevrons. */
static uint32_t frames_of_stub(const struct stack *stack)
{
    uint32_t skipped = 0;

    for (uint32_t i = 0; i + 1 < stack->depth; i++) {
        const char *stub = strstr(stack->frames[i]->function, "__device_stub_");
        if (!stub)
            continue;
        g_autofree char *name = frame_short_function(stack->frames[i + 1]);
        const char *colon = strrchr(name, ':');
        bool is_kernel = *name && strstr(stub, colon ? colon + 1 : name);

        skipped = i + 1 + (is_kernel && i + 2 < stack->depth);
    }
    return skipped;
}

const struct stack *uses_stack(struct trace *trace, struct use use)
{
    GHashTable *callers = trace_uses(trace)->callers;
    struct stack *caller = g_hash_table_lookup(callers, GUINT_TO_POINTER(use.stack));

    if (!caller) {
        const struct stack *stack = trace_stack(trace, use.stack);
        uint32_t skipped = frames_of_stub(stack);

        caller = symbols_stack(trace->symbols, stack->id, stack->frames + skipped,
                               stack->depth - skipped);
        g_hash_table_insert(callers, GUINT_TO_POINTER(use.stack), caller);
    }
    return caller;
}

const char *knowledge_text(enum knowledge knowledge)
{
    static const char *const texts[KNOWLEDGES] = {
        [UNKNOWN_UNFINISHED] = "that was still held when the run was cut short",
        [UNKNOWN_IN_MEMORY] = "whose address was stored where kernels can read it",
        [UNKNOWN_IN_TENSOR_MAP] = "whose address is in a tensor map",
        [UNKNOWN_IN_TEXTURE] = "behind a texture or a surface",
        [UNKNOWN_IN_GRAPH] = "that a graph owns, or may use unseen",
        [UNKNOWN_SHARED] = "that is open to another process or a network card",
        [UNKNOWN_WORK] = "that work with unreadable arguments may have used",
        [UNKNOWN_LIBRARY] = "that a library keeps for itself",
    };

    return texts[knowledge];
}
