#include "hooks/ucx.h"

#include <string.h>

#include "hooks/session.h"

#define PROLOGUE_BYTES 16

void ucx_note_lookup(const char *symbol, const void *function)
{
    /* UCX installs its hooks on one thread, one function after the other, and frees come last. */
    static _Thread_local const void *allocator;
    static _Thread_local unsigned char prologue[PROLOGUE_BYTES];

    if (options_of_process()->pool == POOL_ARENA)
        session_stop_caching("%s", SESSION_UCX "cannot register memory from --pool arena");
    if (allocator && !memcmp(allocator, prologue, sizeof(prologue)))
        session_stop_caching("%s", SESSION_UCX "is in reloc mode, where its hooks bypass gpuheap");
    allocator = strcmp(symbol, "cuMemAlloc_v2") ? NULL : function;
    if (allocator)
        memcpy(prologue, allocator, sizeof(prologue));
}
