#include <stdlib.h>
#include <string.h>

#include "base/options.h"
#include "tests/unit/unit.h"

static struct options options;
static struct option_error error;

START_TEST(sizes_are_read_as_people_write_them)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {{"0", 0},           {"512", 512},       {"512B", 512},
                 {"1k", 1024},       {"64M", 64 << 20},  {"1.5G", 3U << 29},
                 {"2GiB", 1U << 31}, {"2 gb", 1U << 31}, {"1T", UINT64_C(1) << 40},
                 {"0.001K", 1},      {"010", 10},        {NULL}};

    for (int i = 0; sizes[i].text; i++) {
        uint64_t bytes;

        ck_assert_msg(options_parse_size(sizes[i].text, &bytes, &error), "%s", error.text);
        ck_assert_uint_eq(bytes, sizes[i].bytes);
    }
}
END_TEST

START_TEST(a_bad_size_is_quoted_and_changes_nothing)
{
    static const char *const texts[] = {"",
                                        "-1",
                                        "G",
                                        "1.5",
                                        "1,5G",
                                        "1.G",
                                        "1X",
                                        "1GG",
                                        "1 ",
                                        "1e3",
                                        "0x10",
                                        "8388608T",
                                        "99999999999999999999",
                                        NULL};

    for (const char *const *text = texts; *text; text++) {
        uint64_t bytes = 7;

        ck_assert_msg(!options_parse_size(*text, &bytes, &error), "%s", *text);
        ck_assert(bytes == 7 && strstr(error.text, *text));
    }
}
END_TEST

START_TEST(variables_override_the_defaults)
{
    clearenv();
    ck_assert(options_load(&options, &error));
    ck_assert(options.pool == POOL_BLOCKS && options.cache_limit == CACHE_LIMIT_AUTOMATIC);
    ck_assert_int_eq(options.record, RECORD_WHEN_PRELOADED);

    setenv("GPUHEAP_POOL", "off", 1);
    setenv("GPUHEAP_FILL", "poison", 1);
    setenv("GPUHEAP_FREE", "", 1);
    setenv("GPUHEAP_OUTPUT", "a.%p", 1);
    ck_assert(options_load(&options, &error));
    ck_assert(options.pool == POOL_OFF && options.fill == FILL_POISON && options.free == FREE_SYNC);
    ck_assert_int_eq(options.record, RECORD_ALWAYS);

    setenv("GPUHEAP_RECORD", "0", 1);
    ck_assert(options_load(&options, &error));
    ck_assert_int_eq(options.record, RECORD_NEVER);
}
END_TEST

START_TEST(a_bad_variable_is_named_and_keeps_its_default)
{
    clearenv();
    setenv("GPUHEAP_FREE", "asyn", 1);
    setenv("GPUHEAP_CUPTI", "all", 1);
    setenv("GPUHEAP_MAX_TRACE_SIZE", "1K", 1);
    ck_assert(!options_load(&options, &error));
    ck_assert_str_eq(error.text, "GPUHEAP_FREE: 'asyn' is not one of sync|async|auto");
    ck_assert(options.free == FREE_SYNC && options.cupti == CUPTI_MODE_ALL);
    ck_assert_uint_eq(options.max_trace_size, UINT64_C(2) << 30);
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_test(tests, sizes_are_read_as_people_write_them);
    tcase_add_test(tests, a_bad_size_is_quoted_and_changes_nothing);
    tcase_add_test(tests, variables_override_the_defaults);
    tcase_add_test(tests, a_bad_variable_is_named_and_keeps_its_default);
}
