/* Fuzzes the reader of spools. The input is the ring, and its first bytes also disturb the header.
 * Whatever it holds, the trace must come out sound, with its events in order. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "store/reader.h"
#include "store/spool.h"
#include "tests/unit/store_producer.h"

#define TRACE "fuzz.sqlite"
#define RING_BYTES 8192

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each record of the input is a type, a length in words, and that many words. */
static void append_records(struct spool_header *header, const uint8_t *data, size_t size)
{
    while (size >= 2) {
        size_t bytes = MIN(size - 2, (size_t)data[1] % 16 * 8);

        producer_append(header, data[0] % (SPOOL_PYTHON_PLACE + 2), data + 2, bytes);
        data += 2 + bytes;
        size -= 2 + bytes;
    }
}

static void disturb(struct spool_header *header, uint8_t what, uint8_t value)
{
    struct spool_notes *notes = (struct spool_notes *)((char *)header + SPOOL_HEADER_BYTES) - 1;

    if (what == 1)
        header->head += (uint64_t)(int8_t)value * 100;
    else if (what == 2)
        header->tail = notes->backlog_start = value;
    else if (what == 3)
        header->tail = value;
    else if (what == 4)
        header->max_trace_bytes = value;
    else if (what == 5)
        header->lost = (uint64_t)(int8_t)value;
    else if (what >= 128)
        ((uint8_t *)header)[SPOOL_HEADER_BYTES + what - 128] = value;
}

static bool check_order(const struct event *event, void *data)
{
    struct event *last = data;

    if (event->id <= last->id || event->time_ns < last->time_ns)
        abort();
    *last = *event;
    return true;
}

static int check_sound(void *unused, int count, char **values, char **names)
{
    (void)unused, (void)count, (void)names;
    return strcmp(values[0], "ok");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct spool_header *header = producer_start(TRACE, RING_BYTES);
    append_records(header, data + 2, size - 2);
    disturb(header, data[0], data[1]);
    producer_vanish(header);

    struct reader *reader = reader_open(TRACE, NULL);
    if (!reader || !reader_scan(reader, 0, check_order, &(struct event){0}, NULL) ||
        sqlite3_exec(reader_sql(reader)->sqlite, "PRAGMA quick_check", check_sound, NULL, NULL))
        abort();
    reader_close(reader);
    return 0;
}
