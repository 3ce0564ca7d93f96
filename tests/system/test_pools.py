"""Both pools in whole programs: what a trace, a sanitizer and a program that shares memory see."""

import collections
import json
from pathlib import Path

import pytest
from harness import PROGRAMS, gpuheap, preloaded, query, run
from system.test_device_api import part

POOLS = pytest.mark.parametrize("pool", ["blocks", "arena"])
TOOL = PROGRAMS / "nvtx_tool.so"


def behave(program, case, pool, status=0, **variables):
    env = preloaded("devices=2,memory=1G,counts=counts") | {"GPUHEAP_POOL": pool} | variables
    return run(PROGRAMS / "behaviour" / f"{program}.shared", case, env=env, status=status)


def driver_counts():
    lines = Path("counts").read_text().splitlines()
    return collections.Counter({name: int(count) for name, count in map(str.split, lines)})


def test_a_trace_of_the_arena_counts_its_chunks_once():
    behave("fit", "mem_get_info", "blocks")
    plain = json.loads(gpuheap("summary", "--json", "trace.sqlite").stdout)
    Path("trace.sqlite").unlink()
    Path("counts").unlink()

    behave("fit", "mem_get_info", "arena")
    ours = json.loads(gpuheap("summary", "--json", "trace.sqlite").stdout)
    calls = driver_counts()
    assert calls["cuMemAlloc"] == 0
    assert ours["driver_calls"] == calls["cuMemCreate"] + calls["cuMemRelease"]
    assert (ours["allocations"], ours["leaked_bytes"]) == (plain["allocations"], 0)
    assert ours["peak_live_bytes"] <= ours["peak_reserved_bytes"] < 1.05 * ours["peak_live_bytes"]
    assert query("SELECT value FROM meta WHERE key = 'pool'") == [("arena",)]
    gpuheap("report", "trace.sqlite")


def test_the_device_api_runs_on_the_arena():
    part("events", settings="counts=counts", GPUHEAP_POOL="arena")
    calls = driver_counts()
    assert (calls["cuMemAlloc"], calls["cuMemCreate"]) == (0, 1)
    assert query("SELECT count(*) > 1, total(cache_hit) = count(*) - 1 FROM allocations") == [
        (1, 1)
    ]


def test_the_cpu_back_end_says_that_it_has_no_arena():
    assert "using --pool blocks" in part("events", "cpu", GPUHEAP_POOL="arena").stderr


def test_a_reset_returns_the_arena_to_the_driver():
    behave("contexts", "device_reset", "arena")
    calls = driver_counts()
    assert calls["cuMemCreate"] == calls["cuMemRelease"] > 0
    assert calls["cuMemAddressReserve"] == calls["cuMemAddressFree"] > 0


def test_exporting_an_arena_block_fails_and_names_the_pool():
    result = behave("processes", "ipc", "arena", status=1)
    assert "error 801" in result.stdout
    assert "--pool arena cannot be shared through IPC" in result.stderr


@POOLS
@pytest.mark.parametrize(
    ("program", "case"),
    [("families", "odd_sizes"), ("contexts", "device_reset"), ("capture", "global")],
)
def test_a_sanitizer_sees_the_requested_bounds(pool, program, case):
    if b"InitializeInjectionNvtxExtension" not in TOOL.read_bytes():
        pytest.skip("cannot annotate memory with this toolkit's NVTX")
    output = behave(program, case, pool, NVTX_INJECTION64_PATH=TOOL).stdout
    heaps, blocks, seen = {}, {}, set()
    for words in [line.split() for line in output.splitlines() if line.startswith("nvtx ")]:
        address, *rest = [int(word, 0) for word in words[2:]]
        if words[1] == "add_heap":
            assert address not in heaps
            heaps[address] = rest[0]
        elif words[1] == "add_block":
            size, heap = rest
            assert address not in blocks
            assert heap <= address <= heap + heaps[heap] - size
            blocks[address] = heap
            seen.add((address, size))
        elif words[1] == "drop_block":
            del blocks[address]
        else:
            assert address not in blocks.values()
            del heaps[address]

    device = "FROM allocations WHERE memory = 'device'"
    hits = set(query(f"SELECT address, bytes {device} AND cache_hit"))
    assert hits
    assert hits <= seen <= set(query(f"SELECT address, bytes {device}"))
    assert set(blocks) <= {row[0] for row in query(f"SELECT address {device} AND free_ns IS NULL")}
