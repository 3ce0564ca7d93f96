#include "record/ids.h"

#include <string.h>

static uint64_t mix(uint64_t value, uint64_t odd)
{
    value = (value ^ value >> 32) * odd;
    return (value ^ value >> 29) * odd;
}

void digest_add(struct digest *digest, const void *bytes, size_t count)
{
    for (size_t at = 0; at < count; at += sizeof(uint64_t)) {
        uint64_t word = 0;

        memcpy(&word, (const char *)bytes + at,
               count - at < sizeof(word) ? count - at : sizeof(word));
        digest->key = mix(digest->key + word + 1, UINT64_C(0x9e3779b97f4a7c15));
        digest->check = mix(digest->check - word + count, UINT64_C(0xd6e8feb86659fd93));
    }
}

/* The map's value is no pointer: its upper half is the digest's check, and its lower half the id.
 */
uint32_t ids_find(const struct ids *ids, struct digest digest)
{
    uint64_t value = (uintptr_t)map_get(&ids->by_digest, digest.key);

    return value >> 32 == digest.check >> 32 ? (uint32_t)value : 0;
}

uint32_t ids_add(struct ids *ids, struct digest digest)
{
    /* Without memory for it, the thing is only written again next time. */
    map_put(&ids->by_digest, digest.key, (void *)(digest.check >> 32 << 32 | ++ids->last));
    return ids->last;
}

void ids_clear(struct ids *ids)
{
    map_clear(&ids->by_digest);
    ids->last = 0;
}
