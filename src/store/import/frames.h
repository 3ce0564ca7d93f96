/* From a snapshot's lists of frames to a trace's stacks. */
#ifndef GPUHEAP_STORE_IMPORT_FRAMES_H
#define GPUHEAP_STORE_IMPORT_FRAMES_H

#include "store/import/pickle.h"
#include "store/ingest.h"

struct snapshot_frames;

struct snapshot_frames *snapshot_frames_new(struct ingest *ingest);
void snapshot_frames_free(struct snapshot_frames *frames);

/* The id of the stack, which is added to the trace on first use. 0 for NULL or an empty list. */
uint32_t snapshot_frames_stack(struct snapshot_frames *frames, const struct pickle_value *list);

/* The same for each event of one device's history in turn, with `*caller` 0 at first. A
 * snapshot has no Python frames for a backward pass. One that directly follows an allocation
 * inside backward() is given that call's, under a frame for the engine. */
uint32_t snapshot_frames_of_event(struct snapshot_frames *frames, const struct pickle_value *list,
                                  uint32_t *caller);

/* A stack of one frame, which has only a name. */
uint32_t snapshot_frames_named(struct snapshot_frames *frames, const char *name);

#endif
