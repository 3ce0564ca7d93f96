/* The host's memory as this process sees it: within the limits of its container, if it has one. */
#ifndef GPUHEAP_BASE_HOST_MEMORY_H
#define GPUHEAP_BASE_HOST_MEMORY_H

#include <stdint.h>

/* Either is UINT64_MAX where nothing can be read. */
struct host_memory {
    uint64_t total;
    uint64_t available; /* without swapping; cached files count as available */
};

/* Reads a few files under `root`, which is "" except in tests. Keeps errno. */
struct host_memory host_memory_read(const char *root);

#endif
