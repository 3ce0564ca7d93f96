/* The causes of a failed allocation that show at the level of allocations. */
#include "report/findings/causes.h"
#include "report/findings/words.h"

/* Every block costs some rounding, which is not to blame until it is this part of the device. */
#define ROUNDING_PART 50

static void say_shortfall(GString *advice, const struct autopsy *autopsy)
{
    if (autopsy->capacity && autopsy_shortfall(autopsy))
        say(advice, ": the request was %s short", text_bytes(autopsy_shortfall(autopsy)).s);
    say(advice, ".");
}

static bool is_too_large(const struct autopsy *autopsy)
{
    return autopsy->capacity && autopsy->request > autopsy->capacity;
}

static void explain_too_large(const struct autopsy *autopsy, GString *text)
{
    say(text, "The request is larger than the whole device, which has %s.",
        text_bytes(autopsy->capacity).s);
}

static void advise_too_large(G_GNUC_UNUSED const struct autopsy *autopsy, GString *advice)
{
    say(advice, "Check how the size is computed, or work in pieces.");
}

const struct oom_cause too_large_cause = {"too_large", is_too_large, explain_too_large,
                                          advise_too_large};

static bool is_locks(const struct autopsy *autopsy)
{
    return autopsy_shortfall(autopsy) && autopsy->levels.locked >= autopsy_shortfall(autopsy);
}

static void explain_locks(const struct autopsy *autopsy, GString *text)
{
    say(text, "The cause is locks: %s stayed locked after its owner let go",
        text_bytes(autopsy->levels.locked).s);
    say_largest_holder(text, autopsy, autopsy->levels.locked, true);
    say(text, ".");
}

static void advise_locks(const struct autopsy *autopsy, GString *advice)
{
    say(advice, "Unlock those blocks once they are done with");
    say_shortfall(advice, autopsy);
}

const struct oom_cause locks_cause = {"locks", is_locks, explain_locks, advise_locks};

/* What holds no data, apart from the reserves of the driver's pools. */
static uint64_t unusable_bytes(const struct levels *levels)
{
    return levels->rounding +
           saturating_sub(levels->cached, levels->pool_idle + levels->graph_idle);
}

static bool is_fragmentation(const struct autopsy *autopsy)
{
    uint64_t unusable = unusable_bytes(&autopsy->levels);

    /* A cache asks the driver for more than the tensor needs. */
    return autopsy->capacity && autopsy->event.id &&
           (MAX(autopsy->request, autopsy->event.bytes) <= autopsy->free ||
            (unusable >= autopsy_shortfall(autopsy) &&
             unusable > autopsy->capacity / ROUNDING_PART));
}

static void explain_fragmentation(const struct autopsy *autopsy, GString *text)
{
    say(text,
        "The cause is fragmentation: %s was free and %s more held no data, but not in a piece that "
        "the driver could hand out.",
        text_bytes(autopsy->free).s, text_bytes(unusable_bytes(&autopsy->levels)).s);
}

static void advise_fragmentation(G_GNUC_UNUSED const struct autopsy *autopsy, GString *advice)
{
    say(advice, "Allocate large blocks first, and join many small blocks into one.");
}

const struct oom_cause fragmentation_cause = {"fragmentation", is_fragmentation,
                                              explain_fragmentation, advise_fragmentation};

static void explain_live_data(const struct autopsy *autopsy, GString *text)
{
    const struct levels *levels = &autopsy->levels;
    uint64_t held = levels->live - levels->segments + levels->tensors;

    say(text, "The cause is live data: the program held %s%s", text_bytes(held).s,
        levels->tensors && held == levels->tensors ? " of tensors" : "");
    say_largest_holder(text, autopsy, held, false);
    say(text, ".");
}

static void advise_live_data(const struct autopsy *autopsy, GString *advice)
{
    say(advice, "Free the largest holders sooner, or make them smaller");
    say_shortfall(advice, autopsy);
}

const struct oom_cause live_data_cause = {"live_data", NULL, explain_live_data, advise_live_data};
