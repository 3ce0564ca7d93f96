#include "record/describe.h"

#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/frameworks.h"
#include "base/launcher.h"
#include "driver/driver.h"
#include "driver/loader.h"
#include "record/record.h"
#include "record/spool.h"

#define MAX_VALUE 4096

void record_meta(const char *key, const char *value)
{
    char record[64 + MAX_VALUE];
    int length = snprintf(record, sizeof(record), "%.62s%c%.*s", key, 0, MAX_VALUE, value);

    spool_append(SPOOL_META, record, (size_t)length + 1);
}

void describe_number(const char *key, uint64_t value)
{
    char text[24];

    snprintf(text, sizeof(text), "%" PRIu64, value);
    record_meta(key, text);
}

void record_device(const struct spool_device *device)
{
    spool_append(SPOOL_DEVICE, device, sizeof(*device));
}

static void put_quoted(FILE *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=.,:/@%";

    if (*word && !word[strspn(word, plain)]) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++)
        *word == '\'' ? fputs("'\\''", out) : fputc(*word, out);
    fputc('\'', out);
}

static void describe_command(void)
{
    char words[MAX_VALUE] = "", text[MAX_VALUE] = "";
    int fd = open("/proc/thread-self/cmdline", O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return;
    ssize_t length = read(fd, words, sizeof(words) - 1);
    close(fd);
    FILE *out = fmemopen(text, sizeof(text) - 1, "w");
    if (!out)
        return;
    for (const char *word = words; word < words + length; word += strlen(word) + 1) {
        fputs(word == words ? "" : " ", out);
        put_quoted(out, word);
    }
    fclose(out);
    record_meta("command", text);
}

static void describe_frameworks(void)
{
    char names[MAX_VALUE];
    int used = 0;

    for (const struct framework *framework = framework_table; framework->name; framework++) {
        const char *value = framework->variable ? getenv(framework->variable) : NULL;

        if (value && !strcmp(value, framework->value))
            used += sprintf(names + used, "%s%s", used ? "," : "", framework->name);
    }
    if (used)
        record_meta("uncached_frameworks", names);
}

static void describe_variables(void)
{
    char text[MAX_VALUE] = "";
    size_t used = 0;

    for (char *const *entry = environment_at_start(); entry && *entry; entry++) {
        if (!strncmp(*entry, "GPUHEAP_", strlen("GPUHEAP_")) &&
            used + strlen(*entry) + 1 < sizeof(text))
            used += (size_t)sprintf(text + used, "%s\n", *entry);
    }
    record_meta("variables", text);
}

static void describe_devices(const struct driver *driver)
{
    int count = 0, version = 0;

    if (!driver->cuDriverGetVersion(&version))
        describe_number("driver_version", (uint64_t)version);
    driver->cuDeviceGetCount(&count);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        struct spool_device record = {.ordinal = ordinal};
        CUdevice device;

        if (driver->cuDeviceGet(&device, ordinal))
            continue;
        driver->cuDeviceGetName(record.name, sizeof(record.name) - 1, device);
        driver->cuDeviceGetUuid_v2((CUuuid *)record.uuid, device);
        driver->cuDeviceTotalMem(&record.total_bytes, device);
        record_device(&record);
    }
}

void describe_run(const struct options *options, bool cuda)
{
    char executable[PATH_MAX] = "";
    const struct driver *driver = cuda ? driver_get() : NULL;

    record_meta("version", PACKAGE_VERSION);
    record_meta("program", program_invocation_short_name);
    if (readlink("/proc/thread-self/exe", executable, sizeof(executable) - 1) > 0)
        record_meta("executable", executable);
    describe_command();
    describe_frameworks();
    if (launcher_rank())
        record_meta("rank", launcher_rank());
    record_meta("backend", cuda ? "cuda" : "cpu");
    record_meta("pool", options->pool == POOL_OFF     ? "off"
                        : options->pool == POOL_ARENA ? "arena"
                                                      : "blocks");
    record_meta("free", (const char *[]){"sync", "async", "auto"}[options->free]);
    if (options->cache_limit == CACHE_LIMIT_AUTOMATIC)
        record_meta("cache_limit", "automatic");
    else
        describe_number("cache_limit", options->cache_limit);
    if (options->memory_limit)
        describe_number("memory_limit", options->memory_limit);
    if (options->spill)
        describe_number("spill", options->spill);
    describe_number("preloaded", loader_preloaded());
    describe_variables();
    if (driver)
        describe_devices(driver);
}
