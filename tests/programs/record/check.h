#ifndef GPUHEAP_TESTS_RECORD_CHECK_H
#define GPUHEAP_TESTS_RECORD_CHECK_H

#include <stdio.h>
#include <unistd.h>

/* Ends the program if a call gives anything but 0. It runs no exit handler, as those are tested. */
#define CHECK(call)                                            \
    do {                                                       \
        if (call) {                                            \
            fprintf(stderr, "line %d: %s\n", __LINE__, #call); \
            _exit(1);                                          \
        }                                                      \
    } while (0)

#endif
