/* Every entry point of the driver that is hooked, one row for each of its ABIs:
 *
 *   HOOK(name, suffix, since, until, parameters, arguments, BODY, ...)
 *
 * The symbol is "cu", the name and the suffix. cuGetProcAddress() gives this ABI for versions from
 * `since` and below `until`, where 0 means that we know of no later one. STREAM_HOOK also names the
 * tail of a twin in which stream 0 is the per-thread default stream. wrappers.c defines the bodies.
 * Types that CUDA 12.0 lacks are passed as void *. The rows are in rows/, by subject. */
#ifndef GPUHEAP_HOOKS_TABLE_H
#define GPUHEAP_HOOKS_TABLE_H

#include "hooks/rows/accounting.h"
#include "hooks/rows/auto_free.h"
#include "hooks/rows/capture.h"
#include "hooks/rows/contexts.h"
#include "hooks/rows/copies.h"
#include "hooks/rows/escapes.h"
#include "hooks/rows/graphs.h"
#include "hooks/rows/launches.h"
#include "hooks/rows/lookup.h"
#include "hooks/rows/memory.h"
#include "hooks/rows/modules.h"
#include "hooks/rows/sharing.h"
#include "hooks/rows/streams.h"

/* The newest CUDA whose cudaTypedefs.h the table has been checked against. */
#define HOOK_TABLE_VERSION 13050

/* clang-format off */
#define HOOK_TABLE                                                                                 \
    LOOKUP_HOOKS                                                                                   \
    CACHED_HOOKS                                                                                   \
    RECORDED_HOOKS                                                                                 \
    ACCOUNTING_HOOKS                                                                               \
    AUTO_FREE_HOOKS                                                                                \
    SHARING_HOOKS                                                                                  \
    CONTEXT_HOOKS                                                                                  \
    CAPTURE_HOOKS                                                                                  \
    STREAM_HOOKS                                                                                   \
    MODULE_HOOKS                                                                                   \
    COPY_HOOKS                                                                                     \
    FILL_HOOKS                                                                                     \
    MIGRATION_HOOKS                                                                                \
    STREAM_WORK_HOOKS                                                                              \
    LAUNCH_HOOKS                                                                                   \
    ESCAPE_HOOKS                                                                                   \
    GRAPH_NODE_HOOKS                                                                               \
    GRAPH_HOOKS

/* The file that expands the table defines ROW(id, name, per_thread, since, until, ...). */
#define HOOK(name, suffix, ...) ROW(name##suffix, name, false, __VA_ARGS__)
#define STREAM_HOOK(name, suffix, tail, ...)                                                       \
    ROW(name##suffix, name, false, __VA_ARGS__) ROW(name##suffix##tail, name, true, __VA_ARGS__)
/* clang-format on */

#endif
