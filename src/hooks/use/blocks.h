/* Gives every live block a history, and finds the histories that an address or a range reaches. */
#ifndef GPUHEAP_HOOKS_USE_BLOCKS_H
#define GPUHEAP_HOOKS_USE_BLOCKS_H

#include "hooks/use/history.h"

void blocks_start(void);

/* Records the history of each live block that has changed. Hold no lock. */
void blocks_record(void);

/* Says in the trace that no history can be trusted. `why` is a word of format/use.h. No lock. */
void blocks_give_up(const char *why);

/* A range of addresses that the program has reserved for virtual memory, or has given back. */
void blocks_reserve(uint64_t address, uint64_t bytes);
void blocks_unreserve(uint64_t address);

/* Takes the stack and the time, and then the live index's lock. Give that up with live_unlock(). */
struct moment blocks_lock_now(void);

/* The same for a caller with a lock of its own, under which no stack may be taken. */
struct moment blocks_lock_with(uint32_t stack);

/* The rest need that lock. */

typedef void block_visitor(struct history *history, void *data);

/* Visits what a kernel could reach through this pointer. Returns whether that is anything. */
bool blocks_at_pointer(uint64_t pointer, block_visitor *visit, void *data);

/* A visitor for a block that a kernel is given, whose data is the struct moment. */
void blocks_touch(struct history *history, void *now);

/* The two together, for up to ARGUMENTS_AT_ONCE words of a launch's arguments. */
void blocks_touch_pointers(const uint64_t *pointers, size_t count, const struct moment *now);

/* Visits what a copy or a fill of the range would touch. */
void blocks_in_range(const struct work_range *range, block_visitor *visit, void *data);

void blocks_escape(struct history *history, enum event_reason how);
void blocks_share(uint64_t address);
void blocks_share_handle(uint64_t handle);

/* Work was queued that may use any block that is live now, or any that a graph has named. */
void blocks_note_unknown_work(const struct moment *now);
void blocks_note_unknown_graph(void);

/* Whether any live block could still get a finding. While none can, no search is needed. */
bool blocks_any_judged(void);

/* Whether a number lies among the addresses that any block has had. */
extern uint64_t blocks_lowest, blocks_span;
static inline bool blocks_may_hold(uint64_t word)
{
    return word - blocks_lowest <= blocks_span;
}

#endif
