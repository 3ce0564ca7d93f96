/* Turns spool records into a trace. The writer drives it; so can a test, to make any trace it
 * likes:
 *
 *     struct ingest *ingest = ingest_open("trace.sqlite", 0, &error);
 *     ingest_stack(ingest, 1, (struct ingest_frame[]){{"main", "app.cu", 12, "/bin/app"}}, 1);
 *     ingest_event(ingest, &(struct event){.id = 1, .kind = EVENT_ALLOC, .bytes = 64, .stack = 1});
 *     ingest_meta(ingest, "ended", "exit 0");
 *     ingest_finish(ingest, &error);
 *
 * Nothing is in the file until a commit, which also reports any failure since the one before. */
#ifndef GPUHEAP_STORE_INGEST_H
#define GPUHEAP_STORE_INGEST_H

#include <glib.h>
#include <stdbool.h>

#include "format/spool.h"

struct db;
struct ingest;

/* A frame whose symbols are known already. Any text may be NULL, and the line 0. */
struct ingest_frame {
    const char *function;
    const char *file;
    int line;
    const char *module;
};

/* Starts a trace in a missing or empty file, or continues one. `max_bytes` 0 means no limit. */
struct ingest *ingest_open(const char *path, uint64_t max_bytes, GError **error);

/* The same for a connection that stays the caller's. */
struct ingest *ingest_attach(struct db *db, uint64_t max_bytes, GError **error);

/* Drops what has not been committed. */
void ingest_close(struct ingest *ingest);

/* Commits and closes. */
bool ingest_finish(struct ingest *ingest, GError **error);

/* Stores what came since the last commit, with the spool position that it reaches, and folds the
 * trace down to its limit. A failure drops all of that, and the ingest can go on from
 * ingest_position(). STORE_ERROR_BUSY means that a reader was in the way. */
bool ingest_commit(struct ingest *ingest, uint64_t position, GError **error);
uint64_t ingest_position(const struct ingest *ingest);

/* Whether a commit now would find no reader in its way. Call it with nothing uncommitted. */
bool ingest_can_commit(struct ingest *ingest);

/* The connection, in the transaction that the next commit ends. */
struct db *ingest_db(struct ingest *ingest);

/* Any record, from bytes that need not be trusted but must be aligned to 8. One that is not valid
 * is counted as a lost event, and the result is false. */
bool ingest_record(struct ingest *ingest, uint32_t type, const void *payload, size_t bytes);

/* The same for an event. Its id must be above the last one's. */
bool ingest_event(struct ingest *ingest, const struct event *event);

void ingest_meta(struct ingest *ingest, const char *key, const char *value);
void ingest_number(struct ingest *ingest, const char *key, uint64_t value);

/* Innermost frame first. */
void ingest_stack(struct ingest *ingest, uint32_t id, const struct ingest_frame *frames,
                  size_t depth);

/* The total of events that the program has dropped, and whether it is still dropping them. */
void ingest_losses(struct ingest *ingest, uint64_t lost, bool gap_open);

/* Whether the trace is blank, or that of the run which began at this time. */
bool ingest_is_run(struct ingest *ingest, uint64_t start_unix_ns);

/* For modules that are gone from their paths: the spool beside which the program saves copies, and
 * its pid if it runs on this host, or 0. */
void ingest_set_program(struct ingest *ingest, const char *spool, uint64_t pid);

/* Has later commits wait for the disk. Call it with nothing uncommitted. */
void ingest_sync_commits(struct ingest *ingest);

/* Says that the program was still running at this time, so that end_ns is no earlier. */
void ingest_time(struct ingest *ingest, uint64_t time_ns);

#endif
