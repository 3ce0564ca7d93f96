/* The writer's side of a spool. Nothing in the file is trusted: it lies in the program's memory.
 *
 * While a reader of the trace keeps the writer from committing, the writer sets records aside in a
 * backlog, after the ring in the same file, so that the program need not wait. */
#ifndef GPUHEAP_STORE_SPOOL_H
#define GPUHEAP_STORE_SPOOL_H

#include <glib.h>
#include <stdbool.h>

#include "format/spool.h"

/* The last bytes of the header's pages, which only the command uses. New members go first. */
struct spool_notes {
    char ending[32]; /* as the process's parent saw it, or empty */
    _Atomic uint64_t waits_for_reader;
    uint64_t backlog_start; /* the backlog holds the positions from here up to `tail` */
    uint64_t writer_pid;
};

struct spool {
    struct spool_header *shared; /* mapped */
    struct spool_notes *notes;   /* mapped */
    struct spool_header fixed;   /* a checked copy of what never changes */
    char *path;                  /* with links resolved */
    int fd;
    bool has_backlog;
    uint64_t committed_at_set_aside;
    bool read_only; /* what this process writes to the mapped pages stays its own */
};

typedef void spool_visitor(uint32_t type, const void *payload, size_t bytes, void *data);

/* The type under which a visitor is told of bytes that make no record. */
#define SPOOL_DAMAGED UINT32_MAX

struct spool *spool_open(const char *path, GError **error);
void spool_close(struct spool *spool);

/* Keeps only the mapped header. Records can no longer be read. */
void spool_close_file(struct spool *spool);

/* Removes the file, and the link to it beside the trace. */
void spool_remove(struct spool *spool, const char *trace);

bool spool_is_local(const struct spool *spool);
bool spool_process_runs(uint64_t pid);

/* Whether the program can still append. */
bool spool_is_live(struct spool *spool);

/* The value for the meta key `ended`, for a spool that is not live. Free it with g_free(). */
char *spool_ending(const struct spool *spool);
void spool_note_ending(struct spool *spool, const char *ending);

/* Whether the program has ended, and its writer only waits for a reader to let go of the trace. */
bool spool_waits_for_reader(const struct spool *spool);

/* Visits some megabytes of records from *position on, and moves it past them. */
bool spool_read(struct spool *spool, uint64_t *position, spool_visitor *visit, void *data,
                GError **error);

/* How many events lie beyond a position. */
uint64_t spool_count_events(struct spool *spool, uint64_t position);

/* Gives the program the room below a position that is committed. */
void spool_release(struct spool *spool, uint64_t committed);

/* Empties a crowded ring into the backlog, unless that is full or cannot be written. Once the
 * writer is no longer blocked, the backlog takes only half as much as is committed from it. So the
 * program does not wait for all of it at once, and it shrinks unless readers keep blocking. */
void spool_set_aside(struct spool *spool, uint64_t committed, bool blocked);

/* Sleeps until `wake` differs from `seen`, at most this long. */
void spool_wait(struct spool *spool, uint32_t seen, unsigned milliseconds);
void spool_wake(struct spool *spool);

/* Tells the program that the writer is done or, with a `failure`, why it gave up. */
void spool_end_writing(struct spool *spool, const char *failure);

/* A number that changes for as long as the writer gets on. */
uint64_t spool_pulse(const struct spool *spool);

#endif
