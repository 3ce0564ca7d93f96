#include "report/model/gain.h"

#include "report/model/pass.h"
#include "report/model/table.h"

#define SIZE_CLASSES 65 /* one for each doubling */
#define SAMPLES 1001    /* the most calls that are kept for a class's median */

struct size_class {
    uint64_t hits;
    GArray *alloc_ns, *free_ns; /* of uint64_t, or NULL */
};

struct state {
    struct gain gain;
    struct size_class classes[2][SIZE_CLASSES]; /* device memory, then pinned */
};

extern const struct pass gain_pass;

static void keep_sample(GArray **samples, uint64_t ns)
{
    if (!*samples)
        *samples = g_array_new(false, false, sizeof(ns));
    if ((*samples)->len < SAMPLES)
        g_array_append_val(*samples, ns);
}

/* One event, or all that were folded into one total. */
static void count(const struct folded_total *events, void *data)
{
    struct state *state = data;
    struct gain *gain = &state->gain;
    uint64_t bytes = events->bytes / MAX(events->count, 1);
    uint64_t ns = events->detail / MAX(events->count, 1);
    struct size_class *class =
        &state->classes[events->memory == MEMORY_PINNED][g_bit_storage(bytes)];

    if (events->memory != MEMORY_DEVICE && events->memory != MEMORY_PITCHED &&
        events->memory != MEMORY_PINNED)
        return;
    if (events->kind == EVENT_ALLOC) {
        gain->requests += events->count;
        gain->hits += events->flags & EVENT_CACHE_HIT ? events->count : 0;
        class->hits += events->flags & EVENT_CACHE_HIT ? events->count : 0;
    } else if (events->kind == EVENT_FREE) {
        gain->frees += events->count;
        gain->waited_ns += events->detail;
        gain->needless += events->flags & EVENT_WAIT_NEEDLESS ? events->count : 0;
        gain->needless_ns += events->flags & EVENT_WAIT_NEEDLESS ? events->detail : 0;
    } else if (ns && !(events->flags & EVENT_ARENA)) { /* a chunk is no ordinary allocation */
        if (events->kind == EVENT_DRIVER_ALLOC)
            keep_sample(&class->alloc_ns, ns);
        if (events->kind == EVENT_DRIVER_FREE)
            keep_sample(&class->free_ns, ns);
    }
}

static void on_event(struct change *change, void *state)
{
    const struct event *event = change->event;

    count(&(struct folded_total){.count = 1,
                                 .bytes = event->bytes,
                                 .detail = event->detail,
                                 .kind = event->kind,
                                 .memory = event->memory,
                                 .flags = event->flags},
          state);
}

void gain_add_folded(struct trace *trace, const struct folded_total *total)
{
    count(total, trace_pass_state(trace, &gain_pass));
}

/* The lower one, since a call that lost its processor or warmed the driver up is only ever slow. */
static uint64_t median(GArray *samples)
{
    if (!samples)
        return 0;
    g_array_sort(samples, rising_numbers);
    return g_array_index(samples, uint64_t, (samples->len - 1) / 2);
}

/* Its own class, else the nearest smaller one, which costs no more, else the nearest larger one.
 * NULL if no allocation was measured. */
static struct size_class *class_with_price(struct size_class *classes, int index)
{
    for (int i = index; i >= 0; i--)
        if (classes[i].alloc_ns)
            return &classes[i];
    for (int i = index; i < SIZE_CLASSES; i++)
        if (classes[i].alloc_ns)
            return &classes[i];
    return NULL;
}

static void price_hits(struct gain *sum, struct size_class *classes)
{
    const struct size_class *counted = NULL;

    for (int i = 0; i < SIZE_CLASSES; i++) {
        struct size_class *price = classes[i].hits ? class_with_price(classes, i) : NULL;

        if (!price)
            continue;
        double each_ns = (double)median(price->alloc_ns) + (double)median(price->free_ns);
        sum->saved_ns =
            saturating_add(sum->saved_ns, saturating_cast(each_ns * (double)classes[i].hits));
        sum->frees_unpriced |= !price->free_ns;
        sum->priced_by += price == counted ? 0 : price->alloc_ns->len;
        counted = price;
    }
}

void gain_add(struct gain *sum, const struct trace *trace)
{
    struct state *state = trace_pass_state(trace, &gain_pass);
    const struct gain *gain = &state->gain;

    sum->requests += gain->requests;
    sum->hits += gain->hits;
    sum->frees += gain->frees;
    sum->waited_ns += gain->waited_ns;
    sum->needless += gain->needless;
    sum->needless_ns += gain->needless_ns;
    for (size_t i = 0; i < G_N_ELEMENTS(state->classes); i++)
        price_hits(sum, state->classes[i]);
}

static void clear(void *data)
{
    struct state *state = data;

    for (size_t i = 0; i < G_N_ELEMENTS(state->classes); i++) {
        for (int j = 0; j < SIZE_CLASSES; j++) {
            g_clear_pointer(&state->classes[i][j].alloc_ns, g_array_unref);
            g_clear_pointer(&state->classes[i][j].free_ns, g_array_unref);
        }
    }
}

const struct pass gain_pass = {.size = sizeof(struct state), .event = on_event, .clear = clear};
