/* A recorded workload, once through an allocator that starts empty. */
#include "base/clock.h"
#include "report/whatif/log.h"
#include "tests/bench/measure.h"

struct operation {
    uint64_t bytes;
    uint32_t slot; /* reused, so that the table of pointers stays small */
    bool allocates;
};

struct script {
    GArray *operations;
    GArray *spare_slots;
    GHashTable *slot_of_block;
    uint32_t slots;
    uint64_t live, peak_live;
};

static void add_step(const struct step *step, void *data)
{
    struct script *script = data;
    struct operation operation = {step->bytes, 0, step->kind == STEP_ALLOC};
    GArray *spare = script->spare_slots;
    gpointer key = GSIZE_TO_POINTER(step->block);

    if (step->kind == STEP_ALLOC) {
        operation.slot =
            spare->len ? g_array_index(spare, uint32_t, spare->len - 1) : script->slots++;
        g_array_set_size(spare, spare->len ? spare->len - 1 : 0);
        g_hash_table_insert(script->slot_of_block, key, GUINT_TO_POINTER(operation.slot));
        script->live += step->bytes;
        script->peak_live = MAX(script->peak_live, script->live);
    } else if (step->kind == STEP_FREE) {
        operation.slot = GPOINTER_TO_UINT(g_hash_table_lookup(script->slot_of_block, key));
        g_array_append_val(spare, operation.slot);
        script->live -= step->bytes;
    } else {
        return;
    }
    g_array_append_val(script->operations, operation);
}

static struct script load(const char *log)
{
    struct script script = {.operations = g_array_new(FALSE, FALSE, sizeof(struct operation)),
                            .spare_slots = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                            .slot_of_block = g_hash_table_new(NULL, NULL)};
    GError *error = NULL;

    if (!log_read(log, add_step, &script, &error)) {
        fprintf(stderr, "%s\n", error->message);
        exit(EXIT_FAILURE);
    }
    g_array_unref(script.spare_slots);
    g_hash_table_unref(script.slot_of_block);
    return script;
}

static uint64_t free_bytes(void)
{
    size_t available, total;

    CHECK(cudaMemGetInfo(&available, &total));
    return available;
}

/* With `watch`, it asks the device how full it is after each allocation. */
static void play(const char *log, bool watch)
{
    struct script script = load(log);
    guint count = script.operations->len;
    void **blocks = g_new0(void *, script.slots + 1);
    uint64_t at_start = free_bytes(), least = at_start;
    struct calls before = calls_so_far();
    clockid_t clock = one_thread_clock();
    uint64_t start_ns = clock_ns(clock), start_wall_ns = clock_ns(CLOCK_MONOTONIC);

    for (guint i = 0; i < count; i++) {
        const struct operation *next = &g_array_index(script.operations, struct operation, i);

        if (!next->allocates) {
            peer->release(blocks[next->slot], next->bytes, NULL);
            continue;
        }
        blocks[next->slot] = peer->allocate(next->bytes, NULL);
        if (watch) {
            uint64_t available = free_bytes();
            least = MIN(least, available);
        }
    }
    uint64_t ns = clock_ns(clock) - start_ns, wall_ns = clock_ns(CLOCK_MONOTONIC) - start_wall_ns;

    if (watch) {
        figure("peak_reserved", (double)(at_start - least));
    } else {
        figure("ns", (double)ns / MAX(count, 1));
        figure("wall_ns", (double)wall_ns / MAX(count, 1));
    }
    figure("peak_live", (double)script.peak_live);
    figure("operations", count);
    figure_calls("total", before, 1);
    g_array_unref(script.operations);
    g_free(blocks);
}

void case_replay(const char *log)
{
    play(log, false);
}

void case_memory(const char *log)
{
    play(log, true);
}
