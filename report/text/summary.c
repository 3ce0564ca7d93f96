/* What the sections of the summary share. */
#include "report/text/summary.h"

#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>

#include "report/findings/notices.h"
#include "report/model/table.h"
#include "report/model/text.h"

#define WIDEST_PARAGRAPH 100

void summary_print_paragraph(const char *lead, const char *text, FILE *out)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    int indent = (int)strlen(lead), fd = fileno(out);
    struct winsize window = {0};
    long width = fd >= 0 && ioctl(fd, TIOCGWINSZ, &window) == 0 && window.ws_col
                     ? MIN(window.ws_col, WIDEST_PARAGRAPH)
                     : LONG_MAX;
    long column = indent;

    fputs(lead, out);
    for (char **word = words; *word; word++) {
        long length = g_utf8_strlen(*word, -1);

        if (word > words && column + 1 + length >= width)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        else if (word > words)
            column += fprintf(out, " ");
        fputs(*word, out);
        column += length;
    }
    fputc('\n', out);
}

void summary_print_more(unsigned count, unsigned shown, const char *noun, FILE *out)
{
    if (count > shown)
        fprintf(out, "  and %s more; --json has them all\n", text_count(count - shown, noun).s);
}

static bool shows_leaks(const struct analysis *analysis, enum memory_class class)
{
    return analysis->shows_leaks && class != CLASS_TENSOR;
}

const char *summary_left_heading(const struct analysis *analysis, enum memory_class class)
{
    return shows_leaks(analysis, class) ? analysis_leak_word(analysis) : "live at the end";
}

struct amount summary_left(const struct analysis *analysis, enum memory_class class,
                           const struct totals *totals)
{
    return shows_leaks(analysis, class) ? totals->leaked : totals->unfreed;
}

const char *summary_ended(const struct analysis *analysis)
{
    const struct process *told = NULL;

    TABLE_EACH (struct trace, trace, analysis->traces)
        if (!told || trace->process.running || told->ending == ENDING_REPLACED ||
            (told->ending == ENDING_SUCCESS && trace->process.ending != ENDING_REPLACED))
            told = &trace->process;
    return told ? told->ended : "unknown";
}

static void print_process(const struct trace *trace, FILE *out)
{
    const struct process *process = &trace->process;
    const char *ended = process->ended;

    if (process->ending == ENDING_REPLACED)
        ended = "replaced by exec";
    else if (strcmp(ended, "unknown") == 0)
        ended = "ended without an exit";
    fprintf(out, "%s%s%s: %s %s %s\n", process->label, *process->host ? " on " : "", process->host,
            ended, process->running ? "for" : "after", text_duration(trace->end_ns).s);
}

void summary_print_heading(const struct analysis *analysis, FILE *out)
{
    g_autoptr(GPtrArray) notices = notices_make(analysis);
    const struct trace *first = analysis->traces->pdata[0];
    uint64_t folded_ns = 0;

    if (analysis->traces->len > 1)
        fprintf(out, "%u processes\n", analysis->traces->len);
    else
        print_process(first, out);
    if (analysis->simulated)
        fputs("Recorded on a simulated device.\n", out);
    TABLE_EACH (char, notice, notices)
        summary_print_paragraph("", notice, out);
    if (first->device != ALL_DEVICES)
        fprintf(out, "Only device %d.\n", first->device);
    if (analysis->partial)
        fprintf(out, "Only from %s to %s.\n", text_duration(analysis->since_ns).s,
                text_duration(analysis->until_ns).s);
    TABLE_EACH (struct trace, trace, analysis->traces)
        if (trace->folded_ns > trace->since_ns)
            folded_ns = MAX(folded_ns, trace->offset_ns + trace->folded_ns);
    if (folded_ns)
        fprintf(out, "Events before %s were folded into totals to keep the size limit%s.\n",
                text_duration(folded_ns).s,
                analysis->partial           ? ", so this range's figures are approximate"
                : analysis->traces->len > 1 ? ", so a shared GPU's peak may be too low"
                                            : "");
}
