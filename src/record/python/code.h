/* From a Python code object and a position in it to a function, a file and a line. The caller
 * serialises all calls, and has a frame that keeps the code object alive. */
#ifndef GPUHEAP_RECORD_PYTHON_CODE_H
#define GPUHEAP_RECORD_PYTHON_CODE_H

#include "record/python/layout.h"

/* The id of the place, which is described to the trace on first use; 0 on failure. `instruction`
 * counts code units, and is -1 before the first. */
uint32_t python_code_place(const struct python_layout *layout, const char *code, int instruction);

/* For a new trace: every place will be described again. */
void python_code_restart(void);

/* For the child of a fork. */
void python_code_abandon(void);

#endif
