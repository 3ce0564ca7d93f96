/* NVML's readings and CUPTI's records are not events, so this pass merges them in by time. */
#include "report/model/account.h"

#include <string.h>

#include "report/model/table.h"

/* A few slabs that are partly used, and the driver's own tables, are always unexplained. */
#define DOUBT_LEAST ((uint64_t)64 << 20)
#define DOUBT_PART 10

static const char statements[] = {
#include "report/model/account.sql.inc"
};

/* An allocation that passed the hooks by or, with no bytes, a release. */
struct bypass {
    uint64_t time_ns;
    int32_t device;
    uint64_t address;
    uint64_t bytes;
    bool is_static; /* a module's variables */
};

/* What one reading of NVML had for this process, and how much of that the trace does not. */
struct remainder {
    uint64_t time_ns;
    uint64_t own;
    uint64_t bytes;
};

struct accounts {
    GPtrArray *all;
    struct map of_space;
    struct libraries libraries;
    GArray *readings; /* struct nvml_row */
    GArray *bypasses;
    guint next_reading, next_bypass;
    struct map bypassed; /* the struct bypass that is open, by address */
    uint64_t due_ns;     /* of the next of either */
};

extern const struct pass account_pass;

const GPtrArray *trace_accounts(const struct trace *trace)
{
    return ((struct accounts *)trace_pass_state(trace, &account_pass))->all;
}

const struct account *space_account(const struct space *space)
{
    struct accounts *accounts = trace_pass_state(space->trace, &account_pass);

    return map_get(&accounts->of_space, space->index);
}

const struct libraries *trace_libraries(const struct trace *trace)
{
    return &((struct accounts *)trace_pass_state(trace, &account_pass))->libraries;
}

uint64_t trace_cupti_until(const struct trace *trace)
{
    return process_number(trace->reader, "cupti_until_ns");
}

struct account_parts account_parts(const struct levels *levels)
{
    uint64_t idle = levels->pool_idle + levels->graph_idle;

    return (struct account_parts){{
        {"allocation_bytes", "allocations",
         saturating_sub(levels->live + levels->locked, levels->graphs + levels->spilled), ""},
        {"graph_bytes", "graphs' allocations", levels->graphs, ""},
        {"rounding_bytes", "rounding", levels->rounding, ""},
        {"cached_bytes", "gpuheap's cache", saturating_sub(levels->cached, idle), ""},
        {"pool_reserve_bytes", "idle in stream-ordered pools", levels->pool_idle, ""},
        {"graph_reserve_bytes", "idle in the pool for graphs", levels->graph_idle, ""},
        {"bypassed_bytes", "passed the hooks by", levels->bypassed, "seen only by CUPTI"},
        {"context_bytes_estimate", "contexts", levels->contexts, "an estimate"},
        {"module_bytes_estimate", "modules", levels->code, "an estimate"},
    }};
}

bool account_is_doubtful(const struct account *account)
{
    return account_unseen(account) > MAX(DOUBT_LEAST, levels_total(&account->peak) / DOUBT_PART);
}

static struct account *account_of(struct accounts *accounts, struct space *space)
{
    struct account *account = map_get(&accounts->of_space, space->index);

    if (!account) {
        account = g_new0(struct account, 1);
        account->space = space;
        account->unsettled = g_array_new(FALSE, FALSE, sizeof(struct remainder));
        table_put(&accounts->of_space, space->index, account);
        g_ptr_array_add(accounts->all, account);
    }
    return account;
}

static uint64_t bytes_of_a_context(const struct account *account)
{
    return account->process.has_first ? MIN(account->process.first_bytes, account->in_use_before)
                                      : account->context_bytes;
}

/* Of two moments with one total, the one with more live: a reservation comes before its block. */
static void follow_peak(struct account *account, const struct levels *now, uint64_t time_ns)
{
    uint64_t total = now->reserved + now->bypassed + now->code;
    uint64_t highest = account->peak.reserved + account->peak.bypassed + account->peak.code;

    total += account->contexts * bytes_of_a_context(account);
    highest += account->peak_contexts * bytes_of_a_context(account);
    account->peak_spilled = MAX(account->peak_spilled, now->spilled);
    if (total < highest || (total == highest && now->live <= account->peak.live))
        return;
    account->peak = *now;
    account->peak_ns = time_ns;
    account->peak_contexts = account->contexts;
    memcpy(account->peak_libraries, account->libraries, sizeof(account->libraries));
}

/* Sets the levels that this pass keeps, in the space as it is now and as it was before. */
#define SET_LEVEL(account, field, value) \
    ((account)->space->now.field = (account)->before.field = (value))

static void update_estimates(struct account *account)
{
    SET_LEVEL(account, contexts, account->contexts * bytes_of_a_context(account));
    SET_LEVEL(account, code, MAX(account->measured_code, account->static_data));
}

static void keep_if_largest(struct account *account, const struct remainder *remainder)
{
    if (!account->reconciled || remainder->bytes > account->unexplained ||
        (remainder->bytes == account->unexplained && remainder->own > account->nvml_bytes)) {
        account->reconciled = true;
        account->unexplained = remainder->bytes;
        account->nvml_bytes = remainder->own;
        account->nvml_ns = MIN(remainder->time_ns, account->space->trace->end_ns);
    }
}

/* Takes the readings for final that no call can still have been in flight for. */
static void settle(struct account *account, uint64_t now_ns)
{
    const struct remainder *all = (const struct remainder *)(void *)account->unsettled->data;
    guint count = 0;

    for (; count < account->unsettled->len && all[count].time_ns + IN_FLIGHT_NS < now_ns; count++)
        keep_if_largest(account, &all[count]);
    if (count)
        g_array_remove_range(account->unsettled, 0, count);
}

/* The driver may have made a reservation at any time since its thread's event before. */
static void note_call(struct account *account, const struct event *event)
{
    uint64_t before_ns = in_flight_note(&account->in_flight, event);

    if (event->kind != EVENT_DRIVER_ALLOC || !account->in_flight.several)
        return;
    settle(account, event->time_ns);
    for (guint i = account->unsettled->len; i--;) {
        struct remainder *remainder = &g_array_index(account->unsettled, struct remainder, i);

        if (remainder->time_ns < before_ns)
            break;
        remainder->bytes = saturating_sub(remainder->bytes, event->bytes);
    }
}

static void note_remainder(struct account *account, const struct nvml_row *row, uint64_t own)
{
    const struct trace *trace = account->space->trace;
    uint64_t leaving = row->time_ns < trace->end_ns
                           ? in_flight_bytes(&account->in_flight, row->time_ns).leaving
                           : 0;
    uint64_t remainder = saturating_sub(own, levels_total(&account->before) + leaving);
    /* Unless the program stood still, it may have been inside the driver. */
    uint64_t sure = row->asked ? remainder : MIN(remainder, account->last_remainder);

    account->last_remainder = remainder;
    SET_LEVEL(account, unexplained, sure);
    settle(account, row->time_ns);
    if (row->time_ns >= trace->since_ns && row->time_ns > trace->folded_ns)
        g_array_append_val(account->unsettled, ((struct remainder){row->time_ns, own, sure}));
}

static void take_reading(struct trace *trace, struct accounts *accounts)
{
    const struct nvml_row *rows =
        &g_array_index(accounts->readings, struct nvml_row, accounts->next_reading);
    size_t count = 1, left = accounts->readings->len - accounts->next_reading;

    while (count < left && rows[count].time_ns == rows->time_ns &&
           rows[count].device == rows->device)
        count++;
    accounts->next_reading += (guint)count;

    struct account *account = account_of(accounts, trace_space(trace, MEMORY_DEVICE, rows->device));
    struct nvml_split split =
        nvml_split(&account->process, rows, count, trace->process.pid,
                   account->before.reserved + account->before.bypassed, !account->has_allocated);

    update_estimates(account);
    SET_LEVEL(account, other_processes, split.others);
    if (rows->time_ns >= trace->since_ns)
        account->peak_other_processes = MAX(account->peak_other_processes, split.others);
    if (split.found)
        note_remainder(account, rows, split.own);
}

static void count_bypass(struct account *account, const struct bypass *bypass, int sign)
{
    uint64_t bytes = (uint64_t)sign * bypass->bytes;

    if (bypass->is_static)
        account->static_data += bytes;
    else
        SET_LEVEL(account, bypassed, account->before.bypassed + bytes);
    update_estimates(account);
}

/* `next` is the event that follows, or NULL. */
static void take_bypass(struct trace *trace, struct accounts *accounts, const struct event *next)
{
    struct bypass *bypass =
        &g_array_index(accounts->bypasses, struct bypass, accounts->next_bypass++);
    const struct bypass *open = map_remove(&accounts->bypassed, bypass->address);
    struct account *account =
        account_of(accounts, trace_space(trace, MEMORY_DEVICE, (open ? open : bypass)->device));

    if (open)
        count_bypass(account, open, -1);
    if (!bypass->bytes || (next && next->address == bypass->address))
        return;
    account = account_of(accounts, trace_space(trace, MEMORY_DEVICE, bypass->device));
    table_put(&accounts->bypassed, bypass->address, bypass);
    count_bypass(account, bypass, 1);
    account->has_allocated = true;
    if (bypass->time_ns >= trace->since_ns)
        follow_peak(account, &account->before, bypass->time_ns);
}

/* CUPTI need not report what goes with a context. */
static void drop_bypassed(struct accounts *accounts, struct account *account)
{
    const struct bypass *open;

    for (size_t cursor = 0; (open = map_next(&accounts->bypassed, &cursor));) {
        if (open->device == account->space->device) {
            count_bypass(account, map_remove(&accounts->bypassed, open->address), -1);
            cursor--;
        }
    }
}

static void catch_up(struct trace *trace, struct accounts *accounts, uint64_t time_ns,
                     const struct event *next)
{
    for (;;) {
        uint64_t reading_ns =
            accounts->next_reading < accounts->readings->len
                ? g_array_index(accounts->readings, struct nvml_row, accounts->next_reading).time_ns
                : NEVER;
        uint64_t bypass_ns =
            accounts->next_bypass < accounts->bypasses->len
                ? g_array_index(accounts->bypasses, struct bypass, accounts->next_bypass).time_ns
                : NEVER;

        accounts->due_ns = MIN(reading_ns, bypass_ns);
        if (accounts->due_ns > time_ns)
            return;
        if (bypass_ns <= reading_ns)
            take_bypass(trace, accounts, next);
        else
            take_reading(trace, accounts);
    }
}

static void take_estimate(struct accounts *accounts, struct account *account,
                          const struct event *event)
{
    if (event->reason == REASON_MODULE) {
        account->measured_code = event->bytes;
    } else {
        account->contexts = event->ref;
        account->in_use_before = event->detail;
        account->context_bytes = event->ref ? event->bytes / event->ref : account->context_bytes;
        if (!event->ref)
            drop_bypassed(accounts, account);
    }
    update_estimates(account);
}

static void on_event(struct change *change, void *state)
{
    const struct event *event = change->event;
    struct accounts *accounts = state;

    if (event->time_ns >= accounts->due_ns)
        catch_up(change->trace, accounts, event->time_ns, event);
    if (change->space->class != CLASS_DEVICE)
        return;

    struct account *account = account_of(accounts, change->space);
    note_call(account, event);
    if ((change->allocated || change->freed) && change->block->memory != MEMORY_SPILLED) {
        uint64_t *share =
            &account->libraries[libraries_find(&accounts->libraries, change->block->usage)];

        *share += change->allocated ? change->block->bytes : -change->block->bytes;
    } else if (event->kind == EVENT_OOM) {
        account->moving = in_flight_bytes(&account->in_flight, event->time_ns).moving;
    } else if (event->kind == EVENT_ESTIMATE) {
        take_estimate(accounts, account, event);
    } else if (event->kind == EVENT_SAMPLE && !account->has_allocated && !account->in_use_before) {
        account->in_use_before = event->bytes;
    } else if (event->kind == EVENT_DRIVER_FREE && event->reason == REASON_CONTEXT) {
        drop_bypassed(accounts, account);
    }
    account->has_allocated |= change->space->now.reserved != 0;
    /* Without NVML, the evidence is what was in use from the start, beyond any context. */
    if (!account->process.readings)
        change->space->now.other_processes =
            saturating_sub(account->in_use_before, EVENT_LARGEST_CONTEXT);
    account->before = change->space->now;
    if (change->in_range)
        follow_peak(account, &account->before, event->time_ns);
}

static void begin(struct trace *trace, void *state)
{
    struct accounts *accounts = state;

    catch_up(trace, accounts, trace->since_ns, NULL);
    TABLE_EACH (struct account, account, accounts->all)
        follow_peak(account, &account->before, trace->since_ns);
}

static void read_bypass(GArray *bypasses, sqlite3_stmt *row)
{
    struct bypass bypass = {db_column(row, 0), sqlite3_column_int(row, 1), db_column(row, 2),
                            db_column(row, 3), db_column(row, 4)};

    g_array_append_val(bypasses, bypass);
}

/* The reading at exit is taken just after the trace's end. */
static uint64_t last_reading_ns(const struct trace *trace)
{
    return trace->until_ns == trace->end_ns && !trace->process.running ? INT64_MAX
                                                                       : trace->until_ns;
}

static void account_free(void *data)
{
    struct account *account = data;

    in_flight_clear(&account->in_flight);
    g_array_unref(account->unsettled);
    g_free(account);
}

static bool open_accounts(struct trace *trace, void *state, GError **error)
{
    struct accounts *accounts = state;
    struct db *db = reader_sql(trace->reader);
    sqlite3_stmt *row;

    accounts->all = g_ptr_array_new_with_free_func(account_free);
    accounts->readings = g_array_new(FALSE, FALSE, sizeof(struct nvml_row));
    accounts->bypasses = g_array_new(FALSE, FALSE, sizeof(struct bypass));
    row = db_select(db, statements, "readings", "i", (int64_t)last_reading_ns(trace));
    while (db_next(db, row)) {
        struct nvml_row reading = {db_column(row, 0), sqlite3_column_int(row, 1), db_column(row, 2),
                                   db_column(row, 3), db_column(row, 4)};

        if (reading.device >= 0 && trace_reads_device(trace, reading.device))
            g_array_append_val(accounts->readings, reading);
    }
    /* Once another profiler has taken CUPTI over, releases go unseen. */
    if (trace_cupti_until(trace))
        return db_check(db, error);
    row = db_select(db, statements, "bypassed", "ii", (int64_t)trace->until_ns,
                    (int64_t)trace->folded_ns);
    while (db_next(db, row))
        if (sqlite3_column_type(row, 1) != SQLITE_NULL &&
            trace_reads_device(trace, sqlite3_column_int(row, 1)))
            read_bypass(accounts->bypasses, row);
    return db_check(db, error);
}

static bool end(struct trace *trace, void *state, G_GNUC_UNUSED GError **error)
{
    struct accounts *accounts = state;

    catch_up(trace, accounts, last_reading_ns(trace), NULL);
    TABLE_EACH (struct account, account, accounts->all) {
        settle(account, NEVER);
        /* NVML may have told this process from the others only after its peak. */
        account->peak.contexts = account->peak_contexts * bytes_of_a_context(account);
    }
    return true;
}

static void clear(void *state)
{
    struct accounts *accounts = state;

    g_clear_pointer(&accounts->all, g_ptr_array_unref);
    g_clear_pointer(&accounts->readings, g_array_unref);
    g_clear_pointer(&accounts->bypasses, g_array_unref);
    map_clear(&accounts->of_space);
    map_clear(&accounts->bypassed);
    libraries_clear(&accounts->libraries);
}

const struct pass account_pass = {.size = sizeof(struct accounts),
                                  .early = true,
                                  .open = open_accounts,
                                  .begin = begin,
                                  .event = on_event,
                                  .end = end,
                                  .clear = clear};
