"""CUPTI's side of a trace, and a trace without it."""

import shutil
import time
from pathlib import Path

import pytest
from harness import LIBRARY, PROGRAMS, SIM, configured, preloaded, query, run
from system.steps import FAILING, HOST, meta, steps, summary

WORK = PROGRAMS / "record" / "work.shared"
CUPTI = SIM / "libcupti.so.13"
RECORDS = "SELECT count(*) FROM cupti_activity"
JOINED = """SELECT e.kind, c.kind, c.name FROM events e JOIN cupti_activity c USING (correlation_id)
            WHERE e.kind IN ('alloc', 'free') ORDER BY e.id, c.kind"""
ALLOCATION = [("alloc", "driver", "cuMemAlloc"), ("alloc", "memory", "allocate")]
RELEASE = [("free", "driver", "cuMemFree"), ("free", "memory", "release")]
VERSIONS = pytest.mark.parametrize("version", [18, 26, 130001], ids=["12.0", "12.8", "13.0"])


def record_work(settings="devices=1", **variables):
    if not WORK.exists():
        pytest.skip("needs nvcc")
    return run(WORK, env=preloaded(settings) | variables)


@VERSIONS
def test_a_call_that_reached_the_driver_joins_to_its_records(version):
    run(*steps("churn 3"), env=preloaded(f"cupti_version={version}") | {"GPUHEAP_POOL": "off"})
    assert query(JOINED) == (ALLOCATION + RELEASE) * 3
    assert (meta("cupti"), meta("cupti_version"), meta("cupti_dropped")) == (
        "on",
        f"{version}",
        "0",
    )


def test_records_have_the_clock_thread_and_address_of_their_events():
    before = time.time_ns()
    run(*steps("churn 50"), env=preloaded() | {"GPUHEAP_POOL": "off"})
    assert before < int(meta("start_unix_ns")) < time.time_ns() - int(meta("end_ns"))
    checks = query(
        """SELECT c.start_ns > (SELECT max(time_ns) FROM events
                                WHERE correlation_id < e.correlation_id),
                  c.start_ns <= c.end_ns AND c.end_ns < e.time_ns,
                  iif(c.kind = 'driver', c.thread = e.thread, c.address = e.address)
           FROM events e JOIN cupti_activity c USING (correlation_id)
           WHERE e.kind = 'driver_alloc' AND e.correlation_id > 1"""
    )
    assert checks == [(1, 1, 1)] * 98


@VERSIONS
def test_all_adds_kernels_copies_and_fills(version):
    record_work(f"cupti_version={version}", GPUHEAP_CUPTI="all")
    assert query(
        """SELECT kind, name, bytes, device, end_ns >= start_ns FROM cupti_activity
           WHERE kind NOT IN ('driver', 'memory') ORDER BY start_ns NULLS LAST"""
    ) == [
        ("memset", "memset", 512, 0, 1),
        ("memcpy", "HtoD", 1024, 0, 1),
        ("kernel", "scale<float>(float*)", 0, 0, 1),
        ("memcpy", "DtoH", 64, 0, 1),
        ("kernel", "unfinished()", 0, 0, None),  # only the forced flush at exit delivers it
    ]


def test_by_default_only_memory_is_traced():
    record_work()
    assert query("SELECT DISTINCT kind FROM cupti_activity") == [("memory",)]


@pytest.mark.parametrize("ending, allocations", [("killed_later", 3), ("killed_after_reset", 2)])
def test_records_are_flushed_each_second_and_before_a_reset(ending, allocations):
    run(HOST, ending, env=preloaded(), status=-9)
    summary()
    assert query(JOINED) == ALLOCATION * allocations


def test_dropped_records_are_counted_and_cost_no_event():
    run(*steps("churn 100"), env=preloaded("cupti_drop=5") | {"GPUHEAP_POOL": "off"})
    # Each call has three: its own, its memory's, and the one with our id.
    assert meta("cupti_dropped") == str(200 * 3 // 5)
    assert 0 < query(RECORDS)[0][0] < 400
    assert (summary()["allocations"], meta("lost_events")) == (100, "0")


def test_many_threads_fill_many_buffers():
    run(HOST, "threads", env=preloaded())
    assert sorted(query(JOINED)) == sorted(
        [("alloc", "driver", "cuMemAllocManaged"), ALLOCATION[1], *RELEASE] * 8000
    )


def test_cupti_gets_a_buffer_even_when_there_is_no_memory():
    starved = {"LD_PRELOAD": f"{LIBRARY} {FAILING}", "FAIL_SIZE": 1 << 20, "GPUHEAP_POOL": "off"}
    run(*steps("churn 5000"), env=preloaded() | starved)
    assert Path("failed").read_text().count("malloc") > 16
    assert (query(RECORDS), meta("cupti_dropped")) == ([(20000,)], "0")


@pytest.mark.parametrize(
    "outcome, settings, variables",
    [
        ("missing", "devices=1", {"LD_PRELOAD": f"{LIBRARY} {FAILING}", "FAIL_DLOPEN": "cupti"}),
        ("busy", "cupti=busy", {}),
        ("unsupported", "cupti_version=17", {}),
        ("unsupported", "cupti_version=140000", {}),
        ("off", "devices=1", {"GPUHEAP_CUPTI": "off"}),
    ],
)
def test_without_cupti_the_trace_has_every_event_and_says_why(outcome, settings, variables):
    errors = run(*steps("churn 10 leak 7"), env=preloaded(settings) | variables).stderr
    assert [outcome in line for line in errors.splitlines()] == [True] * (outcome != "off")
    assert (meta("cupti"), query(RECORDS)) == (outcome, [(0,)])
    assert (summary()["allocations"], summary()["leaked_bytes"]) == (11, 7)


@pytest.mark.parametrize("mode, joined", [("memory", ALLOCATION[1:]), ("all", ALLOCATION)])
def test_a_version_that_cannot_trace_single_calls(mode, joined):
    name = b"cuptiActivityEnableDriverApi"
    Path(CUPTI.name).write_bytes(CUPTI.read_bytes().replace(name, name.upper()))
    older = {"LD_LIBRARY_PATH": f".:{SIM}", "GPUHEAP_CUPTI": mode}
    run(*steps("leak 512"), env=preloaded("cupti_version=19") | older)
    assert query("SELECT bytes FROM cupti_activity WHERE kind = 'memory'") == [(512,)]
    assert query(JOINED) == joined


def test_nvidias_own_cupti_has_what_we_need_and_fails_harmlessly_without_a_real_driver():
    found = sorted(Path(configured("CUDA_HOME")[0]).glob("**/libcupti.so.1?"))
    if not found:
        pytest.skip("needs NVIDIA's CUPTI")
    Path(CUPTI.name).symlink_to(found[0])
    run(*steps("leak 9"), env=preloaded() | {"LD_LIBRARY_PATH": f".:{SIM}"})
    assert (meta("cupti"), summary()["leaked_bytes"]) == ("failed", 9)
    assert int(meta("cupti_version")) >= 19


def test_a_cupti_that_the_program_has_loaded_is_the_one_used():
    own = shutil.copy(CUPTI, Path("libcupti.so.13.own").resolve())
    mapped = run(HOST, "cupti_first", own, env=preloaded()).stdout.splitlines()
    assert {path for path in mapped if "libcupti" in path} == {str(own)}
    assert query(JOINED) == ALLOCATION


def test_a_profiler_that_takes_the_records_without_subscribing_gets_them_too():
    run(HOST, "profiler_later", CUPTI, env=preloaded())
    assert (summary()["leaked_bytes"], meta("lost_events"), meta("cupti")) == (3, "0", "yielded")


def test_cupti_is_never_finalized():
    texts = run("readelf", "--string-dump=.rodata", LIBRARY).stdout
    assert "cuptiSubscribe" in texts and "cuptiFinalize" not in texts
