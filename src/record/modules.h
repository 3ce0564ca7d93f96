/* The program's loaded files, for turning addresses into places in them. The caller serialises all
 * calls but modules_change_count() and modules_is_go(). */
#ifndef GPUHEAP_RECORD_MODULES_H
#define GPUHEAP_RECORD_MODULES_H

#include <stdbool.h>
#include <stdint.h>

#include "format/spool.h"

struct module_place {
    struct spool_frame frame;
    bool own;       /* in this library */
    bool permanent; /* certain never to be unloaded */
};

/* How often the process has loaded or unloaded a library. */
uint64_t modules_change_count(void);

/* Whether the address is in a file that holds Go code. */
bool modules_is_go(uintptr_t address);

/* Catches up with the loader, and tells `unloaded` of each module gone that some frame was in. */
void modules_refresh(void (*unloaded)(uintptr_t start, uintptr_t end));

/* Writes the module to the trace on first use. One that is loaded again keeps its id. */
struct module_place modules_locate(uintptr_t address);

/* For a new trace: every module will be described again. */
void modules_restart(void);

/* For the child of a fork, where another thread may have left the table half changed. */
void modules_abandon(void);

#endif
