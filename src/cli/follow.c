#include "cli/follow.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cli/input.h"

#define LEAST_INTERVAL_NS (10 * NS_PER_MS)

int follow(const char *command, const struct input *input, const char *interval, bool once,
           follow_show *show, void *data)
{
    uint64_t interval_ns = NS_PER_SECOND;
    g_autoptr(GError) error = NULL;

    if (interval &&
        (!input_parse_duration(interval, &interval_ns) || interval_ns < LEAST_INTERVAL_NS))
        return input_misuse(command, "--interval: '%s' is not a time of 10ms or more", interval);

    struct follower *follower = follower_new(input);
    for (bool seen = false;; g_usleep(interval_ns / 1000)) {
        const struct look *look = follower_look(follower, &error);

        /* The writer holds the trace for a while when it folds a large one. */
        if (seen && g_error_matches(error, STORE_ERROR, STORE_ERROR_BUSY)) {
            g_clear_error(&error);
            continue;
        }
        if (!look || !show(look, data, &error) || once || input->until.set ||
            !look->trace->process.running)
            break;
        seen = true;
    }
    follower_free(follower);
    return error ? input_fail(error) : EXIT_SUCCESS;
}
