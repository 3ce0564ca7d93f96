#include "format/event.h"

const struct event_kind_info event_kinds[UINT8_MAX + 1] = {
#define X(symbol, number, name, level, effect, ref, fold) \
    [number] = {(name), LEVEL_##level, EFFECT_##effect, LEVEL_##ref, FOLD_##fold},
    EVENT_KINDS(X)
#undef X
};

#define X(symbol, number, ...) [number] = true,
static const bool known_memories[UINT8_MAX + 1] = {EVENT_MEMORIES(X)};
static const bool known_reasons[UINT8_MAX + 1] = {EVENT_REASONS(X)};
#undef X

bool event_is_known(const struct event *event)
{
    return event_kinds[event->kind].name && known_memories[event->memory] &&
           known_reasons[event->reason];
}
