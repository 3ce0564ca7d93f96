#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/host_memory.h"
#include "tests/unit/unit.h"

static const char root[] = ".";

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", root, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "we");
    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    fclose(file);
}

static void expect(uint64_t total, uint64_t available)
{
    struct host_memory memory = host_memory_read(root);

    ck_assert_uint_eq(memory.total, total);
    ck_assert_uint_eq(memory.available, available);
}

START_TEST(the_tightest_group_decides)
{
    expect(UINT64_MAX, UINT64_MAX);
    put("proc/meminfo", "MemTotal:   100 kB\nMemFree:  1 kB\nMemAvailable:   50 kB\n");
    put("proc/self/cgroup", "0::/jobs/one\n");
    put("sys/fs/cgroup/jobs/one/memory.max", "max\n");
    expect(102400, 51200);

    put("sys/fs/cgroup/jobs/memory.max", "9000\n");
    put("sys/fs/cgroup/jobs/memory.current", "8000\n");
    put("sys/fs/cgroup/jobs/memory.stat", "anon 5000\ninactive_file 2000\nactive_file 1000\n");
    expect(9000, 4000);

    /* The older kind of group, in a container that is shown the host's path for it. */
    put("proc/self/cgroup", "5:cpu:/docker/abc\n4:memory:/docker/abc\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
    expect(700, 0);
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_test(tests, the_tightest_group_decides);
}
