#include "sim/cupti/buffers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct buffer {
    uint8_t *bytes;
    size_t size, used, records, max_records, incomplete;
    uint32_t number;
    bool full;
    struct buffer *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static struct buffer *buffers; /* newest first; only the newest takes records */
static uint32_t last_number;
static uint64_t records_seen;
static atomic_size_t dropped;

/* The newest layouts are longer than the older ones, which are their prefixes. So a client that
 * steps by sizeof goes wrong with one version or the other. */
static size_t record_size(CUpti_ActivityKind kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_RUNTIME:
        return sizeof(CUpti_ActivityAPI);
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
        return sizeof(CUpti_ActivityExternalCorrelation);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        return sizeof(CUpti_ActivityMemory4);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return sizeof(CUpti_ActivityMemcpy6);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return sizeof(CUpti_ActivityMemset4);
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return sizeof(CUpti_ActivityKernel9) + (settings.cupti_version >= 130000 ? 8 : 0);
    default:
        return 0;
    }
}

enum delivery {
    FULL_AND_COMPLETE,
    COMPLETE,
    ALL
};

/* Newest first: a client must not count on the order of buffers. */
static void deliver(enum delivery which)
{
    for (struct buffer **link = &buffers; *link;) {
        struct buffer *buffer = *link;
        if (which != ALL && (buffer->incomplete || (which != COMPLETE && !buffer->full))) {
            link = &buffer->next;
            continue;
        }
        *link = buffer->next;
        complete(NULL, 0, buffer->bytes, buffer->size, buffer->used);
        free(buffer);
    }
}

static bool has_room(const struct buffer *buffer, size_t size)
{
    return buffer && !buffer->full && size <= buffer->size - buffer->used &&
           (!buffer->max_records || buffer->records < buffer->max_records);
}

static struct buffer *buffer_with_room(size_t size)
{
    if (has_room(buffers, size))
        return buffers;
    if (buffers)
        buffers->full = true;
    deliver(FULL_AND_COMPLETE);

    struct buffer *buffer = request ? calloc(1, sizeof(*buffer)) : NULL;
    if (buffer)
        request(&buffer->bytes, &buffer->size, &buffer->max_records);
    if (!buffer || !buffer->bytes) {
        free(buffer);
        return NULL;
    }
    buffer->full = (uintptr_t)buffer->bytes % ACTIVITY_RECORD_ALIGNMENT;
    buffer->number = ++last_number;
    buffer->next = buffers;
    buffers = buffer;
    return has_room(buffer, size) ? buffer : NULL;
}

uint64_t buffers_add(const void *record, size_t start)
{
    CUpti_ActivityKind kind = ((const CUpti_Activity *)record)->kind;
    size_t size = record_size(kind);
    size_t given =
        kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? sizeof(CUpti_ActivityKernel9) : size;
    uint64_t ticket = 0;

    pthread_mutex_lock(&lock);
    bool drop = settings.cupti_drop && ++records_seen % settings.cupti_drop == 0;
    struct buffer *buffer = drop ? NULL : buffer_with_room(size);
    if (buffer) {
        memset(buffer->bytes + buffer->used, 0, size);
        memcpy(buffer->bytes + buffer->used, record, given);
        if (start) {
            ticket = (uint64_t)buffer->number << 32 | (buffer->used + start);
            buffer->incomplete++;
        }
        buffer->used += size;
        buffer->records++;
    } else {
        dropped++;
    }
    pthread_mutex_unlock(&lock);
    return ticket;
}

void buffers_stamp(uint64_t ticket, bool end, uint64_t time)
{
    pthread_mutex_lock(&lock);
    struct buffer *buffer = buffers;
    while (buffer && buffer->number != ticket >> 32)
        buffer = buffer->next;
    if (buffer) { /* else a forced flush has taken it */
        memcpy(buffer->bytes + (uint32_t)ticket + (end ? sizeof(time) : 0), &time, sizeof(time));
        buffer->incomplete -= end;
    }
    pthread_mutex_unlock(&lock);
}

/* NVIDIA's library has a worker thread. This one only exists, and can take signals as that can. */
static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_complete)
{
    if (!on_request || !on_complete)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&lock);
    if (!request && settings.cupti_thread)
        pthread_create(&(pthread_t){0}, NULL, idle, NULL);
    request = on_request;
    complete = on_complete;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    pthread_mutex_lock(&lock);
    bool registered = complete;
    deliver(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED ? ALL : COMPLETE);
    pthread_mutex_unlock(&lock);
    return registered ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

/* A periodic flush delivers only full buffers, and those leave here as soon as they can. */
CUptiResult cuptiActivityFlushPeriod(uint32_t ms)
{
    (void)ms;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
    if (!buffer || !record)
        return CUPTI_ERROR_INVALID_PARAMETER;
    uint8_t *next = *record ? (uint8_t *)*record + record_size((*record)->kind) : buffer;
    if (next >= buffer + used)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return record_size((*record)->kind) ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_KIND;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    if (!count)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *count = context || stream ? 0 : atomic_exchange(&dropped, 0);
    return CUPTI_SUCCESS;
}
