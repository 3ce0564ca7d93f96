#include "sim/tool.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int tool_run(const char **words, const posix_spawn_file_actions_t *actions)
{
    size_t count = 0, kept = 0;
    pid_t child;

    while (environ && environ[count])
        count++;
    char *variables[count + 1];
    for (size_t i = 0; i < count; i++) {
        if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            variables[kept++] = environ[i];
    }
    variables[kept] = NULL;

    int error = posix_spawnp(&child, words[0], actions, NULL, (char **)words, variables);
    while (!error && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        ;
    return error;
}
