/* The summary's section on everything that a process held on each device. */
#include <string.h>

#include "base/message.h"
#include "report/model/account.h"
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/grid.h"
#include "report/text/summary.h"

#define ACCOUNTS_SHOWN 8

static int compare_totals(gconstpointer left, gconstpointer right)
{
    const struct account *a = *(struct account *const *)left, *b = *(struct account *const *)right;

    return falling(levels_total(&a->peak) + a->unexplained,
                   levels_total(&b->peak) + b->unexplained);
}

/* The fullest first. */
static GPtrArray *list_accounts(const struct analysis *analysis)
{
    GPtrArray *accounts = g_ptr_array_new();

    TABLE_EACH (struct trace, trace, analysis->traces)
        TABLE_EACH (struct account, account, trace_accounts(trace))
            if (levels_total(&account->peak) || account->unexplained || account->peak_spilled)
                g_ptr_array_add(accounts, account);
    g_ptr_array_sort(accounts, compare_totals);
    return accounts;
}

static const char *nvml_state(const struct account *account)
{
    return account->process.by_size    ? "matched_by_size"
           : account->process.pid      ? "matched"
           : account->process.readings ? "unmatched"
                                       : "missing";
}

/* Blocks that were freed soon after may be gone from there, and then count as cached. */
static bool is_folded(const struct account *account)
{
    uint64_t folded_ns = account->space->trace->folded_ns;

    return folded_ns && account->peak_ns <= folded_ns;
}

static bool has_libraries(const struct account *account)
{
    for (unsigned i = 1; i < LIBRARIES_KEPT; i++)
        if (account->peak_libraries[i])
            return true;
    return false;
}

/* Whether it would only repeat the peaks. */
static bool is_plain(const struct account *account)
{
    const struct levels *peak = &account->peak;

    return levels_total(peak) == peak->reserved && !peak->graphs && !peak->pool_idle &&
           !peak->graph_idle && !has_libraries(account) && !account_is_doubtful(account) &&
           !account->peak_spilled && !account->peak_other_processes;
}

static void print_libraries(const struct account *account, FILE *out)
{
    const struct libraries *libraries = trace_libraries(account->space->trace);
    g_autoptr(GString) text = g_string_new("Live then:");
    uint64_t left[LIBRARIES_KEPT];

    memcpy(left, account->peak_libraries, sizeof(left));
    for (unsigned shown = 0;; shown++) {
        unsigned largest = 0;

        for (unsigned i = 1; i < LIBRARIES_KEPT; i++)
            largest = left[i] > left[largest] ? i : largest;
        if (!left[largest])
            break;
        g_string_append_printf(text, "%s %s from %s", shown ? "," : "", text_bytes(left[largest]).s,
                               largest ? libraries->names[largest] : "the program");
        left[largest] = 0;
    }
    summary_print_paragraph("  ", g_string_append_c(text, '.')->str, out);
}

static void print_reconciliation(const struct account *account, FILE *out)
{
    g_autoptr(GString) text = g_string_new(NULL);

    if (account->reconciled)
        g_string_printf(text,
                        "NVML counted %s for this process at %s%s, of which %s is unexplained.",
                        text_bytes(account->nvml_bytes).s,
                        text_duration(account->space->trace->offset_ns + account->nvml_ns).s,
                        account->process.by_size ? " (it is matched by size, not by its pid)" : "",
                        account->unexplained ? text_bytes(account->unexplained).s : "nothing");
    else
        g_string_printf(text, "The process may have held more: %s.",
                        account->process.pid ? "NVML was not read in this time range"
                        : account->process.readings
                            ? "it cannot be told from the others that NVML lists"
                            : "NVML gave no figure to check this against");
    if (account->unexplained && trace_cupti_until(account->space->trace))
        g_string_append(text, " The program took CUPTI for its own profiler, so that includes "
                              "anything that passed the hooks by.");
    if (account->peak_other_processes)
        g_string_append_printf(text, " Other processes held up to %s%s.",
                               text_bytes(account->peak_other_processes).s,
                               account->process.pid ? "" : " or more");
    summary_print_paragraph("  ", text->str, out);
}

static void print_account(const struct analysis *analysis, const struct account *account, FILE *out)
{
    const struct trace *trace = account->space->trace;
    struct account_parts parts = account_parts(&account->peak);
    struct grid *grid = grid_new("lrl");

    fprintf(out, "\nAll that %s held on device %d, at its most%s\n",
            analysis->traces->len > 1 ? trace->process.label : "the process",
            account->space->device,
            is_folded(account) ? " (folded, so the parts are approximate)" : "");
    for (const struct account_part *part = parts.list; part < parts.list + ACCOUNT_PARTS; part++)
        if (part->bytes)
            GRID_ROW(grid, part->name, text_bytes(part->bytes).s, part->note);
    GRID_ROW(grid, "total", text_bytes(levels_total(&account->peak)).s, "");
    if (account->peak_spilled)
        GRID_ROW(grid, "spilled to the host", text_bytes(account->peak_spilled).s, "at most");
    grid_print(grid, out);
    if (has_libraries(account))
        print_libraries(account, out);
    print_reconciliation(account, out);
}

static void print(const struct verdict *verdict, FILE *out)
{
    g_autoptr(GPtrArray) accounts = list_accounts(verdict->analysis);
    unsigned count = 0;

    TABLE_EACH (struct account, account, accounts)
        if (!is_plain(account) && count++ < ACCOUNTS_SHOWN)
            print_account(verdict->analysis, account, out);
    summary_print_more(count, ACCOUNTS_SHOWN, "device", out);
}

static json_t *number_if(bool known, uint64_t number)
{
    return known ? data_number(number) : json_null();
}

static json_t *account_json(const struct account *account)
{
    const struct trace *trace = account->space->trace;
    struct account_parts parts = account_parts(&account->peak);
    json_t *libraries = json_object();

    for (unsigned i = 1; i < LIBRARIES_KEPT; i++)
        if (account->peak_libraries[i])
            json_object_set_new(libraries, trace_libraries(trace)->names[i],
                                data_number(account->peak_libraries[i]));
    const struct data_field fields[] = {
        {"process", data_number(trace->index)},
        {"device", json_integer(account->space->device)},
        {"peak_ns", data_number(trace->offset_ns + account->peak_ns)},
        {"total_bytes", data_number(levels_total(&account->peak))},
        {"folded", json_boolean(is_folded(account))},
        {"libraries", libraries},
        {"spilled_bytes", number_if(trace->process.spill, account->peak_spilled)},
        {"nvml", data_name(nvml_state(account))},
        {"nvml_bytes", number_if(account->reconciled, account->nvml_bytes)},
        {"unexplained_bytes", number_if(account->reconciled, account->unexplained)},
        {"other_process_bytes",
         number_if(account->process.readings, account->peak_other_processes)},
    };
    json_t *object = DATA_OBJECT(fields);

    for (const struct account_part *part = parts.list; part < parts.list + ACCOUNT_PARTS; part++)
        json_object_set_new(object, part->key, data_number(part->bytes));
    return object;
}

static void add_json(const struct verdict *verdict, json_t *object)
{
    g_autoptr(GPtrArray) accounts = list_accounts(verdict->analysis);
    uint64_t unexplained = 0, spilled = 0;
    bool reconciled = false, may_spill = false;
    json_t *rows = json_array();

    TABLE_EACH (struct account, account, accounts) {
        json_array_append_new(rows, account_json(account));
        reconciled |= account->reconciled;
        unexplained = MAX(unexplained, account->unexplained);
        spilled = MAX(spilled, account->peak_spilled);
    }
    TABLE_EACH (struct trace, trace, verdict->analysis->traces)
        may_spill |= trace->process.spill != 0;
    const struct data_field fields[] = {
        {"unexplained_bytes", number_if(reconciled, unexplained)},
        {"spilled_bytes", number_if(may_spill || spilled, spilled)},
        {"accounts", rows},
    };
    DATA_SET(object, fields);
}

static void brief(const struct verdict *verdict)
{
    g_autoptr(GPtrArray) accounts = list_accounts(verdict->analysis);

    TABLE_EACH (struct account, account, accounts) {
        if (account_is_doubtful(account)) {
            message("%s more on device %d is unexplained or passed the hooks by",
                    text_bytes(account_unseen(account)).s, account->space->device);
            return;
        }
    }
}

const struct summary_section accounts_section = {print, add_json, brief};
