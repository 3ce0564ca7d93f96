"""gpuheap replay: its answers for logs and traces. test_replay_logs.py has the forms of a log."""

import json
from pathlib import Path

import pytest
from browser.traces import ALLOC, ASYNC, GIB, MIB, PINNED
from harness import gpuheap
from system.reports import SECOND, Trace, summary

HEADER = "Thread,Time,Action,Pointer,Size,Stream\n"
SHARED_KEYS = ["allocations", "peak_live_bytes", "leaked_bytes", "lost_events", "ended"]


def replay(*arguments):
    return json.loads(gpuheap("replay", "--json", *arguments).stdout)


def write_log(rows):
    """Each row is an action, a pointer and a size."""
    lines = [f"1,00:00:00.0,{action},{pointer:#x},{size},0\n" for action, pointer, size in rows]
    Path("log.csv").write_text(HEADER + "".join(lines))
    return "log.csv"


def pairs(count, size):
    return [(action, 0x1000, size) for _ in range(count) for action in ("allocate", "free")]


def test_a_loop_reaches_the_driver_once():
    log = write_log([*pairs(100, 4 * MIB - 5), ("allocate", 0x2000, 100)])
    result = replay(log)
    del result["pools"]
    assert result == {
        "pool": "blocks",
        "fits": True,
        "capacity_bytes": 80 * GIB,
        "allocations": 101,
        "operations": 201,
        "peak_live_bytes": 4 * MIB - 5,
        "peak_reserved_bytes": 6 * MIB,  # the small block takes a slab
        "leaked_bytes": 100,
        "driver_calls": 2,
        "driver_calls_saved": 199,
        "map_calls": 0,
        "unmap_calls": 0,
        "failed_allocations": 0,
        "first_failure": None,
        "recorded_failures": 0,
        "unmatched_frees": 0,
        "lost_events": 0,
        "ended": "unknown",
        "simulated": False,
    }
    off = replay(log, "--pool", "off")
    assert (off["pool"], off["driver_calls"], off["peak_reserved_bytes"]) == ("off", 201, 4 * MIB)


def test_the_text_compares_the_pools():
    log = write_log(pairs(1000, 4 * MIB))
    rows = [line.split() for line in gpuheap("replay", log).stdout.splitlines()]
    assert ["blocks", "yes", "4.00", "MiB", "1.00", "1", "1,999", "0"] in rows
    assert ["off", "yes", "4.00", "MiB", "1.00", "2,000", "0"] in rows
    assert "blocks" not in gpuheap("replay", log, "--pool", "off").stdout


def test_a_workload_that_does_not_fit_is_an_answer():
    log = write_log([("allocate", 0x1000, GIB), ("allocate", 0x2000, GIB), ("free", 0x2000, GIB)])
    for pool in replay(log, "--capacity", "1.5G")["pools"]:
        assert (pool["fits"], pool["failed_allocations"]) == (False, 1)
        assert pool["driver_calls_saved"] is None
        failure = pool["first_failure"]
        assert (failure["line"], failure["request_bytes"]) == (3, GIB)
    result = replay(log, "--capacity", "1.5G")
    assert (result["peak_live_bytes"], result["leaked_bytes"]) == (2 * GIB, GIB)
    text = gpuheap("replay", log, "--capacity", "1.5G").stdout
    assert "With blocks, 1 allocation would fail, the first at line 3: 1.00 GiB more" in text
    assert all(pool["fits"] for pool in replay(log, "--capacity", "2G")["pools"])


def test_the_cache_gives_way_on_a_full_device():
    log = write_log(pairs(1, 600 * MIB) + pairs(1, 900 * MIB))
    assert all(pool["fits"] for pool in replay(log, "--capacity", "900M")["pools"])


def test_the_pools_settings_do_not_come_from_the_environment():
    log = write_log(pairs(10, MIB))
    result = gpuheap("replay", "--json", log, env={"GPUHEAP_POOL": "off", "GPUHEAP_OUTPUT": "t"})
    assert json.loads(result.stdout) == replay(log)
    assert [path.name for path in Path().iterdir()] == [log]


def test_a_trace_agrees_with_its_summary():
    trace = Trace(ended="exit 3")
    site = trace.site("work", 10)
    trace.alloc(GIB, site, memory=PINNED)
    trace.alloc(16 * MIB, site)
    for _ in range(20):
        trace.temporary(8 * MIB, site)
    path = trace.write()
    result, recorded = replay(path), summary(path)
    for key in [*SHARED_KEYS, "peak_reserved_bytes", "driver_calls"]:
        assert result[key] == recorded[key], key
    assert (result["capacity_bytes"], result["driver_calls_saved"]) == (8 * GIB, 39)
    assert not replay(path, "--capacity", "23M")["fits"]


def test_each_device_has_its_own_memory():
    trace = Trace(devices=2)
    for device, size in enumerate([4 * GIB, 6 * GIB]):
        trace.alloc(size, trace.site("work", 10), device=device)
    result = replay(trace.write())
    assert (result["fits"], result["peak_reserved_bytes"]) == (True, 6 * GIB)
    assert replay("trace.sqlite", "--capacity", "5G")["first_failure"]["device"] == 1


def test_a_locked_block_is_not_reused():
    trace = Trace()
    site = trace.site("work", 10)
    block = trace.alloc(64 * MIB, site)
    trace.lock(block, site)
    trace.free(block)
    trace.alloc(64 * MIB, site)
    trace.unlock(block, site)
    trace.alloc(64 * MIB, site)
    result = replay(trace.write())
    assert (result["peak_reserved_bytes"], result["driver_calls"]) == (128 * MIB, 2)
    assert not replay("trace.sqlite", "--capacity", "100M")["fits"]


def test_other_kinds_of_memory_take_room_and_are_never_cached():
    trace = Trace()
    site = trace.site("work", 10)
    trace.temporary(600 * MIB, site)
    for _ in range(5):
        trace.free(trace.alloc(700 * MIB, site, memory=ASYNC))
    result = replay(trace.write(), "--capacity", "1G")
    assert (result["fits"], result["driver_calls"]) == (True, 12)


def test_stream_ordered_blocks_take_the_room_that_they_took():
    trace = Trace()
    for _ in range(100):
        trace.event(ALLOC, MIB + 1, detail=MIB + 512, memory=ASYNC)
    result = replay(trace.write(), "--capacity", "128M")
    assert (result["fits"], result["peak_reserved_bytes"]) == (True, 100 * (MIB + 512))


def test_only_the_programs_own_collections_are_replayed():
    calls = []
    for reason in (1, 3):
        trace = Trace()
        for _ in range(3):
            trace.temporary(8 * MIB, trace.site("work", 10))
            trace.gc(0, reason)
        calls.append(replay(trace.write(f"{reason}.sqlite"))["driver_calls"])
    assert calls == [6, 1]


def test_a_time_range_starts_with_the_blocks_from_before_it():
    trace = Trace()
    site = trace.site("work", 10)
    trace.alloc(128 * MIB, site)
    trace.temporary(GIB, site)
    trace.at(2 * SECOND).temporary(16 * MIB, site)
    trace.at(4 * SECOND).temporary(2 * GIB, site)
    arguments = [trace.write(), "--since", "1s", "--until", "3s"]
    result, recorded = replay(*arguments), summary(*arguments)
    assert [result[key] for key in SHARED_KEYS] == [recorded[key] for key in SHARED_KEYS]
    assert (result["allocations"], result["driver_calls"]) == (1, 1)
    assert result["peak_reserved_bytes"] == 144 * MIB


def test_what_a_trace_lacks_is_said():
    trace = Trace()
    trace.alloc(MIB, trace.site("work", 10))
    trace.run_out(9 * GIB, trace.site("work", 11))
    result = replay(trace.write(lost=7))
    assert (result["fits"], result["recorded_failures"], result["lost_events"]) == (True, 1, 7)
    text = gpuheap("replay", "trace.sqlite").stdout
    assert "1 failed allocation of 9.00 GiB" in text
    assert "7 lost events" in text


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "replay needs"),
        (["log.csv", "log.csv"], 2, "was given 2"),
        (["log.csv", "--pool", "best"], 2, "--pool: 'best' is not one of blocks|"),
        (["log.csv", "--capacity", "lots"], 2, "--capacity: 'lots' is not a size"),
        (["log.csv", "--capacity", "0"], 2, "--capacity: a device cannot be empty"),
        (["log.csv", "--since", "1s"], 2, "--since and --until need a trace"),
        (["missing.csv"], 1, "cannot open missing.csv: No such file"),
        (["."], 1, "cannot read .: Is a directory"),
        (["cut.sqlite"], 1, "cut.sqlite"),
    ],
)
def test_bad_usage_gets_one_line(arguments, status, cause):
    write_log([])
    Path("cut.sqlite").write_bytes(b"SQLite format 3\0" + bytes(50))
    result = gpuheap("replay", *arguments, status=status)
    assert cause in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
