/* A stream-ordered pool gives its memory back at each wait, and takes it again. */
#include "base/clock.h"
#include "report/findings/words.h"
#include "report/model/regrowths.h"
#include "report/model/table.h"

#define LEAST_REGROWTHS 20
#define PART_OF_RUN 100
/* Creating, mapping and releasing memory takes at least this long on real devices. The trace has
 * only the time that it took to grow: shrinking is part of a wait. */
#define LEAST_COST_NS (NS_PER_MS / 5)

static void examine(struct findings *findings, const struct trace *trace)
{
    TABLE_EACH (struct regrowth, pool, trace_regrowths(trace))
        if (pool->count)
            findings_add(findings, (struct finding){.weight = pool->count,
                                                    .trace = trace,
                                                    .space = pool->space,
                                                    .stack = pool->stack,
                                                    .evidence = pool,
                                                    .first_ns = pool->first_ns,
                                                    .last_ns = pool->last_ns,
                                                    .count = pool->count,
                                                    .bytes = pool->bytes,
                                                    .saves_ns = pool->ns});
}

static bool matters(struct finding *finding)
{
    return finding->count >= LEAST_REGROWTHS &&
           MAX(finding->saves_ns, finding->count * LEAST_COST_NS) >= finding->span_ns / PART_OF_RUN;
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    const struct regrowth *pool = finding->evidence;

    say(text,
        "Release threshold: the pool behind cudaMallocAsync at %s gave its memory back at a wait "
        "and took it again %s%s, %s in all, because its release threshold is %s. Growing it took "
        "%s%s.",
        finding_site(finding), finding_at_least(finding), text_count(finding->count, "time").s,
        text_bytes(finding->bytes).s,
        pool->threshold ? text_bytes(pool->threshold).s : "the default of 0",
        finding_at_least(finding), text_duration(finding->saves_ns).s);
    say(advice,
        "Add `uint64_t keep = UINT64_MAX; cudaMemPoolSetAttribute(pool, "
        "cudaMemPoolAttrReleaseThreshold, &keep);` with the pool from cudaDeviceGetMemPool, to "
        "save "
        "that time and the time spent shrinking. The pool then keeps up to %s.",
        text_bytes(pool->highest).s);
}

const struct finding_kind release_threshold_finding = {.name = "release_threshold",
                                                       .rank = RANK_TIME,
                                                       .examine = examine,
                                                       .matters = matters,
                                                       .describe = describe};
