#include "report/findings/words.h"

#include "base/clock.h"

#define RATE_NEEDS_NS (NS_PER_SECOND / 2)

const char *finding_of_class(const struct finding *finding)
{
    static const char *const phrases[MEMORY_CLASSES] = {
        [CLASS_DEVICE] = "",
        [CLASS_PINNED] = " of pinned memory",
        [CLASS_MANAGED] = " of managed memory",
        [CLASS_TENSOR] = " of tensors",
    };

    return phrases[finding_class(finding)];
}

const char *finding_at_least(const struct finding *finding)
{
    return finding->trace->folded_ns > finding->trace->since_ns ? "at least " : "";
}

bool finding_has_rate(const struct finding *finding)
{
    return finding->bytes_per_hour &&
           saturating_sub(finding->last_ns, finding->first_ns) >= RATE_NEEDS_NS;
}

void say_rate(GString *text, const struct finding *finding)
{
    bool hourly = finding_has_rate(finding);

    if (hourly)
        say(text, " That is %s an hour", text_bytes(finding->bytes_per_hour).s);
    if (finding->bytes_per_iteration)
        say(text, "%s %s each time that the line runs", hourly ? ", or" : " That is",
            text_bytes(finding->bytes_per_iteration).s);
    if (hourly || finding->bytes_per_iteration)
        say(text, ".");
}
