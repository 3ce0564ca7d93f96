/* Hands what a pool does to the recorder, and keeps its blocks in the live index. */
#ifndef GPUHEAP_RUNTIME_OBSERVER_H
#define GPUHEAP_RUNTIME_OBSERVER_H

#include "pool/observer.h"

extern const struct pool_observer recording_observer;

#endif
