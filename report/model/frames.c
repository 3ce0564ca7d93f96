/* How a frame is shown, and which of the user's patterns name it. */
#include <inttypes.h>
#include <string.h>

#include "report/model/stacks.h"
#include "report/model/text.h"
#include "store/names.h"

char *frame_label(const struct frame *frame)
{
    g_autofree char *function = frame_short_function(frame);
    const char *file = text_base_name(frame->file);
    const char *module = text_base_name(frame->module);

    if (*file && frame->line)
        return g_strdup_printf("%s%s%s:%u", function, *function ? " at " : "", file, frame->line);
    if (*function && (*file || *module))
        return g_strdup_printf("%s in %s", function, *file ? file : module);
    if (*module)
        return g_strdup_printf("%s+0x%" PRIx64, module, frame->address);
    return g_strdup(*function ? function : "unknown code");
}

/* "a::b::f" may also be called "b::f" or "f". */
static void add_tails(GPtrArray *names, const char *name, const char *separator)
{
    for (const char *at = name; (at = strstr(at, separator));)
        g_ptr_array_add(names, g_strdup(at += strlen(separator)));
}

static void add_go_names(GPtrArray *names, const char *name)
{
    g_auto(GStrv) parts = g_strsplit_set(name, "(*)", -1);
    char *without_receiver_marks = g_strjoinv("", parts);

    g_ptr_array_add(names, without_receiver_marks);
    add_tails(names, name, ".");
    add_tails(names, without_receiver_marks, ".");
}

/* Patterns written for the linker's names keep matching. */
static void add_fortran_symbols(GPtrArray *names, const char *name)
{
    const char *colons = strstr(name, "::");

    g_ptr_array_add(names, colons ? g_strdup_printf("__%.*s_MOD_%s", (int)(colons - name), name,
                                                    colons + strlen("::"))
                                  : g_strconcat(name, "_", NULL));
}

static GPtrArray *names_of(const struct frame *frame, enum language language)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    char *name = frame_short_function(frame);

    g_ptr_array_add(names, name);
    g_ptr_array_add(names, g_strdup(frame->function));
    if (language == LANGUAGE_GO)
        add_go_names(names, name);
    if (language == LANGUAGE_RUST || language == LANGUAGE_FORTRAN)
        add_tails(names, name, "::");
    /* Without debug information, a module's procedure looks like a C++ name with no parameters. */
    if (language == LANGUAGE_FORTRAN ||
        (!*frame->file && strstr(name, "::") && !strchr(frame->function, '(')))
        add_fortran_symbols(names, name);
    return names;
}

bool frame_matches(const struct frame *frame, char *const *patterns, size_t count)
{
    enum language language = names_language(frame->file);
    g_autoptr(GPtrArray) names = names_of(frame, language);

    for (size_t i = 0; i < count; i++) {
        g_autofree char *lower =
            language == LANGUAGE_FORTRAN ? g_ascii_strdown(patterns[i], -1) : NULL;

        for (unsigned n = 0; n < names->len; n++)
            if (g_pattern_match_simple(patterns[i], names->pdata[n]) ||
                (lower && g_pattern_match_simple(lower, names->pdata[n])))
                return true;
    }
    return false;
}
