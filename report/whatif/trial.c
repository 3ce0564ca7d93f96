#include "report/whatif/trial.h"

#include "pool/pool.h"
#include "report/model/table.h"
#include "report/model/totals.h"

struct trial {
    struct pool *pool;
    struct model model;
    struct map blocks; /* struct placed, by the step's block */
    struct outcome outcome;
    struct step last_failure;
    uint64_t used_at_failure; /* of the device, with nothing cached */
};

struct placed {
    uint64_t address;
    uint64_t uncached; /* as in its step */
    bool held;
    bool locked;
};

struct trial *trial_new(const struct options *options)
{
    struct trial *trial = g_new0(struct trial, 1);

    model_select(&trial->model);
    if (!(trial->pool = pool_new(&model_backend, NULL, options)))
        g_error("out of memory");
    return trial;
}

void trial_free(struct trial *trial)
{
    model_select(&trial->model);
    pool_destroy(trial->pool);
    model_clear(&trial->model);
    table_free_values(&trial->blocks);
    g_free(trial);
}

const struct outcome *trial_outcome(const struct trial *trial)
{
    return &trial->outcome;
}

/* As the hooks do: the cache gives way to the allocators that pass it by. */
static int alloc_uncached(struct trial *trial, struct model_device *device, uint64_t size)
{
    int status = model_take(device, size);

    if (status) {
        pool_gc(trial->pool, device->ordinal, REASON_OOM, NULL);
        status = model_take(device, size);
    }
    pool_keep_headroom(trial->pool, device);
    return status;
}

static void alloc_block(struct trial *trial, const struct step *step)
{
    struct model_device *device = model_device(step->device, step->capacity);
    struct pool_request request = {.context = device, .bytes = step->bytes};
    struct placed placed = {.uncached = step->uncached, .held = true};
    int status = step->uncached ? alloc_uncached(trial, device, step->uncached)
                                : pool_alloc(trial->pool, &request, &placed.address);

    if (status == POOL_NO_HOST_MEMORY)
        g_error("out of memory");
    if (!status) {
        table_put(&trial->blocks, step->block,
                  memcpy(g_new(struct placed, 1), &placed, sizeof(placed)));
    } else if (!trial->outcome.failures++) {
        trial->outcome.first_failure = *step;
        trial->outcome.reserved_at_failure = device->reserved;
    }
}

static void change_block(struct trial *trial, const struct step *step)
{
    struct placed *placed = map_get(&trial->blocks, step->block);

    if (!placed)
        return;
    if (step->kind != STEP_FREE) {
        placed->locked = step->kind == STEP_LOCK;
        pool_set_lock(trial->pool, placed->address, placed->locked, REASON_EXPLICIT);
    } else if (placed->uncached) {
        placed->held = placed->locked = false;
        model_give_back(model_device(step->device, step->capacity), placed->uncached);
    } else {
        placed->held = false;
        pool_free(trial->pool, &(struct pool_release){.address = placed->address});
    }
    if (!placed->held && !placed->locked)
        g_free(map_remove(&trial->blocks, step->block));
}

static void note_failure(struct trial *trial, const struct step *step)
{
    struct pool_usage usage = pool_usage(trial->pool, step->device);

    trial->last_failure = *step;
    trial->used_at_failure = model_device(step->device, step->capacity)->reserved -
                             (usage.reserved_bytes - usage.used_bytes);
}

void trial_count_last_failure(struct trial *trial)
{
    const struct step *step = &trial->last_failure;
    uint64_t used = trial->used_at_failure;
    struct outcome *outcome = &trial->outcome;

    if (step->bytes <= saturating_sub(step->capacity, used + step->others)) {
        outcome->counts.peak_reserved = MAX(outcome->counts.peak_reserved, used + step->bytes);
    } else if (!outcome->failures++) {
        outcome->first_failure = *step;
        outcome->reserved_at_failure = used + step->others;
    }
}

void trial_step(struct trial *trial, const struct step *step)
{
    model_select(&trial->model);
    trial->model.now_ns = step->time_ns;
    if (step->kind == STEP_ALLOC)
        alloc_block(trial, step);
    else if (step->kind == STEP_FAILURE)
        note_failure(trial, step);
    else if (step->kind == STEP_GC)
        pool_gc(trial->pool, step->device, REASON_EXPLICIT, NULL);
    else if (step->kind == STEP_FREE || step->kind == STEP_LOCK || step->kind == STEP_UNLOCK)
        change_block(trial, step);
    if (step->implied) {
        trial->outcome.counts.peak_reserved = trial->model.counts.peak_reserved;
        trial->model.counts = trial->outcome.counts;
    }
    trial->outcome.counts = trial->model.counts;
}
