#include "hooks/use/history.h"

#include "record/record.h"

/* Keeping a smaller block on the host is worth nobody's time, so its gaps stay out of the trace. */
static bool is_large(const struct history *history)
{
    return history->opened.bytes >= 64 << 10;
}

static struct gap *lowest_ranked(struct gap *gaps)
{
    struct gap *lowest = gaps;

    for (size_t i = 1; i < HISTORY_GAPS; i++)
        if (gaps[i].rank < lowest->rank)
            lowest = &gaps[i];
    return lowest;
}

/* A gap in which the device was at its fullest so far is kept apart from the longest ones: however
 * short, it may be the one that holds the peak. Later peaks are the higher. */
static void note_gap(struct history *history, const struct moment *now)
{
    struct gap gap = {history->last.ns, now->ns, history->last.stack, now->stack,
                      now->tick - history->last.tick};

    if (!history->total || !is_large(history))
        return;
    gap.quiet = history->total->opened_tick < history->last.tick;
    /* A framework makes its tensors as it needs them, so there is no moving those. */
    if (gap.quiet && (gap.rank == 1 || history->opened.kind == EVENT_SUBALLOC))
        return;
    bool at_peak = history->total->peak_tick > history->last.tick;
    struct gap *slot = lowest_ranked(at_peak ? history->at_peaks : history->longest);
    if (at_peak)
        gap.rank = history->total->peak_tick;
    if (gap.rank > slot->rank)
        *slot = gap;
}

void history_touch_slowly(struct history *history, const struct moment *now)
{
    if (history->last.tick == now->tick)
        return;
    if (history->uses)
        note_gap(history, now);
    if (history->uses < 2)
        *(history->uses ? &history->second : &history->first) = *now;
    history->uses += history->uses < HISTORY_FIRST_USES;
}

static void note_dead_write(struct history *history, const struct moment *now)
{
    if (!history->dead.bytes) {
        history->dead.moment = history->write.moment;
        history->dead.by = *now;
    }
    if (history->dead.moment.stack == history->write.moment.stack)
        history->dead.bytes += history->write.bytes;
}

/* Takes the range off either end of the unread write. Returns whether any of that is left. */
static bool write_over(struct history *history, uint64_t start, uint64_t end)
{
    if (start <= history->write.start && end > history->write.start)
        history->write.start = end;
    else if (start < history->write.end && end >= history->write.end)
        history->write.end = start;
    return history->write.start < history->write.end;
}

void history_write(struct history *history, const struct moment *now, const struct work *work,
                   bool from_device)
{
    const struct work_range *range = &work->to;
    CUstream stream = work->stream;
    /* In different streams, the two writes might land in either order. */
    bool unread = history->write_is_unread && history->write.stream == stream;
    uint64_t end = range->address + range->bytes;

    history->starts_filled |= !history->uses && !from_device;
    history_touch(history, now);
    if (history->host_writes || range->space == SPACE_ARRAY)
        return;
    history->write_is_unread = true;
    if (unread && range->whole && !write_over(history, range->address, end))
        note_dead_write(history, now);
    else if (unread && history->write.bytes >= range->bytes)
        return;
    history->write.moment = *now;
    history->write.start = range->address;
    history->write.end = end;
    history->write.bytes = range->bytes;
    history->write.stream = stream;
}

static void emit(const struct history *history, enum event_reason reason, uint32_t stack,
                 uint64_t ns, uint64_t bytes)
{
    const struct event *block = &history->opened;

    record_emit(&(struct record_call){.on = true, .stack = stack},
                (struct event){.kind = block->kind == EVENT_SUBALLOC ? EVENT_SUBUSE : EVENT_USE,
                               .reason = reason,
                               .memory = block->memory,
                               .device = block->device,
                               .address = block->address,
                               .ref = block->id,
                               .detail = ns,
                               .bytes = bytes});
}

static void emit_gaps(const struct history *history, const struct gap *gaps)
{
    for (const struct gap *gap = gaps; gap < gaps + HISTORY_GAPS; gap++)
        if (gap->rank) {
            emit(history, REASON_GAP_START, gap->from_stack, gap->from_ns, gap->quiet);
            emit(history, REASON_GAP_END, gap->to_stack, gap->to_ns, 0);
        }
}

void history_record(const struct history *history)
{
    if (history->escape || !history->uses) {
        emit(history, history->escape ? history->escape : REASON_NEVER_USED, 0, 0, 0);
        return;
    }
    emit(history, REASON_FIRST_USE, history->first.stack, history->first.ns, 0);
    if (history->dead.bytes) {
        emit(history, REASON_DEAD_WRITE, history->dead.moment.stack, history->dead.moment.ns,
             history->dead.bytes);
        emit(history, REASON_OVERWRITE, history->dead.by.stack, history->dead.by.ns, 0);
    }
    if (history->dead.bytes || (history->starts_filled && history->uses > 1 && is_large(history)))
        emit(history, REASON_SECOND_USE, history->second.stack, history->second.ns,
             history->starts_filled);
    emit_gaps(history, history->longest);
    emit_gaps(history, history->at_peaks);
    emit(history, REASON_LAST_USE, history->last.stack, history->last.ns, 0);
}
