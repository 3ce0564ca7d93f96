/* A notebook's kernel compiles each cell under a file name that it makes up from a hash, which
 * tells the author nothing. This gives the trace the cell's number, as in "In[3]". */
#ifndef GPUHEAP_RECORD_PYTHON_CELLS_H
#define GPUHEAP_RECORD_PYTHON_CELLS_H

/* Finds the interpreter's functions. Call it with no lock held. */
void python_cells_bind(void *library);

/* Call it with the file of each place that has just been recorded. It needs no GIL. */
void python_cells_note(const char *file);

#endif
