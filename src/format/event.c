#include "format/event.h"

const struct event_kind_info event_kinds[UINT8_MAX + 1] = {
#define X(symbol, number, name, level, effect) [number] = {(name), LEVEL_##level, EFFECT_##effect},
    EVENT_KINDS(X)
#undef X
};
