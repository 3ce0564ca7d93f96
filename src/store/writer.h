/* Drains a spool into its trace. The caller holds the write lock on the trace. */
#ifndef GPUHEAP_STORE_WRITER_H
#define GPUHEAP_STORE_WRITER_H

#include "store/db.h"
#include "store/spool.h"

enum writer_mode {
    WRITER_FOLLOW,   /* until the program ends */
    WRITER_CATCH_UP, /* only what is there now */
};

/* Once the program has ended and everything is stored, removes the spool. After a failure the spool
 * still holds what the trace lacks, and a later call carries on from there. */
bool writer_drain(struct spool *spool, const char *trace, enum writer_mode mode, GError **error);

/* Completes a private copy of a trace from the spool of a program that has ended. That needs no
 * write lock, as neither the spool nor the trace changes. */
bool writer_copy(struct spool *spool, struct db *copy, GError **error);

#endif
