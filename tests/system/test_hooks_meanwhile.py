"""The trace stays right, and the program alive, whatever happens while a call is half done."""

import pytest
from harness import LIBRARY, PROGRAMS, preloaded, query, run
from system.reports import summary

FOLDER = PROGRAMS / "hooks"
MIB = 1 << 20


def record(*case, **variables):
    behind = {"LD_PRELOAD": f"{LIBRARY}:{FOLDER / 'awkward_driver.so'}"}
    return run(FOLDER / "meanwhile.driver", *case, env=preloaded("memory=1G") | behind | variables)


@pytest.mark.parametrize("ending", ["destroy", "reset", "release"])
@pytest.mark.parametrize("racer", ["plain", "ordered"])
def test_a_contexts_blocks_are_freed_before_another_context_gets_their_memory(ending, racer):
    record(ending, racer)
    result = summary("trace.sqlite")
    assert (result["allocations"], result["peak_live_bytes"]) == (3, 600 * MIB)
    assert result["peak_reserved_bytes"] < 700 * MIB


def test_a_stream_destroyed_in_a_capture_leaves_no_nodes_to_a_later_graph():
    record("streams")
    assert query("SELECT bytes, count(*) FROM allocations GROUP BY bytes") == [(2 * MIB, 32)]


@pytest.mark.parametrize("table", ["arguments", "graphs"])
def test_the_child_of_a_fork_finds_no_lock_taken(table):
    assert int(record("fork", table, GPUHEAP_TRACK_USE="1").stdout) > 0


def test_a_copy_from_memory_that_the_host_cannot_read_is_only_a_use():
    record("copy", GPUHEAP_TRACK_USE="1")
    assert ("last_use",) in query("SELECT reason FROM events WHERE kind = 'use'")
