/* Why Python lets go of an object. The interpreter's state is read without the GIL: the words are
 * plain integers that live as long as it does, and a stale one only mislabels an event. */
#ifndef GPUHEAP_RECORD_PYTHON_COLLECTOR_H
#define GPUHEAP_RECORD_PYTHON_COLLECTOR_H

#include "format/event.h"

/* For a free by the calling thread: REASON_CYCLE if the cycle collector has found garbage,
 * REASON_EXIT if the interpreter is taking down what the program still held, or REASON_NONE. */
enum event_reason python_free_reason(void);

/* Call it at each allocation. It lets python_free_reason() tell those two apart at shutdown. */
void python_note_running(void);

#endif
