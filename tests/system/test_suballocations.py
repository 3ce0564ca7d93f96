"""Other caches' pieces, and PyTorch's hooks on a stand-in for its libraries."""

from pathlib import Path

import pytest
from harness import PROGRAMS, SIM, gpuheap, query, run, simulated
from system.steps import summary

NVTX_PROGRAM = PROGRAMS / "hooks" / "nvtx_memory.shared"
REPORT = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
DECLARATION = f"""
    struct device {{ signed char type, index; }};
    void report(void *, long, long, long, struct device) __asm__("{REPORT}");
"""
CORE = f"""{DECLARATION}
    int printf(const char *, ...);
    void report(void *p, long size, long a, long r, struct device d) {{ printf("%ld ", size); }}
"""
ALLOCATOR = f"""{DECLARATION}
    int cudaMalloc(void **, long), cudaFree(void *);
    void work(void) {{
        for (int i = 0; i < 3; i++) {{
            void *p;
            cudaMalloc(&p, 2 << 20);
            report(p, 512, 0, 0, (struct device){{1, 0}});
            report(&p, 99, 0, 0, (struct device){{0, -1}});
            report(p, -512, 0, 0, (struct device){{1, 0}});
            cudaFree(p);
        }}
    }}
"""
HOST = """
    #include <dlfcn.h>
    int main(int argc, char **argv) {
        ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "work"))();
    }
"""


def record(*words, env=None):
    return gpuheap("run", "--simulate", "--no-report", "-o", "trace.sqlite", *words, env=env).stdout


def build(core="libc10.so", allocator="libc10_cuda.so", *flags):
    """Returns a command that loads them as Python does, outside the global scope."""
    for name, text in ("core.c", CORE), ("allocator.c", ALLOCATOR), ("host.c", HOST):
        Path(name).write_text(text)
    shared = ["cc", "-g", "-shared", "-fPIC", f"-L{SIM}"]
    if core:
        run(*shared, "core.c", "-o", core, f"-Wl,-soname,{core}")
    linked = [core, "-Wl,-rpath,$ORIGIN"] if core else ["core.c"]
    run(*shared, "allocator.c", "-o", allocator, *linked, *flags, "-lcudart")
    run("cc", "-g", "host.c", "-ldl")
    return "./a.out", Path(allocator).resolve()


def test_nvtx_regions_are_suballocations():
    run(NVTX_PROGRAM, env=simulated())
    record(NVTX_PROGRAM)
    events = query("SELECT kind, bytes FROM events WHERE kind GLOB 'sub*' ORDER BY id")
    changes = [size if kind == "suballoc" else -size for kind, size in events]
    assert changes == [4000, 200, -200, 300, -4000, 5000, -300, -5000, 600, -600]
    assert query(
        "SELECT DISTINCT framework, a.bytes, file GLOB '*/nvtx_memory.c' FROM suballocations AS t"
        " JOIN allocations AS a ON a.id = allocation_id JOIN sites ON sites.stack_id = t.stack_id"
    ) == [("nvtx", 1 << 20, 1)]
    assert summary()["peak_tensor_bytes"] == 5300


@pytest.mark.parametrize(
    "core", ["libc10.so", "libc10-5a1b.so", None], ids=["usual", "renamed", "inside"]
)
def test_each_report_is_recorded_and_passed_on(core):
    assert record(*build(core)) == "512 99 -512 " * 3
    assert (
        query("SELECT bytes, allocation_id > 0, free_ns > 0 FROM suballocations")
        == [(512, 1, 1)] * 3
    )
    assert summary()["notices"] == []


def test_where_the_hook_does_not_bind_it_says_so():
    record(*build(None, "libc10_cuda.so", "-Wl,-Bsymbolic"))
    figures = summary()
    (notice,) = figures["notices"]
    assert "segments of PyTorch's cache" in notice
    assert (figures["peak_tensor_bytes"], figures["peak_split"]) == (None, None)


@pytest.mark.parametrize(
    "options, env, hits",
    [([], {}, 0), (["--pool", "blocks"], {}, 2), ([], {"GPUHEAP_POOL": "blocks"}, 2)],
)
def test_there_is_no_second_cache_unless_one_is_named(options, env, hits):
    record(*options, *build(), env=env)
    assert summary()["cache_hits"] == hits


@pytest.mark.parametrize("options, hits", [([], 0), (["--no-framework-cache"], 2)])
def test_nor_under_a_framework_that_reports_nothing(options, hits):
    record(*options, *build(None, "xla_cuda_plugin.so", "-Wl,-Bsymbolic"))
    assert summary()["cache_hits"] == hits
