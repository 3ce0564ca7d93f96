/* The writers of a run: one for each process that announces a spool on the run's socket. */
#ifndef GPUHEAP_CLI_WRITERS_H
#define GPUHEAP_CLI_WRITERS_H

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "store/spool.h"

struct recording {
    char *trace;
    pid_t program;
    pid_t writer; /* 0 when there is none */
    unsigned starts;
    bool replaced;       /* its process went on as another program, by exec */
    struct spool *spool; /* NULL once the trace is complete */
};

struct writers {
    int socket;
    GPtrArray *recordings; /* in the order that they began */
    char *obstacle; /* the first reason that a process gave why nothing may be seen, or NULL */
};

/* Opens the socket and names it in the environment. Returns 0 or an errno value. */
int writers_listen(struct writers *writers);

/* Starts writers for new spools, and in place of those that were killed. Never waits. */
void writers_attend(struct writers *writers);

/* Stops listening, and waits for the traces of the processes that have ended. Those that run on
 * keep their writers. */
void writers_finish(struct writers *writers);

void writers_clear(struct writers *writers);

#endif
