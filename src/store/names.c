#include "store/names.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* From libiberty, which some toolchains have without its header. */
char *cplus_demangle(const char *name, int options);
enum {
    DMGL_PARAMS = 1 << 0,
    DMGL_ANSI = 1 << 1,
    DMGL_RET_DROP = 1 << 6,
    DMGL_AUTO = 1 << 8
};

enum language names_language(const char *file)
{
    static const char *const fortran[] = {".f",   ".for", ".ftn", ".f77", ".f90",
                                          ".f95", ".f03", ".f08", ".cuf"};
    const char *ending = file ? strrchr(file, '.') : NULL;

    for (size_t i = 0; ending && i < G_N_ELEMENTS(fortran); i++)
        if (!g_ascii_strcasecmp(ending, fortran[i]))
            return LANGUAGE_FORTRAN;
    if (!g_strcmp0(ending, ".go"))
        return LANGUAGE_GO;
    return g_strcmp0(ending, ".rs") ? LANGUAGE_OTHER : LANGUAGE_RUST;
}

/* A compiler's copies and parts of a function, such as f.isra.0, belong to that function. Other
 * dots stay, as they are part of Go's names. */
static void remove_suffixes(char *symbol)
{
    static GRegex *suffixes;
    g_autoptr(GMatchInfo) match = NULL;
    int start;

    if (!strchr(symbol, '.'))
        return;
    if (!suffixes)
        suffixes =
            g_regex_new("(?<=.)(\\.(cold|abi0|localalias|"
                        "(isra|part|constprop|lto_priv|llvm|__uniq|specialized|_omp_fn)\\.\\d+)"
                        "(\\.\\d+)*)+$|^\\w+\\K\\.\\d+$",
                        G_REGEX_RAW, 0, NULL);
    if (g_regex_match(suffixes, symbol, 0, &match) &&
        g_match_info_fetch_pos(match, 0, &start, NULL))
        symbol[start] = '\0';
}

/* The procedures of modules, by gfortran and by flang. Fortran's own names are in lower case. */
static char *demangle_fortran(const char *symbol)
{
    const char *separator = g_str_has_prefix(symbol, "__")    ? "_MOD_"
                            : g_str_has_prefix(symbol, "_QM") ? "P"
                                                              : NULL;

    if (!separator)
        return NULL;
    const char *module = symbol + strlen(symbol[1] == 'Q' ? "_QM" : "__");
    const char *end = strstr(module, separator);

    return end && end > module
               ? g_strdup_printf("%.*s::%s", (int)(end - module), module, end + strlen(separator))
               : NULL;
}

char *names_demangle(const char *symbol)
{
    g_autofree char *bare = g_strdup(symbol);

    remove_suffixes(bare);
    char *plain = cplus_demangle(bare, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
    if (!plain) {
        char *fortran = demangle_fortran(bare);

        return fortran ? fortran : g_steal_pointer(&bare);
    }
    const char *clone = strstr(plain, " [clone ");
    char *name = g_strndup(plain, clone ? (size_t)(clone - plain) : strlen(plain));
    free(plain);
    return name;
}

/* What follows the bracket at `at` and its partner. */
static const char *skip_brackets(const char *at)
{
    const char opening = *at;
    const char *closing = strchr("<>()[]{}", opening) + 1;
    int depth = 0;

    do {
        if (at[0] == '-' && at[1] == '>')
            at++;
        else
            depth += (*at == opening) - (*at == *closing);
        at++;
    } while (*at && depth > 0);
    return at;
}

/* The length of an operator's name at `at`, or 0. */
static size_t operator_length(const char *start, const char *at)
{
    size_t length = strlen("operator");

    if (!g_str_has_prefix(at, "operator") || (at > start && at[-1] != ':' && at[-1] != ' '))
        return 0;
    if (g_str_has_prefix(at + length, "()"))
        return length + 2;
    return length + (at[length] == ' ' ? strcspn(at + length, "(<")
                                       : strspn(at + length, "<>=!+-*/%&|^~[],"));
}

static char *shorten_cxx(const char *function)
{
    GString *name = g_string_new(NULL);
    bool past_parameters = false;

    for (const char *at = function; *at;) {
        size_t length = operator_length(function, at);

        if (length) {
            g_string_append_len(name, at, (gssize)length);
            at += length;
            at += g_str_has_prefix(at, " <");
        } else if (g_str_has_prefix(at, "(anonymous namespace)::")) {
            at += strlen("(anonymous namespace)::");
        } else if (g_str_has_prefix(at, "decltype (")) {
            at = skip_brackets(strchr(at, '('));
        } else if (strchr("<([{", *at)) {
            past_parameters |= *at == '(';
            if (g_str_has_prefix(at, "{lambda") || g_str_has_prefix(at, "<lambda"))
                g_string_append(name, "lambda");
            at = skip_brackets(at);
        } else if (*at == ' ') {
            /* It ends a return type, or starts a qualifier such as const. */
            if (!past_parameters)
                g_string_truncate(name, 0);
            at += past_parameters ? 1 + strcspn(at + 1, ":[") : 1;
        } else {
            g_string_append_c(name, *at++);
        }
    }
    if (!name->len)
        g_string_assign(name, function);
    return g_string_free(name, FALSE);
}

/* "<a::Pool<T> as b::Drop>::drop::{{closure}}" becomes "a::Pool::drop::closure". */
static char *shorten_rust(const char *function)
{
    GString *name = g_string_new(NULL);
    const char *at = function;

    if (*at == '<') {
        const char *type = at + 1 + strspn(at + 1, "&*");

        type += g_str_has_prefix(type, "mut ") ? strlen("mut ") : 0;
        g_string_append_len(name, type, (gssize)strcspn(type, "<> "));
        at = skip_brackets(at);
    }
    while (*at) {
        if (g_str_has_prefix(at, "::<"))
            at += strlen("::");
        if (*at == '{' && g_str_has_prefix(at + strspn(at, "{"), "closure"))
            g_string_append(name, "closure");
        if (*at == '<' || *at == '{')
            at = skip_brackets(at);
        else
            g_string_append_c(name, *at++);
    }
    return g_string_free(name, FALSE);
}

/* "example.com/gpu.(*Pool[...]).Get" becomes "gpu.(*Pool).Get". A closure, "Get.func1", takes
 * the name of the function around it: cgo makes one of most calls, which the author never wrote. */
static char *shorten_go(const char *function)
{
    GString *name = g_string_new(NULL);

    for (const char *at = function; *at;) {
        if (g_str_has_prefix(at, ".func") && g_ascii_isdigit(at[strlen(".func")]) &&
            strchr(name->str, '.'))
            break;
        if (*at == '[')
            at = skip_brackets(at);
        else if (*at++ == '/')
            g_string_truncate(name, 0);
        else
            g_string_append_c(name, at[-1]);
    }
    return g_string_free(name, FALSE);
}

char *names_shorten(const char *function, enum language language)
{
    /* Traces of format 1 have Fortran's names as the compiler wrote them. */
    char *fortran = g_str_has_prefix(function, "__") ? demangle_fortran(function) : NULL;

    if (fortran)
        return fortran;
    if (language == LANGUAGE_GO || strstr(function, ".(*"))
        return shorten_go(function);
    if (language == LANGUAGE_RUST || (*function == '<' && strstr(function, ">::")))
        return shorten_rust(function);
    return shorten_cxx(function);
}

char *names_of_cell(unsigned number)
{
    return g_strdup_printf("Cell In[%u]", number);
}
