#include "store/checksums.h"

#include <glib.h>
#include <lzma.h>
#include <stdint.h>
#include <string.h>

#include "store/file_header.h"

#define PAGE_BYTES 4096
/* SQLite locks the bytes of the page at this offset, and never writes it. */
#define LOCKING_OFFSET (INT64_C(1) << 30)

/* The end of each page, in big-endian order. */
struct trailer {
    uint64_t checksum;
    /* In the first page: the header's count of changes when gpuheap last wrote, and its complement,
     * which tells a count that another program has passed from one that is damaged. */
    uint32_t changes;
    uint32_t not_changes;
};

#define CONTENT_BYTES (PAGE_BYTES - sizeof(struct trailer))

/* Stands in for the methods of one open file, and passes each call on. */
struct checked_file {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real;
    bool applies; /* as the first page said when it was last read */
    bool wrote;
};

static struct checked_file *checked(sqlite3_file *file)
{
    return (struct checked_file *)file->pMethods;
}

static struct trailer trailer_of(const uint8_t *page)
{
    struct trailer trailer;

    memcpy(&trailer, page + CONTENT_BYTES, sizeof(trailer));
    return trailer;
}

/* The offset is part of it, for a page that was written to the wrong place. */
static struct trailer trailer_for(const uint8_t *page, int64_t offset)
{
    uint32_t changes = offset ? 0 : file_number(page + HEADER_CHANGES);

    return (struct trailer){GUINT64_TO_BE(lzma_crc64(page, CONTENT_BYTES, (uint64_t)offset)),
                            GUINT32_TO_BE(changes), GUINT32_TO_BE(~changes)};
}

static bool is_intact(const uint8_t *page, int64_t offset)
{
    struct trailer right = trailer_for(page, offset);

    return !memcmp(page + CONTENT_BYTES, &right, sizeof(right));
}

static bool is_blank(const uint8_t *bytes, size_t count)
{
    return !bytes[0] && !memcmp(bytes, bytes + 1, count - 1);
}

static bool read_plainly(sqlite3_file *file, uint8_t *page, int64_t offset)
{
    return checked(file)->real->xRead(file, page, PAGE_BYTES, offset) == SQLITE_OK;
}

/* SQLite does not write a page that it has no use for, nor restore one after a crash. Such pages
 * are listed in a chain of others, each with the next one's number, a count, and that many numbers.
 */
static bool is_unused(sqlite3_file *file, int64_t offset)
{
    uint8_t page[PAGE_BYTES];

    if (offset == LOCKING_OFFSET)
        return true;
    if (!read_plainly(file, page, 0))
        return false;
    uint32_t next = file_number(page + HEADER_FIRST_FREE_LIST);
    for (uint32_t left = file_number(page + HEADER_FREE_PAGES); next && left; left--) {
        int64_t list = (int64_t)(next - 1) * PAGE_BYTES;

        if (!read_plainly(file, page, list) || !is_intact(page, list))
            return false;
        for (size_t i = 0; i < MIN(file_number(page + 4), CONTENT_BYTES / 4 - 2); i++)
            if (file_number(page + 8 + 4 * i) == offset / PAGE_BYTES + 1)
                return true;
        next = file_number(page);
    }
    return false;
}

/* Whether a first page that fails its checksum does so because gpuheap was not the last to write.
 */
static bool is_from_another_program(sqlite3_file *file, const uint8_t *first)
{
    struct trailer trailer = trailer_of(first);
    uint32_t changes = file_number(first + HEADER_CHANGES);
    uint8_t second[PAGE_BYTES];

    if (trailer.changes == ~trailer.not_changes)
        return changes != GUINT32_FROM_BE(trailer.changes) &&
               changes == file_number(first + HEADER_CHANGES_AGAIN);
    /* Format 1 reserves nothing, and VACUUM blanks what is reserved in all pages. */
    return !first[HEADER_RESERVED_BYTES] || (read_plainly(file, second, PAGE_BYTES) &&
                                             is_blank(first + CONTENT_BYTES, sizeof(trailer)) &&
                                             is_blank(second + CONTENT_BYTES, sizeof(trailer)));
}

static int read_checked(sqlite3_file *file, void *bytes, int count, sqlite3_int64 offset)
{
    struct checked_file *state = checked(file);
    int code = state->real->xRead(file, bytes, count, offset);

    if (code != SQLITE_OK || count != PAGE_BYTES)
        return code;
    if (!offset) {
        state->applies = is_intact(bytes, 0);
        return state->applies || is_from_another_program(file, bytes) ? SQLITE_OK : SQLITE_CORRUPT;
    }
    /* A writer may read back a page that it took and gave up before writing it. */
    if (!state->applies || is_intact(bytes, offset) ||
        (state->wrote && is_blank(bytes, PAGE_BYTES)))
        return SQLITE_OK;
    return is_unused(file, offset) ? SQLITE_OK : SQLITE_CORRUPT;
}

/* Into SQLite's own buffer, which it copies to the journal later: a rollback by any program must
 * bring the right checksum back. */
static int write_checked(sqlite3_file *file, const void *bytes, int count, sqlite3_int64 offset)
{
    struct checked_file *state = checked(file);

    if (state->applies && count == PAGE_BYTES) {
        struct trailer trailer = trailer_for(bytes, offset);

        memcpy((uint8_t *)bytes + CONTENT_BYTES, &trailer, sizeof(trailer));
        state->wrote = true;
    }
    return state->real->xWrite(file, bytes, count, offset);
}

static int close_checked(sqlite3_file *file)
{
    struct checked_file *state = checked(file);

    file->pMethods = state->real;
    g_free(state);
    return file->pMethods->xClose(file);
}

static sqlite3_file *file_of(sqlite3 *sqlite)
{
    sqlite3_file *file = NULL;

    sqlite3_file_control(sqlite, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    return file;
}

void checksums_attach(sqlite3 *sqlite)
{
    sqlite3_file *file = file_of(sqlite);
    struct checked_file *state = g_new(struct checked_file, 1);

    *state = (struct checked_file){*file->pMethods, file->pMethods};
    /* Version 3 has SQLite map pages, and then it does not read them through us. */
    state->methods.iVersion = MIN(state->methods.iVersion, 2);
    state->methods.xRead = read_checked;
    state->methods.xWrite = write_checked;
    state->methods.xClose = close_checked;
    file->pMethods = &state->methods;
}

void checksums_start(sqlite3 *sqlite)
{
    int bytes = sizeof(struct trailer);

    sqlite3_exec(sqlite, "PRAGMA page_size = " G_STRINGIFY(PAGE_BYTES), NULL, NULL, NULL);
#ifdef SQLITE_FCNTL_RESERVE_BYTES
    int code = sqlite3_file_control(sqlite, "main", SQLITE_FCNTL_RESERVE_BYTES, &bytes);
#else /* before 3.32 */
    int code = sqlite3_test_control(SQLITE_TESTCTRL_RESERVE, sqlite, bytes);
#endif
    checked(file_of(sqlite))->applies = code == SQLITE_OK;
}

bool checksums_apply(sqlite3 *sqlite)
{
    return checked(file_of(sqlite))->applies;
}

int checksums_check_all(sqlite3 *sqlite)
{
    sqlite3_file *file = file_of(sqlite);
    uint8_t page[PAGE_BYTES];
    int code = read_checked(file, page, PAGE_BYTES, 0);
    int64_t pages = file_number(page + HEADER_PAGE_COUNT);

    for (int64_t i = 1; code == SQLITE_OK && i < pages; i++)
        code = read_checked(file, page, PAGE_BYTES, i * PAGE_BYTES);
    return code;
}
