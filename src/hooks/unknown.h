/* Entry points that have no hook, but whose names say that gpuheap must hear of their calls: those
 * of a CUDA newer than the table. The runtime looks up every name that it knows as it starts, so a
 * lookup alone means nothing. The program gets a trap, which acts only when it is called. */
#ifndef GPUHEAP_HOOKS_UNKNOWN_H
#define GPUHEAP_HOOKS_UNKNOWN_H

#include <stdbool.h>

/* Whether a call of this name may begin a capture or queue work. */
bool unknown_matters(const char *name);

/* What to hand to the program in place of the driver's `address`, for such a name. */
void *unknown_trap(const char *name, void *address);

/* What a trap does before it goes on to the driver. */
void unknown_notice(const char *name);

#endif
