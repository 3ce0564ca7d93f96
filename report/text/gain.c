/* One line on what the cache gained, or on why it cannot help. */
#include "report/model/gain.h"

#include "base/clock.h"
#include "base/message.h"
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/summary.h"

/* A process's first driver call is its coldest, and it takes three for a median to leave one out.
 */
#define LEAST_CALLS 3
#define FEW_CALLS 5
#define LEAST_WAIT_NS NS_PER_MS

static bool meta_is(const struct trace *trace, const char *key, const char *value)
{
    return !g_strcmp0(reader_meta(trace->reader, key), value);
}

static const char *why_no_help(const struct trace *trace, const struct gain *gain)
{
    if (trace->caches_seen)
        return "its framework has a cache of its own";
    if (!gain->requests)
        return "it allocates only kinds of memory that are never cached";
    return gain->frees ? "no allocation could reuse a freed block" : "it frees nothing";
}

static void say_saving(GString *line, const struct gain *gain, const struct analysis *analysis)
{
    g_string_append_printf(line, "the cache served %s of %s", text_number(gain->hits).s,
                           text_count(gain->requests, "allocation").s);
    if (gain->priced_by < LEAST_CALLS) {
        g_string_append(line,
                        gain->priced_by
                            ? ", but too few driver calls were measured to price them"
                            : ", but no ordinary driver call was measured to tell what that saved");
        return;
    }
    g_string_append_printf(
        line, " and saved %s %s%s, going by %s%s%s, less the cost of recording",
        gain->priced_by < FEW_CALLS ? "very roughly" : "about", text_duration(gain->saved_ns).s,
        analysis->simulated ? " of simulated driver time" : "",
        gain->priced_by < FEW_CALLS ? "only " : "", text_count(gain->priced_by, "measured call").s,
        gain->frees_unpriced ? " and not counting the spared frees" : "");
}

static void say_waits(GString *line, const struct gain *gain, const struct trace *trace)
{
    g_autofree char *because = text_clean(reader_meta(trace->reader, "frees_wait_because"));
    uint64_t waits = gain->frees - gain->needless;

    if (meta_is(trace, "free", "auto")) {
        g_string_append_printf(line, "; --free auto spared %s of %s their wait",
                               text_number(gain->needless).s, text_count(gain->frees, "free").s);
    } else if (meta_is(trace, "free", "sync") && gain->waited_ns >= LEAST_WAIT_NS) {
        g_string_append_printf(line, "; %s waited %s for the device, and --free auto would have ",
                               text_count(gain->frees, "free").s, text_duration(gain->waited_ns).s);
        if (gain->needless)
            g_string_append_printf(line, "spared %s of them (%s)", text_number(gain->needless).s,
                                   text_duration(gain->needless_ns).s);
        else
            g_string_append(line, "spared none");
    } else {
        return;
    }
    if (waits && *because)
        g_string_append_printf(line, ", as %s", because);
}

/* NULL if there is nothing to say. */
static char *describe(const struct analysis *analysis)
{
    const struct trace *first = analysis->traces->pdata[0];
    struct gain gain = {0};

    if (!analysis_saw_allocation(analysis))
        return NULL;
    GString *line = g_string_new(NULL);
    TABLE_EACH (struct trace, trace, analysis->traces)
        gain_add(&gain, trace);
    if (gain.hits)
        say_saving(line, &gain, analysis);
    else if (verdict_failed_trace(analysis))
        return g_string_free(line, true); /* it may not have come to its frees */
    else if (meta_is(first, "pool", "off") && !first->caches_seen)
        g_string_append(line, "the cache was off, and saved nothing");
    else
        g_string_printf(line, "the cache cannot help this program: %s", why_no_help(first, &gain));
    if (gain.frees && !meta_is(first, "pool", "off"))
        say_waits(line, &gain, first);
    return g_string_free(line, false);
}

static void brief(const struct verdict *verdict)
{
    g_autofree char *line = describe(verdict->analysis);

    if (line)
        message("%s", line);
}

const struct summary_section gain_section = {.brief = brief};
