/* Says which of the user's modules have no source lines, and why. */
#include "report/findings/notices.h"
#include "report/model/table.h"
#include "report/model/text.h"

#define MODULES_SHOWN 3

/* The reasons, by module. Both are shared strings. */
struct reasons {
    struct symbols *symbols;
    GHashTable *by_module;
};

static void read_reason(sqlite3_stmt *row, void *data)
{
    struct reasons *reasons = data;

    g_hash_table_insert(reasons->by_module,
                        (char *)symbols_text(reasons->symbols, db_column_text(row, 0)),
                        (char *)symbols_text(reasons->symbols, db_column_text(row, 1)));
}

static char *describe(struct trace *trace, const char *module)
{
    g_autoptr(GHashTable) by_module = g_hash_table_new(NULL, NULL);

    if (trace->reader)
        trace_each_row(trace, "missing_lines", read_reason,
                       &(struct reasons){trace->symbols, by_module}, NULL);
    const char *reason = g_hash_table_lookup(by_module, module);
    return g_strdup_printf(
        "No source lines for %s: %s.", text_base_name(module),
        reason ? reason
               : "build it with -g, or name the folder of its debug file with --debug-dir");
}

void notice_missing_lines(const struct analysis *analysis, GPtrArray *notices)
{
    g_autoptr(GHashTable) modules = g_hash_table_new(NULL, NULL);

    TABLE_EACH (struct trace, trace, analysis->traces) {
        TABLE_EACH (struct space, space, trace->spaces) {
            TABLE_EACH (struct usage, usage, space->usages) {
                const struct frame *site = usage->stack->site->frame;

                if (*site->module && !site->library && !site->line && !frame_is_python(site) &&
                    g_hash_table_add(modules, (char *)site->module) &&
                    g_hash_table_size(modules) <= MODULES_SHOWN)
                    g_ptr_array_add(notices, describe(trace, site->module));
            }
        }
    }
    if (g_hash_table_size(modules) > MODULES_SHOWN)
        g_ptr_array_add(
            notices, g_strdup_printf(
                         "No source lines for %s either; the view missing_lines says why.",
                         text_count(g_hash_table_size(modules) - MODULES_SHOWN, "more module").s));
}
