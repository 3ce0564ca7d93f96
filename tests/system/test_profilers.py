"""CUPTI in programs of the runtime API, and beside the program's own profiler."""

import shutil
import signal
from pathlib import Path

import pytest
from harness import PROGRAMS, SIM, preloaded, query, run, simulated
from system.steps import meta, summary

FOLDER = PROGRAMS / "record"
PROFILED = FOLDER / "profiled.shared"
UNCACHED = {"GPUHEAP_POOL": "off"}
EVERYTHING = "subscribed: 0, fills: 1, others: 0, foreign buffers: 0, wall clock: 1"
PROFILERS = pytest.mark.parametrize("profiler", ["profiler.so", "profiler_looks_up.so"])
NESTED = pytest.mark.parametrize("nested", ["off", "on"])


@NESTED
def test_each_memory_record_joins_its_own_event_under_the_runtime(nested):
    run(PROFILED, "threads", env=preloaded(f"cupti_nested={nested}") | UNCACHED)
    events = query(
        """SELECT correlation_id, kind = 'alloc', address, bytes FROM events
           WHERE kind IN ('alloc', 'free')"""
    )
    records = query(
        """SELECT correlation_id, name = 'allocate', address, bytes FROM cupti_activity
           WHERE kind = 'memory'"""
    )
    assert len(events) == 16000 and set(records) == set(events)
    calls = query("SELECT count(*) FROM cupti_activity WHERE kind = 'driver'")
    assert calls == [(16000 if nested == "on" else 0,)]


@NESTED
@pytest.mark.parametrize("pool", ["blocks", "off"])
def test_only_memory_that_passed_the_hooks_by_is_left_unjoined(pool, nested):
    run(PROFILED, "families", env=preloaded(f"cupti_nested={nested}") | {"GPUHEAP_POOL": pool})
    records = query("SELECT name, bytes, correlation_id FROM cupti_activity WHERE kind = 'memory'")
    assert len(records) >= 10
    assert [record[:2] for record in records if not record[2]] == [
        ("allocate", 777),
        ("release", 777),
    ]


@PROFILERS
@pytest.mark.parametrize("mode", ["memory", "all"])
def test_a_later_profiler_gets_what_it_would_alone_and_the_trace_says_from_when(profiler, mode):
    command = [PROFILED, "profiler_later", FOLDER / profiler]
    ours = run(*command, env=preloaded() | UNCACHED | {"GPUHEAP_CUPTI": mode})
    assert (ours.stdout, ours.stderr) == (run(*command, env=simulated()).stdout, "")
    assert ours.stdout.startswith(EVERYTHING)
    (_, first_freed), (second, _) = query("SELECT alloc_ns, free_ns FROM allocations")
    assert meta("cupti") == "yielded" and first_freed < int(meta("cupti_until_ns")) < second
    joined = "SELECT count(correlation_id) FROM cupti_activity WHERE kind = 'memory'"
    assert (query(joined), summary()["lost_events"]) == ([(2,)], 0)


@PROFILERS
def test_a_profiler_that_came_first_is_left_alone(profiler):
    ours = run(PROFILED, "profiler_first", FOLDER / profiler, env=preloaded())
    assert (ours.stdout.splitlines()[0], ours.stderr) == (EVERYTHING, "")
    assert (meta("cupti"), meta("cupti_until_ns"), summary()["allocations"]) == ("yielded", "0", 1)


def test_a_library_that_is_loaded_later_gets_its_own_cupti_and_not_ours():
    """As `import torch` after Numba: the wheel's run path leads to a CUPTI of the same soname."""
    Path("wheel").mkdir()
    own = shutil.copy(SIM / "libcupti.so.13", Path("wheel").resolve())
    library = shutil.copy(FOLDER / "profiler.so", Path("wheel").resolve())
    lines = run(PROFILED, "profiler_later", library, env=preloaded()).stdout.splitlines()
    assert lines == [EVERYTHING, own]
    assert int(meta("cupti_until_ns")) > 0


def test_our_exports_do_not_make_a_program_believe_that_it_has_cupti():
    run(PROFILED, "probe", env=preloaded())
    assert meta("cupti") == "on"


def test_cuptis_thread_takes_none_of_the_programs_signals():
    masks = run(PROFILED, "signals", env=preloaded("cupti_thread=on")).stdout.split()[1::2]
    assert [int(mask, 16) >> (signal.SIGTERM - 1) & 1 for mask in masks] == [0, 1]
