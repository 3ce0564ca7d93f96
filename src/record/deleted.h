/* A library that was deleted after it was loaded, as JNI loaders and JIT compilers do. Only this
 * process can still reach its symbols. */
#ifndef GPUHEAP_RECORD_DELETED_H
#define GPUHEAP_RECORD_DELETED_H

#include <stdint.h>

/* Copies the ELF file whose first page is mapped at `start` to TRACE.spool.ID, where the writer
 * looks for a module first. It needs Linux 5.13, and leaves no file if anything fails. */
void deleted_library_save(uintptr_t start, uint32_t module_id);

#endif
