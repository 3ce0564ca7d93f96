#include "sim/settings.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_MEMORY (UINT64_C(1) << 40)

__attribute__((format(printf, 2, 3))) static bool refuse(struct option_error *error,
                                                         const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it is started just above
    vsnprintf(error->text, sizeof(error->text), format, arguments);
    va_end(arguments);
    return false;
}

static bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number,
                         struct option_error *error)
{
    *number = strtoull(text, NULL, 10);
    if (*text && !text[strspn(text, "0123456789")] && *number >= least && *number <= most)
        return true;
    return refuse(error, "'%.100s' is not a number from %" PRIu64 " to %" PRIu64, text, least,
                  most);
}

static bool parse_switch(const char *text, const char *off, const char *on, bool *value,
                         struct option_error *error)
{
    *value = !strcmp(text, on);
    return *value || !strcmp(text, off) ||
           refuse(error, "'%.100s' is not one of %s|%s", text, off, on);
}

static bool parse_path(const char *text, char path[PATH_MAX], struct option_error *error)
{
    snprintf(path, PATH_MAX, "%s", text);
    return *text || refuse(error, "the name of a file is missing");
}

static bool parse_memory(const char *text, uint64_t *bytes, struct option_error *error)
{
    return options_parse_size(text, bytes, error) &&
           ((*bytes && *bytes <= MAX_MEMORY) ||
            refuse(error, "'%.100s' is not a size from 1 byte to 1T", text));
}

static bool parse_overhead(const char *text, uint64_t *bytes, struct option_error *error)
{
    return options_parse_size(text, bytes, error) &&
           (*bytes <= MAX_MEMORY || refuse(error, "'%.100s' is not a size up to 1T", text));
}

static bool parse_nvml(const char *text, enum sim_nvml *mode, struct option_error *error)
{
    static const char *const names[] = {"on", "off", "renumbered", "unlisted", "unmeasured"};

    for (*mode = SIM_NVML_ON; *mode <= SIM_NVML_UNMEASURED; ++*mode) {
        if (!strcmp(text, names[*mode]))
            return true;
    }
    return refuse(error, "'%.100s' is not one of on|off|renumbered|unlisted|unmeasured", text);
}

static bool parse_failure(struct sim_settings *settings, const char *text,
                          struct option_error *error)
{
    const char *colon = strchr(text, ':');
    size_t length = colon ? (size_t)(colon - text) : 0;

    if (colon && (length >= sizeof(settings->fail_name) || strncmp(text, "cu", 2) != 0))
        return refuse(error, "'%.100s' does not start with the name of a driver function", text);
    snprintf(settings->fail_name, length + 1, "%s", text);
    return parse_number(colon ? colon + 1 : text, 1, UINT32_MAX, &settings->fail_at, error);
}

static bool parse_value(struct sim_settings *settings, const char *key, const char *value,
                        struct option_error *error)
{
    if (!strcmp(key, "devices"))
        return parse_number(value, 0, SIM_MAX_DEVICES, &settings->devices, error);
    if (!strcmp(key, "memory"))
        return parse_memory(value, &settings->memory, error);
    if (!strcmp(key, "context"))
        return parse_overhead(value, &settings->context, error);
    if (!strcmp(key, "module"))
        return parse_overhead(value, &settings->module, error);
    if (!strcmp(key, "pools"))
        return parse_switch(value, "keep", "yield", &settings->pools_yield, error);
    if (!strcmp(key, "nvml"))
        return parse_nvml(value, &settings->nvml, error);
    if (!strcmp(key, "kernel_ns"))
        return parse_number(value, 0, UINT32_MAX, &settings->kernel_ns, error);
    if (!strcmp(key, "models"))
        return parse_switch(value, "alike", "mixed", &settings->mixed_models, error);
    if (!strcmp(key, "cost"))
        return parse_switch(value, "none", "published", &settings->charge_costs, error);
    if (!strcmp(key, "driver"))
        return parse_number(value, 12000, 13050, &settings->driver, error);
    if (!strcmp(key, "fail"))
        return parse_failure(settings, value, error);
    if (!strcmp(key, "fault"))
        return parse_number(value, 1, UINT32_MAX, &settings->fault_at, error);
    if (!strcmp(key, "share"))
        return parse_path(value, settings->share, error);
    if (!strcmp(key, "counts"))
        return parse_path(value, settings->counts, error);
    if (!strcmp(key, "context_wait"))
        return parse_switch(value, "on", "off", &settings->skip_context_wait, error);
    if (!strcmp(key, "cupti"))
        return parse_switch(value, "free", "busy", &settings->cupti_busy, error);
    if (!strcmp(key, "cupti_nested"))
        return parse_switch(value, "off", "on", &settings->cupti_nested, error);
    if (!strcmp(key, "cupti_thread"))
        return parse_switch(value, "off", "on", &settings->cupti_thread, error);
    if (!strcmp(key, "cupti_version"))
        return parse_number(value, 1, UINT32_MAX, &settings->cupti_version, error);
    if (!strcmp(key, "cupti_drop"))
        return parse_number(value, 0, UINT32_MAX, &settings->cupti_drop, error);
    return refuse(error, "no such setting; there are devices, memory, context, module, pools, "
                         "nvml, models, cost, kernel_ns, driver, fail, "
                         "fault, share, counts, context_wait, cupti, cupti_nested, cupti_thread, "
                         "cupti_version and cupti_drop");
}

static bool parse_pair(struct sim_settings *settings, char *pair, struct option_error *error)
{
    char *value = strchr(pair, '=');
    struct option_error cause;

    if (!value)
        return refuse(error, "'%.100s' is not of the form KEY=VALUE", pair);
    *value++ = '\0';
    return parse_value(settings, pair, value, &cause) ||
           refuse(error, "%.100s: %.400s", pair, cause.text);
}

/* It runs on whichever thread first calls CUDA, whose stack may have no room for a whole path. */
bool sim_settings_parse(struct sim_settings *settings, const char *text, struct option_error *error)
{
    *settings = (struct sim_settings){.devices = 1,
                                      .memory = UINT64_C(80) << 30,
                                      .kernel_ns = 2500,
                                      .driver = 13000,
                                      .cupti_version = 130001};

    while (text && *text) {
        size_t length = strcspn(text, ",");

        if (length >= PATH_MAX)
            return refuse(error, "'%.100s...' is too long", text);
        char *pair = strndup(text, length);
        bool parsed = pair ? parse_pair(settings, pair, error) : refuse(error, "out of memory");

        free(pair);
        if (!parsed)
            return false;
        text += length + (text[length] == ',');
    }
    return true;
}
