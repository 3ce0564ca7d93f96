/* The pitch that the driver gives a row, learnt from its own answers. The first pitched allocation
 * of a width goes to the driver. Later ones are plain blocks of the pool with that pitch. */
#ifndef GPUHEAP_RUNTIME_PITCH_H
#define GPUHEAP_RUNTIME_PITCH_H

#include <stddef.h>

/* Both are for the current device. 0 if the pitch is not known. */
size_t pitch_recall(size_t width, unsigned element_bytes);
void pitch_learn(size_t width, unsigned element_bytes, size_t pitch);

#endif
