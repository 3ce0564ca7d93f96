#include "report/findings/storing_line.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "report/model/text.h"

#define LARGEST_FILE (4 << 20)
#define LONGEST_LINE 200
#define LINES_SEARCHED 200
#define CALLERS_SEARCHED 3
#define MOST_NAMES_BYTES 500

/* The last group of each is what is stored. A sum holds the graphs of its terms, but not their
 * memory. */
#define STORES_TENSOR \
    "\\.(?:append|appendleft|extend|add|insert|put)\\((.*)|\\+=\\s*(\\[.*)|\\]\\s*=(?!=)(.*)"
#define STORES_GRAPH STORES_TENSOR "|\\+=(.*)|^(?=([\\w.]+)\\s*=\\s*\\g{-1}\\s*\\+)[^+]*(.*)"
/* The names, and what they are given. */
#define ASSIGNS "^\\(?(\\w+(?:\\s*,\\s*\\w+)*)\\)?\\s*=(?!=)(.*)"
/* A name, or a view of it, that is not part of a calculation. */
#define PLAIN_USE                                          \
    "(^|[(\\[{,:])\\s*(%s)(\\[[^]]*\\]|\\.\\w+(?![\\w(])|" \
    "\\.(detach|view|reshape|flatten|squeeze|unsqueeze)\\([^)]*\\))*\\s*($|[,)\\]}])"
#define ANY_USE "(?<![\\w.])(%s)\\b"
/* What makes a copy on the host, or a number. */
#define LEAVES_DEVICE "\\.(item|cpu|tolist|numpy|size|numel)\\(|\\.shape\\b|\\b(float|int|len)\\("
#define LEAVES_GRAPH "\\.(detach\\(|data\\b)"

static bool has(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, 0, 0);
}

/* The group with that number, or for -1 the last. NULL if there is no match. Caller frees. */
static char *group_of(const char *pattern, const char *text, int group)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_regex_match(regex, text, 0, &match))
        return NULL;
    return g_match_info_fetch(match, group < 0 ? g_match_info_get_match_count(match) - 1 : group);
}

/* Without its indent and its comment. Caller frees. */
static char *code_of(const char *line)
{
    g_autofree char *start = g_strndup(line, MIN(strcspn(line, "#\r"), LONGEST_LINE));

    return text_clean(g_strstrip(start));
}

/* `names` are alternatives of a pattern. */
static bool holds(const char *expression, const GString *names, bool graph)
{
    g_autofree char *pattern = g_strdup_printf(graph ? ANY_USE : PLAIN_USE, names->str);

    return expression && has(pattern, expression) && !has(LEAVES_DEVICE, expression) &&
           !(graph && has(LEAVES_GRAPH, expression));
}

static void add_names(GString *names, const char *code)
{
    g_autofree char *targets = group_of(ASSIGNS, code, 1);
    g_auto(GStrv) words = targets ? g_strsplit(targets, ",", 0) : NULL;

    for (char **word = words; word && *word && names->len < MOST_NAMES_BYTES; word++)
        g_string_append_printf(names, "%s%s", names->len ? "|" : "", g_strstrip(*word));
}

/* The index of the only line that stores the result of lines[at], or -1. */
static int follow(char *const *lines, int at, bool graph)
{
    const char *stores = graph ? STORES_GRAPH : STORES_TENSOR;
    g_autoptr(GString) names = g_string_new(NULL);
    g_autofree char *first = code_of(lines[at]);
    int found = -1;

    if (has(stores, first) && !has(LEAVES_DEVICE, first))
        return at;
    add_names(names, first);
    for (int i = at + 1; names->len && lines[i] && i < at + LINES_SEARCHED; i++) {
        g_autofree char *code = code_of(lines[i]);
        g_autofree char *stored = group_of(stores, code, -1);
        g_autofree char *assigned = group_of(ASSIGNS, code, 2);

        if (has("^(async +)?(def|class)\\b", code))
            break;
        if (holds(stored, names, graph)) {
            if (found >= 0)
                return -1;
            found = i;
        } else if (holds(assigned, names, graph) &&
                   (graph || !has("^\\s*[\\w.]+\\((?!\\))", assigned))) {
            add_names(names, code);
        }
    }
    return found;
}

static char **read_lines(const struct frame *frame, uint64_t run_unix_ns)
{
    g_autofree char *text = NULL;
    struct stat file;

    if (!g_str_has_suffix(frame->file, ".py") || stat(frame->file, &file) ||
        !S_ISREG(file.st_mode) || file.st_size > LARGEST_FILE ||
        (uint64_t)file.st_mtime > run_unix_ns / NS_PER_SECOND ||
        !g_file_get_contents(frame->file, &text, NULL, NULL))
        return NULL;
    return g_strsplit(text, "\n", 0);
}

bool storing_line_find(const struct stack *stack, bool graph, uint64_t run_unix_ns,
                       struct storing_line *found)
{
    unsigned searched = 0;

    for (uint32_t i = stack->site_depth; i < stack->depth && searched < CALLERS_SEARCHED; i++) {
        const struct frame *frame = stack->frames[i];

        if (!frame_is_python(frame) || !frame_is_users(frame) || !frame->line)
            continue;
        searched++;
        g_auto(GStrv) lines = read_lines(frame, run_unix_ns);
        if (!lines || frame->line > g_strv_length(lines))
            return false;
        int at = follow(lines, (int)frame->line - 1, graph);
        if (at >= 0) {
            *found = (struct storing_line){frame->file, (uint32_t)at + 1, code_of(lines[at])};
            return true;
        }
    }
    return false;
}
