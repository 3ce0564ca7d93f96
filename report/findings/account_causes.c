/* The causes of a failed allocation that lie outside the program's own blocks. */
#include "report/findings/causes.h"
#include "report/findings/words.h"
#include "report/model/account.h"

/* Every context costs some memory, and every pool keeps some. Neither is to blame until it is more
 * than this part of the device. */
#define BLAME_PART 10

static bool is_enough_to_blame(const struct autopsy *autopsy, uint64_t bytes)
{
    return autopsy->capacity && autopsy_shortfall(autopsy) && bytes >= autopsy_shortfall(autopsy) &&
           bytes > autopsy->capacity / BLAME_PART;
}

static bool is_limit(const struct autopsy *autopsy)
{
    return autopsy->event.reason == REASON_LIMIT;
}

static void explain_limit(const struct autopsy *autopsy, GString *text)
{
    const struct levels *levels = &autopsy->levels;
    uint64_t live = levels->live - levels->segments + levels->tensors;

    say(text, "The cause is --memory-limit, which allows %s on device %d",
        text_bytes(autopsy->space->trace->process.memory_limit).s, autopsy->event.device);
    if (live) {
        say(text, ": the program held %s%s", text_bytes(live).s,
            autopsy->space->class == CLASS_MANAGED ? " of managed memory" : "");
        say_largest_holder(text, autopsy, live, false);
    }
    if (is_enough_to_blame(autopsy, levels_idle_segments(levels)))
        say(text, ", and %s more was idle in the framework's segments",
            text_bytes(levels_idle_segments(levels)).s);
    say(text, ".");
}

static void advise_limit(const struct autopsy *autopsy, GString *advice)
{
    uint64_t shortfall = saturating_sub(autopsy->event.bytes, autopsy->event.detail);

    say(advice, "Raise the limit");
    if (shortfall)
        say(advice, " by at least %s", text_bytes(shortfall).s);
    say(advice, ", or hold less at once.");
}

const struct oom_cause limit_cause = {"limit", is_limit, explain_limit, advise_limit};

static bool is_pool_reserve(const struct autopsy *autopsy)
{
    return is_enough_to_blame(autopsy, autopsy->levels.pool_idle + autopsy->levels.graph_idle);
}

static void explain_pool_reserve(const struct autopsy *autopsy, GString *text)
{
    const struct levels *levels = &autopsy->levels;
    bool graphs = levels->graph_idle > levels->pool_idle;

    say(text, "The cause is the idle reserve of %s: %s that the program had freed was kept there.",
        levels->pool_idle && levels->graph_idle ? "the driver's pools and graphs"
        : graphs                                ? "the driver's pool for graphs"
                                                : "the program's stream-ordered pools",
        text_bytes(levels->pool_idle + levels->graph_idle).s);
}

static void advise_pool_reserve(const struct autopsy *autopsy, GString *advice)
{
    if (autopsy->levels.graph_idle > autopsy->levels.pool_idle)
        say(advice, "Wait for the graphs, and call cudaDeviceGraphMemTrim first.");
    else
        say(advice, "Wait for the frees and call cudaMemPoolTrimTo first, lower the pool's release "
                    "threshold, or take this memory from the same pool.");
}

const struct oom_cause pool_reserve_cause = {"pool_reserve", is_pool_reserve, explain_pool_reserve,
                                             advise_pool_reserve};

/* The evidence may be older than the failure, so it counts only as far as memory was then missing.
 */
static uint64_t held_by_others(const struct autopsy *autopsy)
{
    const struct levels *levels = &autopsy->levels;

    /* Under a limit, the device's size and so what is missing from it are not in the trace. */
    if (autopsy->space->trace->process.memory_limit)
        return levels->other_processes;
    return MIN(levels->other_processes, saturating_sub(levels->others, levels->bypassed));
}

static bool is_other_process(const struct autopsy *autopsy)
{
    return is_enough_to_blame(autopsy, held_by_others(autopsy));
}

static void explain_other_process(const struct autopsy *autopsy, GString *text)
{
    const struct account *account = space_account(autopsy->space);

    if (account->process.readings)
        say(text, "The cause is another process: by NVML, others held %s%s of the device%s.",
            account->process.pid ? "" : "at least ", text_bytes(held_by_others(autopsy)).s,
            account->process.by_size
                ? ", going by sizes, as NVML numbers processes differently here"
                : "");
    else
        say(text,
            "The likely cause is another process: %s of the device's %s was in use outside this "
            "one's allocations, and %s before it had made any.",
            text_bytes(autopsy->levels.others).s, text_bytes(autopsy->capacity).s,
            text_bytes(account->in_use_before).s);
}

static void advise_other_process(const struct autopsy *autopsy, GString *advice)
{
    say(advice, "See who else uses the device in nvidia-smi: the request was %s short.",
        text_bytes(autopsy_shortfall(autopsy)).s);
}

const struct oom_cause other_process_cause = {"other_process", is_other_process,
                                              explain_other_process, advise_other_process};

/* In use, and neither this process's allocations, contexts or code, nor known to be another's. */
static uint64_t unattributed(const struct autopsy *autopsy)
{
    const struct levels *levels = &autopsy->levels;

    return saturating_sub(levels->others,
                          levels->contexts + levels->code + held_by_others(autopsy));
}

static bool is_unattributed(const struct autopsy *autopsy)
{
    return is_enough_to_blame(autopsy, unattributed(autopsy));
}

static void explain_unattributed(const struct autopsy *autopsy, GString *text)
{
    const struct levels *levels = &autopsy->levels;
    uint64_t bytes = unattributed(autopsy);

    if (levels->bypassed >= bytes / 2)
        say(text,
            "The cause is memory that this process allocated past gpuheap's hooks, so that its "
            "line "
            "is not known: CUPTI saw %s.",
            text_bytes(levels->bypassed).s);
    else if (levels->unexplained >= bytes / 2)
        say(text, "The cause cannot be told: by NVML, this process held %s that is unexplained.",
            text_bytes(levels->unexplained).s);
    else
        say(text,
            "The cause cannot be told: %s of the device's %s was in use outside this process's "
            "allocations, and nothing shows whether it was this process's or another's.",
            text_bytes(bytes).s, text_bytes(autopsy->capacity).s);
}

static void advise_unattributed(const struct autopsy *autopsy, GString *advice)
{
    const struct levels *levels = &autopsy->levels;

    if (MAX(levels->bypassed, levels->unexplained) >= unattributed(autopsy) / 2)
        say(advice, "Look for a library that is loaded with RTLD_DEEPBIND, a graphics API, or "
                    "kernels with large stacks");
    else
        say(advice, "Watch nvidia-smi on the host while it runs");
    say(advice, ": the request was %s short.", text_bytes(autopsy_shortfall(autopsy)).s);
}

const struct oom_cause unattributed_cause = {"unknown", is_unattributed, explain_unattributed,
                                             advise_unattributed};

/* The driver refuses first, and the levels are recorded after. A block of another thread's that was
 * in between then shows as free, cached or nobody's, and must be most of what shows so. */
static bool is_other_thread(const struct autopsy *autopsy)
{
    uint64_t astray = unattributed(autopsy) + autopsy->levels.cached;

    if (!autopsy->moving || autopsy->moving < astray / 2)
        return false;
    return autopsy->request <= autopsy->free
               ? autopsy->request > saturating_sub(autopsy->free, autopsy->moving)
               : is_enough_to_blame(autopsy, astray);
}

static void explain_other_thread(const struct autopsy *autopsy, GString *text)
{
    uint64_t live = autopsy->levels.live;
    /* One block may have gone through several threads' hands. */
    uint64_t room =
        saturating_sub(autopsy->capacity, live + (autopsy_shortfall(autopsy) ? autopsy->free : 0));

    say(text,
        "The likely cause is live data: other threads were just getting or releasing up to %s",
        text_bytes(MIN(autopsy->moving, room)).s);
    if (live) {
        say(text, ", and the program held %s more", text_bytes(live).s);
        say_largest_holder(text, autopsy, live, false);
    }
    say(text, ".");
}

static void advise_other_thread(G_GNUC_UNUSED const struct autopsy *autopsy, GString *advice)
{
    say(advice, "Let fewer threads hold their blocks at once.");
}

const struct oom_cause other_thread_cause = {"live_data", is_other_thread, explain_other_thread,
                                             advise_other_thread};
