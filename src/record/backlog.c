#include "record/backlog.h"

#include <stdlib.h>
#include <string.h>

#include "record/ids.h"

#define MAX_BYTES ((size_t)256 << 20)

/* Keys are event ids, but for these. */
#define LOCK_KEY (UINT64_C(1) << 63)
#define RANGE_KEY (UINT64_C(1) << 62)
#define STATE_KEY (UINT64_C(1) << 61)

struct role {
    bool matters;
    uint64_t opens;    /* its own key */
    uint64_t closes;   /* the entry with which it cancels out */
    uint64_t replaces; /* the entry that it makes out of date */
    uint64_t concerns; /* the entry without which it means nothing */
};

static uint64_t key_of_state(const struct event *event)
{
    struct digest digest = {0};

    digest_add(&digest, &event->address, sizeof(event->address));
    digest_add(&digest, &event->device, sizeof(event->device));
    digest_add(&digest, (uint8_t[]){event->kind, event->memory, event->reason}, 3);
    return STATE_KEY | digest.key % STATE_KEY;
}

static struct role role_of_event(struct backlog *backlog, const struct event *event)
{
    const struct event_kind_info *kind = &event_kinds[event->kind];
    bool lock = kind->level == LEVEL_LOCK; /* its two ends both name the block */

    if (kind->effect == EFFECT_OPENS)
        return (struct role){true, .opens = lock ? event->ref | LOCK_KEY : event->id};
    if (event->kind == EVENT_FREE && event->flags & EVENT_STILL_LOCKED) {
        /* The unlock is now what ends this block, so it must not cancel. */
        map_remove(&backlog->by_key, event->ref | LOCK_KEY);
        return (struct role){true};
    }
    if (kind->effect == EFFECT_CLOSES)
        return (struct role){true, .closes = lock ? event->ref | LOCK_KEY : event->ref};
    if (kind->fold == FOLD_STATE)
        return (struct role){true, .opens = key_of_state(event), .replaces = key_of_state(event)};
    if (kind->fold == FOLD_WITH_BLOCK)
        return (struct role){true, .concerns = event->ref};
    return (struct role){kind->fold != FOLD_TOTAL};
}

static struct role role_of(struct backlog *backlog, enum spool_type type, const void *payload)
{
    const struct spool_range *range = payload;

    if (type == SPOOL_EVENT)
        return role_of_event(backlog, payload);
    if (type == SPOOL_RANGE && range->edge == SPOOL_RANGE_END)
        return (struct role){true, .closes = range->id | RANGE_KEY};
    if (type == SPOOL_RANGE)
        return (struct role){true, .opens = range->id | RANGE_KEY};
    return (struct role){type != SPOOL_ACTIVITY && type != SPOOL_LINK};
}

static struct backlog_entry *find(const struct backlog *backlog, uint64_t key)
{
    return key ? map_get(&backlog->by_key, key) : NULL;
}

/* Removes an entry, and those that only concern it. False if there is none. */
static bool cancel(struct backlog *backlog, uint64_t key)
{
    struct backlog_entry *first = find(backlog, key);

    for (struct backlog_entry *entry = first, *next; entry; entry = next) {
        next = entry->dependent;
        backlog_remove(backlog, entry);
    }
    return first != NULL;
}

bool backlog_add(struct backlog *backlog, enum spool_type type, const void *payload, size_t bytes)
{
    struct role role = role_of(backlog, type, payload);
    struct backlog_entry *entry, *owner = find(backlog, role.concerns);

    if (cancel(backlog, role.closes) || !role.matters)
        return false;
    cancel(backlog, role.replaces);

    entry = backlog->bytes < MAX_BYTES ? malloc(sizeof(*entry) + bytes) : NULL;
    if (!entry || (role.opens && !map_put(&backlog->by_key, role.opens, entry))) {
        free(entry);
        backlog->incomplete = true;
        return false;
    }
    *entry = (struct backlog_entry){backlog->newest, NULL, NULL, role.opens, type, bytes};
    if (owner) {
        entry->dependent = owner->dependent;
        owner->dependent = entry;
    }
    memcpy(entry->payload, payload, bytes);
    *(backlog->newest ? &backlog->newest->next : &backlog->oldest) = entry;
    backlog->newest = entry;
    backlog->bytes += sizeof(*entry) + bytes;
    return true;
}

void backlog_remove(struct backlog *backlog, struct backlog_entry *entry)
{
    if (map_get(&backlog->by_key, entry->key) == entry)
        map_remove(&backlog->by_key, entry->key);
    if (entry == backlog->oldest)
        backlog->oldest = entry->next;
    else
        entry->previous->next = entry->next;
    *(entry->next ? &entry->next->previous : &backlog->newest) = entry->previous;
    backlog->bytes -= sizeof(*entry) + entry->bytes;
    free(entry);
}

void backlog_clear(struct backlog *backlog)
{
    while (backlog->oldest)
        backlog_remove(backlog, backlog->oldest);
    map_clear(&backlog->by_key);
    backlog->incomplete = false;
}
