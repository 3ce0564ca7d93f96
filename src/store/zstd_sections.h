/* Debug sections that are compressed with zstd, which libdw reads only from version 0.189 on. */
#ifndef GPUHEAP_STORE_ZSTD_SECTIONS_H
#define GPUHEAP_STORE_ZSTD_SECTIONS_H

#include <stdbool.h>

/* Takes over the descriptor of an ELF file. If it has such sections, returns that of a copy in
 * memory that has them unpacked, and otherwise the same. Sets `failed` if they stay packed. */
int zstd_sections_unpack(int fd, bool *failed);

#endif
