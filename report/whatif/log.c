#include "report/whatif/log.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/message.h"
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/whatif/cells.h"

#define RMM_HEADER "Thread,Time,Action,Pointer,Size,Stream"
#define SEPARATORS ",;\t|"
#define MAX_TITLE_LINES 100
#define DAY_NS (86400 * NS_PER_SECOND)

/* Threads and streams make no difference to frees that wait. */
enum column {
    ACTION,
    POINTER,
    SIZE,
    TIME,
    COLUMNS
};

static const char *const column_names[COLUMNS] = {"Action", "Pointer", "Size", "Time"};

struct layout {
    int at[COLUMNS]; /* -1 for one that is missing, which only TIME may be */
    int width;
    char separator;
};

struct live_block {
    uint64_t line;
    uint64_t bytes;
};

struct log {
    struct lines *lines;
    struct line line;
    struct cells cells;
    struct layout layout;
    struct map live; /* struct live_block, by pointer */
    uint64_t time_ns;
    uint64_t clock_ns; /* the latest value of the Time column */
    bool timed;
    bool time_mentioned;
    step_visitor *visit;
    void *data;
};

#define REFUSE(log, error, ...) lines_refuse((log)->lines, &(log)->line, error, __VA_ARGS__)

static const char *cell(const struct log *log, enum column column)
{
    int at = log->layout.at[column];

    return at >= 0 && at < log->cells.count ? log->cells.text[at] : "";
}

static bool parse_action(const char *text, enum step_kind *kind)
{
    *kind = !g_ascii_strcasecmp(text, "allocate") ? STEP_ALLOC
            : !g_ascii_strcasecmp(text, "free")   ? STEP_FREE
                                                  : STEP_FAILURE;
    return *kind != STEP_FAILURE || !g_ascii_strcasecmp(text, "allocate failure");
}

/* Whether the cells are a header. `repeated` is set to a column that it has twice. */
static bool find_columns(const struct cells *cells, struct layout *layout, const char **repeated)
{
    layout->width = cells->filled;
    for (int column = 0; column < COLUMNS; column++) {
        layout->at[column] = -1;
        for (int at = 0; at < cells->count; at++) {
            if (g_ascii_strcasecmp(cells->text[at], column_names[column]) != 0)
                continue;
            if (layout->at[column] >= 0)
                *repeated = column_names[column];
            layout->at[column] = at;
        }
    }
    return layout->at[ACTION] >= 0 && layout->at[POINTER] >= 0 && layout->at[SIZE] >= 0;
}

static bool has_action(const struct cells *cells)
{
    enum step_kind kind;

    for (int at = 0; at < cells->count; at++)
        if (parse_action(cells->text[at], &kind))
            return true;
    return false;
}

static void advance_time(struct log *log)
{
    const char *text = cell(log, TIME);
    uint64_t ns;

    if (!cell_time(text, &ns)) {
        if (*text && !log->time_mentioned)
            message("line %" PRIu64 ": '%.40s' is not a time such as 14:05:09.250000; rows like it "
                    "are replayed with no time between them",
                    log->line.number, text);
        log->time_mentioned |= *text != '\0';
        return;
    }
    /* Threads write slightly out of order; a long way back is midnight. */
    bool wrapped = ns < log->clock_ns && log->clock_ns < DAY_NS && log->clock_ns - ns > DAY_NS / 2;
    if (log->timed && ns < log->clock_ns && !wrapped)
        return;
    if (log->timed)
        log->time_ns += ns + (wrapped ? DAY_NS : 0) - log->clock_ns;
    log->clock_ns = ns;
    log->timed = true;
}

static bool note_alloc(struct log *log, const struct step *step, GError **error)
{
    struct live_block *block = map_get(&log->live, step->block);

    if (block)
        return REFUSE(log, error,
                      "%.40s is allocated again, with no free since line %" PRIu64
                      ": rows are missing or out of order, or come from several processes",
                      cell(log, POINTER), block->line);
    block = g_new(struct live_block, 1);
    *block = (struct live_block){log->line.number, step->bytes};
    table_put(&log->live, step->block, block);
    return true;
}

static bool note_free(struct log *log, struct step *step, GError **error)
{
    g_autofree struct live_block *block = map_remove(&log->live, step->block);

    if (!block)
        step->kind = STEP_UNMATCHED_FREE;
    else if (!step->bytes)
        step->bytes = block->bytes;
    else if (step->bytes != block->bytes)
        return REFUSE(log, error,
                      "%.40s is freed as %" PRIu64 " bytes, but line %" PRIu64
                      " allocated it as %" PRIu64,
                      cell(log, POINTER), step->bytes, block->line, block->bytes);
    return true;
}

static bool read_row(struct log *log, GError **error)
{
    struct step step = {.line = log->line.number};
    const char *size = cell(log, SIZE), *pointer = cell(log, POINTER);

    if (!parse_action(cell(log, ACTION), &step.kind))
        return REFUSE(log, error, "the action '%.40s' is not allocate, free or allocate failure",
                      cell(log, ACTION));
    if (!cell_pointer(pointer, &step.block))
        return REFUSE(log, error, "the pointer '%.40s' is not an address such as 0x7f0000000200",
                      pointer);
    if ((*size || step.kind == STEP_ALLOC) && !cell_size(size, &step.bytes))
        return REFUSE(log, error,
                      "the size '%.40s' is not a plain number of bytes, without separators, "
                      "exponent or unit",
                      size);
    if (step.kind == STEP_ALLOC && step.bytes && !step.block)
        return REFUSE(log, error, "an allocation has no pointer, and is not marked as a failure");
    if (step.kind == STEP_ALLOC && !log->line.ended && log->layout.at[SIZE] == log->cells.count - 1)
        return REFUSE(log, error, "the size '%.40s' may be cut off: end the line, or remove it",
                      size);
    advance_time(log);
    step.time_ns = log->time_ns;
    /* An empty block takes no memory, and several may have one address. */
    if (step.kind == STEP_ALLOC ? !step.bytes : step.kind == STEP_FREE && !step.block)
        return true;
    if ((step.kind == STEP_ALLOC && !note_alloc(log, &step, error)) ||
        (step.kind == STEP_FREE && !note_free(log, &step, error)))
        return false;
    if (step.kind != STEP_UNMATCHED_FREE || step.bytes || !*size)
        log->visit(&step, log->data);
    return true;
}

static bool read_line(struct log *log, GError **error)
{
    const struct cells *cells = &log->cells;
    const char *fault = cells_split(&log->cells, log->line.text, log->layout.separator);
    const char *repeated = NULL;
    struct layout layout = {.separator = log->layout.separator};
    int width = log->layout.width;

    if (log->line.text[0] == '#' && !fault && cells->count >= width && has_action(cells))
        return REFUSE(log, error,
                      "this is a comment, or a row with a spreadsheet's error in it: "
                      "remove it or mend it");
    if (log->line.text[0] == '#' || (!fault && !cells->filled))
        return true;
    /* Only a header or a bad row has no action, so most rows skip this search. */
    if (!fault && !has_action(cells) && find_columns(cells, &layout, &repeated) && !repeated) {
        log->layout = layout;
        return true;
    }
    if (!log->line.ended && (fault || cells->count < width)) {
        message("line %" PRIu64 " is cut off, and is left out", log->line.number);
        return true;
    }
    if (fault)
        return REFUSE(log, error, "%s", fault);
    if (cells->count < width || cells->filled > width)
        return REFUSE(log, error, "it has %s, where %d are expected",
                      text_count((uint64_t)MAX(cells->filled, 1), "column").s, width);
    return read_row(log, error);
}

/* Sets the layout if this line is the header, or the first row of a log that has lost it. */
static bool find_layout(struct log *log, GError **error)
{
    struct cells *cells = &log->cells;

    for (const char *separator = SEPARATORS; *separator; separator++) {
        struct layout layout = {.separator = *separator};
        const char *repeated = NULL;

        if (cells_split(cells, log->line.text, *separator))
            continue;
        if (find_columns(cells, &layout, &repeated)) {
            log->layout = layout;
            return !repeated || REFUSE(log, error, "two columns are named %s", repeated);
        }
        if ((layout.at[ACTION] >= 0) + (layout.at[POINTER] >= 0) + (layout.at[SIZE] >= 0) == 2)
            return REFUSE(log, error, "the header has no column named %s",
                          column_names[layout.at[ACTION] < 0 ? ACTION
                                       : layout.at[SIZE] < 0 ? SIZE
                                                             : POINTER]);
        if (cells->count > 2 && has_action(cells) && log->line.text[0] != '#') {
            cells_split(cells, RMM_HEADER, ',');
            find_columns(cells, &layout, &repeated);
            log->layout = layout;
            if (read_line(log, error))
                return true;
            g_prefix_error(error, "no header names the columns Action, Pointer and Size, so "
                                  "they are taken to be " RMM_HEADER "; ");
            return false;
        }
    }
    return true;
}

bool log_read(const char *path, step_visitor *visit, void *data, GError **error)
{
    struct log log = {.lines = lines_open(path, error), .visit = visit, .data = data};
    GError *failure = NULL;

    if (!log.lines)
        return false;
    while (!failure && (log.layout.separator || log.line.number < MAX_TITLE_LINES) &&
           lines_next(log.lines, &log.line, &failure))
        (log.layout.separator ? read_line : find_layout)(&log, &failure);
    if (!failure && !log.layout.separator)
        g_set_error(&failure, REPORT_ERROR, 0,
                    "%s is neither a trace nor a log with the header " RMM_HEADER, path);
    table_free_values(&log.live);
    lines_close(log.lines);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}
