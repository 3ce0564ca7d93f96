/* Reading the loader's list of libraries.
 *
 * The C library guards that list with a lock that it does not reset in the child of a fork. If one
 * thread forked while another read the list for us, the child would hang in its first dlopen(). So
 * a fork waits for these readers, and nothing else in the library calls dl_iterate_phdr(). */
#ifndef GPUHEAP_DRIVER_LIBRARIES_H
#define GPUHEAP_DRIVER_LIBRARIES_H

#include <link.h>

/* As dl_iterate_phdr(). */
int libraries_each(int (*visit)(struct dl_phdr_info *library, size_t size, void *data), void *data);

/* Around a call of an unwinder, which reads the list by itself. They nest. */
void libraries_begin_reading(void);
void libraries_end_reading(void);

#endif
