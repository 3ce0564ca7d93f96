/* Learning which contexts' work can touch a context's memory, so that its frees wait for them. */
#ifndef GPUHEAP_HOOKS_PEERS_H
#define GPUHEAP_HOOKS_PEERS_H

#include <cuda.h>

/* The current context has been given access to the memory of `owner`. */
void peers_note_access(CUcontext owner);

/* Watches every copy from now on. */
void peers_start(void);

#endif
