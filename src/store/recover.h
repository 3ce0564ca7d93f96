/* Brings a trace up to date before it is read. */
#ifndef GPUHEAP_STORE_RECOVER_H
#define GPUHEAP_STORE_RECOVER_H

#include "store/spool.h"

struct recovery {
    struct spool *spool; /* NULL unless the trace still has one */
    GError *error;       /* why the spool could not be drained, if that was tried */
    bool live;           /* its program may still add to it */
    bool has_writer;     /* another process is draining it */
    bool runs_elsewhere; /* its program runs on another host, as far as can be told */
    bool unguarded;      /* another host may be writing the trace, and no lock shows it */
};

/* Drains the trace's spool if no writer does, and otherwise lets the writer catch up. */
struct recovery recover(const char *name);
void recovery_clear(struct recovery *recovery);

#endif
