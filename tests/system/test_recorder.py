"""The recorder is never the cause of a program's death, nor of damage to its files."""

import itertools
import re
import shutil
from pathlib import Path

import pytest
from harness import (
    BUILD,
    LIBRARY,
    PROGRAMS,
    fixed_addresses,
    line_of,
    preloaded,
    query,
    run,
    simulated,
)
from system.steps import FAILING, HOST, PLUGIN, TRACE, files, meta, steps, summary

WITH_FAILURES = preloaded() | {"LD_PRELOAD": f"{LIBRARY} {FAILING}"}
RANGES = [PROGRAMS / "record" / "ranges.shared", PLUGIN]


@pytest.mark.parametrize(
    "unwinder, missing", [("libunwind", "nothing"), ("backtrace", "libunwind")]
)
def test_stacks_are_the_same_without_libunwind(unwinder, missing):
    errors = run(*steps("leak 1"), env=WITH_FAILURES | {"FAIL_DLOPEN": missing}).stderr
    assert ["libunwind" in line for line in errors.splitlines()] == [True] * (missing != "nothing")
    frames = query(
        "SELECT function, line FROM allocations JOIN stack_frames USING (stack_id) ORDER BY depth"
    )
    assert meta("stacks") == unwinder
    assert frames[0] == ("leak", line_of("tests/programs/steps.c", "/* the leak */"))
    assert [function for function, _ in frames[1:3]] == ["take_step", "main"]


def test_the_unwinder_keeps_out_of_descriptors_that_the_program_reuses():
    run(HOST, "descriptors", env=preloaded())
    assert Path("own").read_text() == "data"
    assert (
        query("SELECT function FROM allocations JOIN stack_frames USING (stack_id) WHERE depth = 0")
        == [("allocate_and_free",)] * 3
    )


def test_a_child_can_load_libraries_though_it_was_forked_during_an_event():
    other = shutil.copy(PLUGIN, "./other.so")
    run(HOST, "forks", PLUGIN, other, env=preloaded())
    assert query("SELECT count(*) > 0 FROM stack_frames WHERE function = 'plugin_call'") == [(1,)]


def test_a_constructor_may_allocate_while_another_thread_takes_stacks():
    other = shutil.copy(PLUGIN, "./other.so")
    run(HOST, "constructors", PLUGIN, other, env=preloaded())
    assert query(
        "SELECT count(*) FROM allocations JOIN stack_frames USING (stack_id) "
        "WHERE function = 'start'"
    ) == [(200,)]


def test_a_constructor_may_call_cuda_while_another_thread_starts_the_trace():
    run(HOST, "first_call", PLUGIN, env=preloaded())
    assert meta("cupti") == "on"


@pytest.mark.parametrize("pool", ["blocks", "off"])
def test_a_free_in_the_last_destructor_is_recorded(pool):
    run(HOST, "late_free", env=preloaded() | {"GPUHEAP_POOL": pool})
    assert query("SELECT bytes, free_ns > alloc_ns FROM allocations") == [(5, 1)]


def test_recording_adds_no_thread_handler_child_or_sqlite_and_leaves_a_profilers_variable():
    plain, ours = (
        set(run(HOST, "state", env=env | {"CUDA_INJECTION64_PATH": "tool"}).stdout.splitlines())
        for env in (simulated(), preloaded())
    )
    assert {"Threads:\t1", "CUDA_INJECTION64_PATH=tool"} <= plain <= ours
    assert not [line for line in ours if re.search("libsqlite|libdw", line)]
    variables = {line.split("=")[0] for line in ours - plain if "=" in line}
    assert variables == {"LD_PRELOAD", "GPUHEAP_OUTPUT", "NVTX_INJECTION64_PATH"}
    # libunwind opens a pipe, which it then never uses.
    assert len([line for line in ours - plain if line.isdigit()]) <= 2


def check_mixed_operations():
    assert query("SELECT count(*) FROM allocations WHERE memory != 'pinned'") == [(16000,)]
    assert query("SELECT count(*) FROM allocations WHERE free_ns IS NULL") == [(64,)]
    assert query("SELECT count(*) = max(id), count(DISTINCT thread) >= 16 FROM events") == [(1, 1)]


def test_sixteen_threads_lose_no_event():
    run(HOST, "mixed", env=preloaded())
    check_mixed_operations()


@pytest.mark.long
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sixteen_threads_under_a_sanitizer(sanitizer):
    host = PROGRAMS / "record" / sanitizer / "host"
    run("make", "-C", BUILD, host.relative_to(BUILD))
    checks = {"ASAN_OPTIONS": "verify_asan_link_order=0", "TSAN_OPTIONS": "halt_on_error=1"}
    library = f"LD_PRELOAD={host.with_name('libgpuheap.so')}"
    settings = simulated() | checks | {"GPUHEAP_OUTPUT": TRACE}
    assert run(*fixed_addresses(), "env", library, host, "mixed", env=settings).stderr == ""
    check_mixed_operations()


def each_failure(variable, program, **variables):
    """Runs a program with its first call failing, then its second... Yields what failed."""
    for number in itertools.count(1):
        shutil.rmtree("run", ignore_errors=True)
        Path("run/spools").mkdir(parents=True)
        result = run(*program, env=WITH_FAILURES | variables | {variable: number}, cwd="run")
        if not Path("run/failed").exists():
            return
        # When the stand-in for CUPTI fails to load, the simulator complains of NVIDIA's.
        said = [line for line in result.stderr.splitlines() if "simulated device" not in line]
        assert len(said) <= 1, said
        if Path("run", TRACE).exists():
            check_trace(f"run/{TRACE}")
        else:
            assert re.search("without a trace|nor recording", result.stderr)
        assert set(files("run")) <= {"failed", "spools", TRACE} and not files("run/spools")
        yield Path("run/failed").read_text().strip()


def check_trace(trace):
    """No block is missing unless it is counted, and none is a false leak."""
    found = summary(trace)
    assert query("PRAGMA integrity_check", trace=trace) == [("ok",)]
    assert found["leaked_bytes"] == 700 or (found["lost_events"] and found["leaked_bytes"] < 700)
    assert found["ended"] == "exit 0"


@pytest.mark.parametrize("indirect", [0, pytest.param(1, marks=pytest.mark.long)])
def test_whichever_malloc_fails_the_program_runs_on(indirect):
    assert len(list(each_failure("FAIL_MALLOC", RANGES, FAIL_INDIRECT=indirect))) > 30


def test_whichever_call_on_a_file_fails_the_program_runs_on():
    program = steps("churn 5 leak 700")
    failed = set(each_failure("FAIL_SYSTEM", program, GPUHEAP_SPOOL_DIR="spools"))
    assert failed >= {"open", "mkostemps", "posix_fallocate", "mmap", "flock", "symlink"}
