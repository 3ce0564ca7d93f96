/* Keeping the pool still while any stream is captured into a graph: a wait, an event or a trim of
 * ours would invalidate the capture. Streams are named as in every entry point, so never by 0. */
#ifndef GPUHEAP_HOOKS_CAPTURE_H
#define GPUHEAP_HOOKS_CAPTURE_H

#include <cuda.h>
#include <stdbool.h>

struct capture;

/* These bracket the driver's begin. The second returns its `result`. */
struct capture *capture_begin(CUstream stream);
CUresult capture_begun(struct capture *capture, CUresult result);

/* Whether the stream is part of a capture, even an invalidated one. */
bool capture_active(CUstream stream);

/* The graph that the stream's capture builds, or NULL. */
CUgraph capture_graph(CUstream stream);

/* These bracket a call that ends any capture that began in the stream, if it succeeds. */
struct capture *capture_end(CUstream stream);
CUresult capture_ended(struct capture *capture, CUresult result);

/* In place of capture_end(), for a call that destroys the stream, and its capture's graph too. */
struct capture *capture_discard(CUstream stream);

/* Whether a capture is open in any stream of the context. */
bool capture_any_in(CUcontext context);

/* Ends the captures of a context that is gone. */
void capture_forget_context(CUcontext context);

#endif
