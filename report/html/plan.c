#include "report/html/plan.h"

#include "report/findings/fixes.h"
#include "report/model/table.h"

/* Pairs of a time, in steps from the one before, and a level. Where there are too many, each run of
 * them gives its highest and then its last. */
static json_t *curve_json(const GArray *curve, size_t limit)
{
    const struct plan_point *points = (const struct plan_point *)curve->data;
    size_t run = curve->len <= limit ? 1 : 2 * curve->len / limit + 1;
    json_t *pairs = json_array();
    uint64_t before = 0;

    for (size_t first = 0; first < curve->len; first += run) {
        size_t last = MIN(first + run, curve->len) - 1, highest = last;

        for (size_t i = first; i < last; i++)
            if (points[i].bytes > points[highest].bytes)
                highest = i;
        DATA_APPEND(pairs, points[highest].ns - before, points[highest].bytes);
        if (highest != last)
            DATA_APPEND(pairs, points[last].ns - points[highest].ns, points[last].bytes);
        before = points[last].ns;
    }
    return pairs;
}

static json_t *step_json(const struct fix *step, struct catalog *catalog)
{
    g_autofree char *instruction = fix_instruction(step);
    const struct data_field fields[] = {
        {"text", data_text(instruction)},
        {"stack", json_integer(catalog_stack(catalog, step->usage->stack))},
        {"peakAfter", data_number(step->peak_after)},
    };

    return DATA_OBJECT(fields);
}

json_t *plan_page_json(const struct space *space, size_t points, struct catalog *catalog)
{
    const struct plan *plan = space_plan(space);

    if (!plan || !plan_is_shown(plan))
        return json_null();
    g_autofree char *outcome = plan_outcome(plan);
    json_t *steps = json_array();
    const struct data_field fields[] = {
        {"outcome", data_text(outcome)},
        {"peak", data_number(plan->peak)},
        {"achievable", data_number(plan->achievable)},
        {"steps", steps},
        {"curve", curve_json(plan->curve, points)},
    };

    TABLE_EACH (struct fix, step, plan->steps)
        json_array_append_new(steps, step_json(step, catalog));
    return DATA_OBJECT(fields);
}
