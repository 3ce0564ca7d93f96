/* The start of an SQLite file, as https://sqlite.org/fileformat.html describes it. */
#ifndef GPUHEAP_STORE_FILE_HEADER_H
#define GPUHEAP_STORE_FILE_HEADER_H

#include <stdint.h>

#define HEADER_MAGIC "SQLite format 3"

enum {
    HEADER_PAGE_SIZE = 16,
    HEADER_RESERVED_BYTES = 20,
    HEADER_CHANGES = 24,
    HEADER_PAGE_COUNT = 28,
    HEADER_FIRST_FREE_LIST = 32,
    HEADER_FREE_PAGES = 36,
    HEADER_USER_VERSION = 60,
    HEADER_APPLICATION_ID = 68,
    HEADER_CHANGES_AGAIN = 92,
    HEADER_BYTES = 100,
};

/* The file's numbers have 32 bits, and are big-endian. */
static inline uint32_t file_number(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

#endif
