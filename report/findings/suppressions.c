#include "report/findings/suppressions.h"

#include <string.h>

#include "report/model/lines.h"
#include "report/model/table.h"
#include "report/model/text.h"

#define SANITIZER_PREFIX "leak:"
#define UNUSED_SHOWN 10

struct suppression {
    char *text;
    char *sanitizer_pattern; /* LeakSanitizer's pattern as one with * and ?, or NULL */
    bool used;
};

static void free_suppression(void *data)
{
    struct suppression *suppression = data;

    g_free(suppression->text);
    g_free(suppression->sanitizer_pattern);
    g_free(suppression);
}

GPtrArray *suppressions_new(void)
{
    return g_ptr_array_new_with_free_func(free_suppression);
}

/* As opposed to a function of the C++ namespace `leak`. */
static bool is_for_sanitizer(const char *text)
{
    return g_str_has_prefix(text, SANITIZER_PREFIX) && text[strlen(SANITIZER_PREFIX)] != ':';
}

/* LeakSanitizer looks for its pattern anywhere in a name, unless ^ or $ ties it to an end. An empty
 * one matches nothing. */
static char *convert_sanitizer_pattern(const char *pattern)
{
    const char *start = pattern + (*pattern == '^');
    size_t length = strcspn(start, "$");

    if (!length)
        return NULL;
    return g_strdup_printf("%s%.*s%s", start == pattern ? "*" : "", (int)length, start,
                           start[length] ? "" : "*");
}

void suppressions_add(GPtrArray *suppressions, const char *text)
{
    struct suppression *suppression = g_new0(struct suppression, 1);

    suppression->text = text_clean(text);
    if (is_for_sanitizer(text))
        suppression->sanitizer_pattern =
            convert_sanitizer_pattern(suppression->text + strlen(SANITIZER_PREFIX));
    g_ptr_array_add(suppressions, suppression);
}

/* Whose file a line gives away, if that is one that we cannot use. */
static const char *foreign_format(const char *line)
{
    size_t word = strspn(line, "abcdefghijklmnopqrstuvwxyz_-");

    if (*line == '{')
        return "Valgrind, whose stacks start at the host's malloc";
    if (g_str_has_prefix(line, "<?xml") || g_str_has_prefix(line, "<ComputeSanitizer"))
        return "compute-sanitizer, or other XML";
    if (word && line[word] == ':' && line[word + 1] != ':' && !is_for_sanitizer(line))
        return "a sanitizer other than LeakSanitizer";
    return NULL;
}

bool suppressions_read(GPtrArray *suppressions, const char *path, GError **error)
{
    struct lines *lines = lines_open(path, error);
    struct line line = {0};

    if (!lines)
        return false;
    while (!*error && lines_next(lines, &line, error)) {
        const char *format = foreign_format(g_strstrip(line.text));

        if (format)
            lines_refuse(lines, &line, error,
                         "this is in the format of %s. Give the names of functions, one a line, or "
                         "LeakSanitizer's leak:PATTERN",
                         format);
        else if (*line.text && *line.text != '#')
            suppressions_add(suppressions, line.text);
    }
    lines_close(lines);
    return !*error;
}

static bool matches(const struct suppression *suppression, const struct frame *frame)
{
    const char *pattern = suppression->sanitizer_pattern;

    if (!pattern)
        return frame_matches(frame, &suppression->text, 1);
    return g_pattern_match_simple(pattern, frame->function) ||
           g_pattern_match_simple(pattern, frame->file) ||
           g_pattern_match_simple(pattern, frame->module);
}

bool suppressions_match(GPtrArray *suppressions, const struct stack *stack)
{
    bool suppressed = false;

    TABLE_EACH (struct suppression, suppression, suppressions) {
        bool hit = suppressed && suppression->used; /* then there is nothing more to learn */

        for (uint32_t i = 0; !hit && i < stack->depth; i++)
            hit = matches(suppression, stack->frames[i]);
        suppression->used |= hit;
        suppressed |= hit;
    }
    return suppressed;
}

char *suppressions_describe_unused(const GPtrArray *suppressions)
{
    g_autoptr(GString) list = g_string_new(NULL);
    unsigned count = 0;

    TABLE_EACH (struct suppression, suppression, suppressions)
        if (!suppression->used && count++ < UNUSED_SHOWN)
            g_string_append_printf(list, "%s'%s'", list->len ? ", " : "", suppression->text);
    if (count > UNUSED_SHOWN)
        g_string_append_printf(list, " and %u more", count - UNUSED_SHOWN);
    return count ? g_strdup_printf("%s matched nothing: %s", text_count(count, "suppression").s,
                                   list->str)
                 : NULL;
}
