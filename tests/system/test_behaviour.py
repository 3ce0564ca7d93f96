"""Plain CUDA programs behave the same with gpuheap as without it."""

import collections
import functools
import tempfile
from pathlib import Path

import pytest
from harness import LIBRARY, PROGRAMS, preloaded, query, run, simulated

FOLDER = PROGRAMS / "behaviour"
NAMES = [
    "streams",
    "contexts",
    "capture",
    "families",
    "fit",
    "processes",
    "lifetime",
    "waits",
    "kernels",
]
OTHER_BUILDS = [
    "streams.static",
    "lifetime.static",
    "streams_per_thread.shared",
    "capture_per_thread.shared",
]
MODES = {
    "default": {},
    "async": {"GPUHEAP_FREE": "async"},
    "auto": {"GPUHEAP_FREE": "auto"},
    "arena-auto": {"GPUHEAP_POOL": "arena", "GPUHEAP_FREE": "auto"},
    "poison": {"GPUHEAP_FILL": "poison"},
    "arena": {"GPUHEAP_POOL": "arena"},
    "arena-async": {"GPUHEAP_POOL": "arena", "GPUHEAP_FREE": "async"},
    "off": {"GPUHEAP_POOL": "off"},
    "limit": {"GPUHEAP_MEMORY_LIMIT": "1G"},  # as much as the device has
    "use": {"GPUHEAP_TRACK_USE": "1"},
}
# The arena's limits, as docs/pools.md gives them.
NOT_ON_THE_ARENA = {
    "ipc": "no IPC",
    "registered_block": "no RDMA",
    "pointer_queries": "queries describe the arena",
}
REFUSED_FREE, HELD_BACK_FREE = "freeing: 900\nend(): 901\n", "freeing: 0\nend(): 0\n"

Case = collections.namedtuple("Case", "program name marks")
Outcome = collections.namedtuple("Outcome", "status output errors allocations")


def list_cases():
    for program in [f"{name}.shared" for name in NAMES] + OTHER_BUILDS:
        if program.startswith("kernels") and not (FOLDER / program).exists():
            continue  # there is no nvcc
        for line in run(FOLDER / program, env=simulated()).stdout.splitlines():
            name, *marks = line.split()
            yield Case(program, name, tuple(marks))


CASES = list(list_cases())


def label(value):
    return f"{value.program}-{value.name}" if isinstance(value, Case) else str(value)


def marked(mark):
    cases = [c for c in CASES if mark in c.marks and c.program not in OTHER_BUILDS]
    return pytest.mark.parametrize("case", cases, ids=label)


def outcome(case, environment, settings="", **variables):
    """Runs a case, and counts the allocations that reached the driver in all its processes."""
    with tempfile.NamedTemporaryFile("r") as counts:
        settings = f"devices=2,memory=1G,counts={counts.name},{settings}"
        if "faults" in case.marks:
            settings += "fault=1"
        env = environment(settings) | variables
        result = run(FOLDER / case.program, case.name, env=env, status=None, timeout=120)
        calls = [line.split() for line in counts]
    allocations = sum(int(n) for name, n in calls if name in ("cuMemAlloc", "cuMemHostAlloc"))
    return Outcome(result.returncode, result.stdout, result.stderr, allocations)


@functools.cache
def without_gpuheap(case, settings=""):
    plain = outcome(case, simulated, settings)
    assert plain.status == 0, plain
    assert "done\n" in plain.output
    return plain


def assert_same(ours, plain):
    assert ours.output == plain.output
    assert (ours.status, ours.errors) == (plain.status, plain.errors)


def cache_hits():
    traces = list(Path().glob("trace*.sqlite"))
    assert traces
    return sum(query("SELECT total(cache_hit) FROM allocations", trace=t)[0][0] for t in traces)


def each_case_in_each_mode():
    for case in CASES:
        for mode in MODES:
            if mode.endswith("async") and "sync-only" in case.marks:
                continue
            if mode.endswith("auto") and "faults" in case.marks:
                continue  # the error comes later, as test_auto_free.py shows
            if mode.startswith("arena") and case.name in NOT_ON_THE_ARENA:
                continue
            # Poison would touch every page of a full device.
            fills_device = case.program == "fit.shared" or "full_device" in case.name
            fills_device |= "fills" in case.marks
            slow = mode in ("off", "arena-async", "arena-auto") or (
                mode == "poison" and fills_device
            )
            slow |= mode != "default" and case.program in OTHER_BUILDS
            yield pytest.param(case, mode, marks=[pytest.mark.long] if slow else [])


@pytest.mark.parametrize(("case", "mode"), list(each_case_in_each_mode()), ids=label)
def test_same_output_and_error_codes(case, mode):
    plain = without_gpuheap(case)
    if mode.startswith("arena"):  # a cudaFree during a capture is held back, and not refused
        plain = plain._replace(output=plain.output.replace(REFUSED_FREE, HELD_BACK_FREE))
    ours = outcome(case, preloaded, **MODES[mode])
    assert_same(ours, plain)
    assert (cache_hits() > 0) == (mode != "off")


@marked("races")
def test_the_cache_spares_the_driver(case):
    ours = outcome(case, preloaded, GPUHEAP_RECORD=0)
    assert_same(ours, without_gpuheap(case))
    assert 0 < ours.allocations < without_gpuheap(case).allocations


@marked("races")
def test_async_frees_are_safe_on_a_driver_without_context_events(case):
    if outcome(case, simulated, "driver=12040,").status:
        pytest.skip("cannot run on so old a driver, even without gpuheap")
    ours = outcome(case, preloaded, "driver=12040,", GPUHEAP_FREE="async", GPUHEAP_RECORD=0)
    assert_same(ours, without_gpuheap(case))


@marked("races")
def test_without_the_wait_data_is_corrupted(case):
    """The driver's own free still waits there, so only a cache is exposed."""
    without_gpuheap(case, "context_wait=off,")
    ours = outcome(case, preloaded, "context_wait=off,", GPUHEAP_RECORD=0)
    assert ours.status == 1
    assert ours.output.endswith("_its_data\n")


@pytest.mark.parametrize("name", ["allocation", "async_allocation", "async_free"])
def test_no_call_waits_for_a_host_function_when_the_device_has_a_clock(name):
    case = Case("waits.shared", name, ())
    assert outcome(case, preloaded, "cost=published,", GPUHEAP_RECORD=0).output == "done\n"


@marked("sync-only")
def test_async_frees_do_not_make_the_host_wait(case):
    assert outcome(case, preloaded, GPUHEAP_FREE="async", GPUHEAP_RECORD=0).status == 1


@pytest.mark.parametrize("gpuheap_first", [True, False])
def test_beside_a_second_interposer(gpuheap_first):
    case = Case("streams.shared", "non_blocking_stream", ())
    other = FOLDER / "interposer.so"
    plain = outcome(case, simulated, LD_PRELOAD=other)
    assert plain.output.count("interposed: cudaMalloc") == 6
    assert plain.output.endswith("interposed: done\n")

    both = f"{LIBRARY}:{other}" if gpuheap_first else f"{other}:{LIBRARY}"
    ours = outcome(case, preloaded, LD_PRELOAD=both)
    assert_same(ours, plain)
    assert ours.allocations == 1
