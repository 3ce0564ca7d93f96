/* The right to write a trace from its spool, which one process holds at a time. It ends with the
 * process. */
#ifndef GPUHEAP_STORE_WRITE_LOCK_H
#define GPUHEAP_STORE_WRITE_LOCK_H

#include "store/spool.h"

enum write_lock {
    WRITE_LOCK_TAKEN,
    WRITE_LOCK_HELD_ELSEWHERE,
    WRITE_LOCK_FAILED, /* the trace cannot be opened for writing; see errno */
};

/* Never waits. */
enum write_lock write_lock_take(const char *trace, struct spool *spool);
void write_lock_drop(const char *trace, struct spool *spool);

/* Whether another process's write lock can be seen from here. */
bool write_lock_is_seen(const char *trace);

/* Closes what the calls above have opened. That drops all of this process's locks on those traces,
 * SQLite's included. */
void write_lock_close_descriptors(void);

#endif
