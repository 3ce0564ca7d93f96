#include "report/text/check.h"

#include "base/message.h"
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/summary.h"

#define SITES_SHOWN 10

static void print_judgement(const struct judgement *judgement)
{
    static const char *const marks[] = {
        [BUDGET_WITHIN] = "ok", [BUDGET_UNKNOWN] = "?", [BUDGET_OVER] = "OVER"};

    printf("%-6s%s\n", marks[judgement->outcome], judgement->text);
    for (guint i = 0; i < MIN(judgement->culprits->len, SITES_SHOWN); i++) {
        const struct culprit *culprit = &g_array_index(judgement->culprits, struct culprit, i);

        printf("        %s", text_bytes(culprit->amount.bytes).s);
        if (culprit->noun)
            printf(" in %s", text_count(culprit->amount.blocks, culprit->noun).s);
        printf(" from %s\n", culprit->site->label);
    }
}

void check_print(const struct budget_report *report, const struct analysis *analysis)
{
    summary_print_heading(analysis, stdout);
    TABLE_EACH (struct judgement, judgement, report->judgements)
        print_judgement(judgement);
    TABLE_EACH (char, remark, report->remarks)
        printf("      %s\n", remark);
    fflush(stdout);
    TABLE_EACH (char, defect, report->defects)
        message("%s", defect);
}
