/* What ingest.c, which commits, shares with ingest_records.c, which checks and stores each record.
 */
#ifndef GPUHEAP_STORE_INGEST_STATE_H
#define GPUHEAP_STORE_INGEST_STATE_H

#include "store/ingest.h"
#include "store/rows.h"
#include "store/stacks.h"

/* A bound that no real run reaches, and that keeps sums in range. */
#define MAX_NUMBER (UINT64_C(1) << 62)

/* The table of the same name. */
struct progress {
    int64_t position;
    int64_t last_id;
    int64_t last_alloc_id;
    int64_t last_event_ns;
    int64_t last_cupti_id;
    int64_t end_ns;
    int64_t lost;
    int64_t damaged;
};

struct ingest {
    struct db *db;
    struct row_batch *batch;
    struct stacks *stacks;
    char *simulator_settings; /* from the program's variables, which come before its devices */
    uint64_t max_bytes;
    uint64_t start_unix_ns; /* as the trace had it when it was opened */
    struct progress committed;
    struct progress now;
    bool owns_db;
    bool writing;
    bool gap_open;
};

/* The connection, within a write transaction. */
static inline struct db *writing(struct ingest *ingest)
{
    if (!ingest->writing)
        db_script(ingest->db, "BEGIN IMMEDIATE");
    ingest->writing = true;
    return ingest->db;
}

#endif
