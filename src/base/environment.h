/* The environment, inside a program that may change or clear it before its first CUDA call. */
#ifndef GPUHEAP_BASE_ENVIRONMENT_H
#define GPUHEAP_BASE_ENVIRONMENT_H

#include <stdbool.h>

/* Copies the environment. The library calls this once, as it is loaded. Until then, and in the
 * command, the functions below read the process's own. */
void environment_keep(bool preloaded);

/* A variable by which the user sets gpuheap up, or NULL. Under a preload it is the value that the
 * process started with. A program that is linked to gpuheap may also set it before its first call.
 * NULL in a setuid program. */
const char *environment_option(const char *name);

/* Somebody else's variable, such as a rank, which a program may set for itself: its present value,
 * else the one that the process started with, else NULL. */
const char *environment_value(const char *name);

/* All that the process started with, in the form of `environ`. May be NULL. */
char *const *environment_at_start(void);

#endif
