/* Looking for the addresses of blocks in memory that the device can read. A block whose address is
 * found there has escaped: any later kernel may use it, with no sign of that in its arguments.
 *
 * Tables of pointers are small, or start with one. So of large data only the start is searched,
 * and the rest only if a pointer is found there. */
#ifndef GPUHEAP_HOOKS_USE_SEARCH_H
#define GPUHEAP_HOOKS_USE_SEARCH_H

#include "hooks/use/history.h"

/* Searches what a copy reads, if that is host memory and goes where a kernel can read it. Pages
 * that the host cannot read are skipped: the driver also takes a device's pointer for a host's, and
 * the source of a graph's copy may have been freed since. Hold no lock. */
void search_copy(const struct work_range *from, const struct work_range *to);

/* A variable of a module. If it is managed, the host can store pointers in it. Hold no lock. */
void search_note_variable(uint64_t address, size_t bytes);

/* Whether the host may read managed memory while kernels run. If not, gives up on all findings. */
bool search_can_read_managed(int device);

/* At a launch: searches what it can reach without being given it. Hold no lock. */
void search_reachable(void);

/* These need the live index's lock, which also keeps a block from being freed as it is read. */

/* Searches a pinned or managed block that a kernel is given. */
void search_block(const struct history *history);

/* Such a block has itself escaped, so every kernel can reach it; or it is gone. */
void search_watch(uint64_t address);
void search_forget(uint64_t address);

#endif
