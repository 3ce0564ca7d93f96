#include "report/model/text.h"

#include <float.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Three significant digits. A tie rounds up, as in the page's script, and not to even. */
static struct figure scaled(double value, const char *unit)
{
    struct figure figure;
    int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;

    snprintf(figure.s, sizeof(figure.s), "%.*f %s", decimals, value * (1 + DBL_EPSILON), unit);
    return figure;
}

struct figure text_bytes(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes / 1024;
    struct figure figure;
    size_t unit = 0;

    if (bytes < 1024) {
        snprintf(figure.s, sizeof(figure.s), "%" PRIu64 " B", bytes);
        return figure;
    }
    for (; value >= 1023.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
        value /= 1024;
    return scaled(value, units[unit]);
}

struct figure text_duration(uint64_t ns)
{
    static const struct {
        double from;
        double ns;
        const char *name;
    } units[] = {{172800e9, 86400e9, "d"}, {7200e9, 3600e9, "h"}, {120e9, 60e9, "min"},
                 {999.5e6, 1e9, "s"},      {999.5e3, 1e6, "ms"},  {1e3, 1e3, "us"}};
    struct figure figure;

    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if ((double)ns >= units[i].from)
            return scaled((double)ns / units[i].ns, units[i].name);
    snprintf(figure.s, sizeof(figure.s), "%" PRIu64 " ns", ns);
    return figure;
}

struct figure text_number(uint64_t number)
{
    struct figure figure;
    char digits[24];
    int count = snprintf(digits, sizeof(digits), "%" PRIu64, number);
    char *out = figure.s;

    for (int i = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    *out = '\0';
    return figure;
}

struct figure text_count(uint64_t number, const char *noun)
{
    struct figure figure;

    g_snprintf(figure.s, sizeof(figure.s), "%s %s%s", text_number(number).s, noun,
               number == 1 ? "" : "s");
    return figure;
}

struct figure text_percent(uint64_t part, uint64_t whole)
{
    double share = whole ? 100.0 * (double)part / (double)whole : 0;
    struct figure figure;

    if (share > 0 && share < 1)
        return (struct figure){"<1%"};
    if (share > 99 && part < whole)
        return (struct figure){">99%"};
    snprintf(figure.s, sizeof(figure.s), "%.0f%%", share);
    return figure;
}

static struct figure change(uint64_t old, uint64_t new, struct figure (*format)(uint64_t))
{
    struct figure figure = {"0"};

    if (new != old)
        g_snprintf(figure.s, sizeof(figure.s), "%c%s", new > old ? '+' : '-',
                   format(new > old ? new - old : old - new).s);
    return figure;
}

struct figure text_bytes_change(uint64_t old, uint64_t new)
{
    return change(old, new, text_bytes);
}

struct figure text_number_change(uint64_t old, uint64_t new)
{
    return change(old, new, text_number);
}

static bool disturbs_display(gunichar c)
{
    return g_unichar_iscntrl(c) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *text_clean(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    GString *clean = g_string_sized_new(strlen(valid));

    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);

        g_string_append_unichar(clean, disturbs_display(c) ? 0xfffd : c);
    }
    return g_string_free(clean, FALSE);
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}
