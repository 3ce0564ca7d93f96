/* What must still be said after a stretch in which the spool was full. Whatever the table of event
 * kinds calls an opening cancels out with its closing, at every level, so what remains is a
 * checkpoint of what changed. A zeroed struct is empty. The caller serialises all calls. */
#ifndef GPUHEAP_RECORD_BACKLOG_H
#define GPUHEAP_RECORD_BACKLOG_H

#include "base/map.h"
#include "format/spool.h"

struct backlog_entry {
    struct backlog_entry *previous, *next;
    struct backlog_entry *dependent; /* a chain of the later ones that are cancelled with it */
    uint64_t key;                    /* by which a later record cancels it, or 0 */
    enum spool_type type;
    size_t bytes;
    _Alignas(uint64_t) char payload[];
};

struct backlog {
    struct backlog_entry *oldest, *newest;
    struct map by_key;
    size_t bytes;
    bool incomplete; /* it had to drop something that mattered */
};

/* Whether the record was kept. */
bool backlog_add(struct backlog *backlog, enum spool_type type, const void *payload, size_t bytes);
void backlog_remove(struct backlog *backlog, struct backlog_entry *entry);
void backlog_clear(struct backlog *backlog);

#endif
