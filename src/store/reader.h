/* Reads a trace. Only src/store knows how events are laid out in its tables. */
#ifndef GPUHEAP_STORE_READER_H
#define GPUHEAP_STORE_READER_H

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>

#include "format/event.h"
#include "store/db.h"

struct reader;

/* Opens a trace, first migrating it if it is old and completing it from its spool if the writer
 * died. The reader sees one consistent state. It reads a private copy of a trace that still grows,
 * or that needs a change and cannot be written. A damaged trace is refused.
 * The error's message names the file. */
struct reader *reader_open(const char *path, GError **error);

/* The same for a brief look, whose cost does not grow with the trace: damage shows only
 * as the failure of a query that meets it. It keeps the writer of a
 * running program waiting, so close it before anything that may block, such as printing. */
struct reader *reader_look(const char *path, GError **error);
void reader_close(struct reader *reader);

/* For the public views, with db_select(). Ask again for each query, and keep no statement. */
struct db *reader_sql(struct reader *reader);

/* For one that stays open and will be used little: it may keep megabytes of the trace's pages. */
void reader_release_memory(struct reader *reader);

/* NULL for a missing key. Lasts until the reader is closed. The store's own keys:
 *
 *   pid, host, start_unix_ns
 *   end_ns        the last time at which the program is known to have run
 *   ended         "running", "exit N", "signal SIGNAME", "stopped" (it ended the recording itself),
 *                 "exec" (it became another program) or "unknown" (it ran no exit handler, and
 * nobody saw why) lost_events gap_open      1 if frees may be among the lost events, so that live
 * blocks are not known leaks
 *
 * Prefer this to the view `meta`: it also counts what a full disk keeps out of the file. */
const char *reader_meta(struct reader *reader, const char *key);

/* The id of the newest event, or 0. */
uint64_t reader_last_id(struct reader *reader);

/* Calls `visit` with each event whose id is above `after_id`, in order, until it returns false.
 * It takes constant memory, and skips straight to `after_id`. Kinds, memories and reasons are
 * always among those of event.h: any other fails the scan. */
bool reader_scan(struct reader *reader, uint64_t after_id,
                 bool (*visit)(const struct event *event, void *data), void *data, GError **error);

/* A trace that reached its size limit is folded up to some event. Up to there, a scan gives only
 * what enum event_fold keeps. That is mostly the blocks and locks, each with its end, that were
 * open:
 *
 *   - at that event, or
 *   - at the first peak of any level, or the last failure of each kind, of their device.
 *
 * So a plain scan still finds the true peaks with their owners, the leaks, and true levels after
 * the fold. Add the folded totals to whatever it counts, and draw the timeline up to `until_ns`
 * from the folded levels. A scan cannot resume from an `after_id` below `until_id`. */
struct reader_fold {
    uint64_t until_id; /* 0 when nothing is folded */
    uint64_t until_ns;
};

struct reader_fold reader_fold(struct reader *reader);

/* The removed events of one period that agree in all of the fields from `stack` on. */
struct folded_total {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t count;
    uint64_t bytes;       /* summed */
    uint64_t detail;      /* summed */
    uint64_t lifetime_ns; /* of kinds that open: the time until their ends, summed */
    uint64_t largest;     /* the highest `bytes` */
    uint32_t stack;
    int32_t device;
    uint8_t kind;
    uint8_t memory;
    uint8_t reason;
    uint8_t flags;
};

/* The true levels of one period, with all events counted, removed or not. Through a period that has
 * no entry, they stay where the one before ended. */
struct folded_level {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t live_min;
    uint64_t live_max;
    uint64_t live_end;
    uint64_t reserved_max;
    uint64_t reserved_end;
    uint64_t used_max;   /* the largest sample, or 0 */
    uint64_t tensor_min; /* the level of suballocations */
    uint64_t tensor_max;
    uint64_t tensor_end;
    int32_t device;
    uint8_t memory; /* MEMORY_PINNED, MEMORY_MANAGED, or MEMORY_DEVICE for all the others */
};

/* Each in order of time. */
bool reader_folded_totals(struct reader *reader,
                          void (*visit)(const struct folded_total *total, void *data), void *data,
                          GError **error);
bool reader_folded_levels(struct reader *reader,
                          void (*visit)(const struct folded_level *level, void *data), void *data,
                          GError **error);

/* Records how a process ended, in the words of the key `ended`, as its parent saw it. */
bool reader_note_ending(const char *path, const char *ending, GError **error);

/* For --debug-dir: looks through a folder and those below it for ELF files with the build ids of
 * the trace's modules, and stores their symbols for the frames that have no line. Call it before
 * reader_open(). Says so on stderr if it finds none. */
bool reader_add_symbols(const char *path, const char *debug_dir, GError **error);

#endif
