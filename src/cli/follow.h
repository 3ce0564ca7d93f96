/* The loop of the commands that follow a running program. */
#ifndef GPUHEAP_CLI_FOLLOW_H
#define GPUHEAP_CLI_FOLLOW_H

#include "report/model/follower.h"

/* False after a failure to show it. */
typedef bool follow_show(const struct look *look, void *data, GError **error);

/* Shows a look every `interval`, which is the text of --interval or NULL, until the program ends.
 * Returns the exit status of `command`. */
int follow(const char *command, const struct input *input, const char *interval, bool once,
           follow_show *show, void *data);

#endif
