"""--track-use sees every way to use a block, and gives no advice on one that has escaped."""

import pytest
from harness import PROGRAMS, gpuheap, query
from system.steps import summary

WAYS = PROGRAMS / "use" / "ways.driver"
MIB = 1 << 20


def tracked(case, *options, device="devices=1"):
    arguments = [f"--simulate={device}", "--track-use", "-o", "trace.sqlite", *options]
    return gpuheap("run", *arguments, WAYS, case)


@pytest.mark.parametrize("pool", ["blocks", "arena"])
@pytest.mark.parametrize("case", ["copies", "launches", "families", "graphs", "tables", "objects"])
def test_the_trace_says_how_each_block_was_used(case, pool):
    if (case, pool) == ("objects", "arena"):
        pool = "off"  # an arena rules out IPC
    expected = {}
    for line in tracked(case, "--pool", pool).stdout.splitlines():
        size, word, number = line.split()
        expected[int(size)] = (word, int(number) if word == "last_use" else None)
    last_words = query(
        """SELECT a.bytes, e.reason, s.line, max(e.id) FROM events AS e
           JOIN allocations AS a ON a.id = e.allocation_id LEFT JOIN sites AS s
           ON s.stack_id = e.stack_id WHERE e.kind = 'use' AND a.bytes > ? GROUP BY a.id""",
        MIB,
    )
    assert len(expected) >= 5
    assert {size: (word, line) for size, word, line, _ in last_words} == expected


def test_registered_memory_is_searched_only_where_it_can_be_read():
    tracked("unreadable")
    reasons = query(
        """SELECT e.reason FROM events AS e JOIN allocations AS a ON a.id = e.allocation_id
           WHERE e.kind = 'use' AND a.bytes > ?""",
        MIB,
    )
    assert {("in_memory",), ("last_use",)} <= set(reasons)


def test_escaped_blocks_get_no_finding_and_are_counted():
    tracked("escaped_at_peak")
    found = summary()
    assert found["findings"] == []
    assert found["achievable_peak_bytes"] == found["peak_live_bytes"] == 129 * MIB
    assert found["plans"][0]["unjudged_bytes"] == 128 * MIB
    text = " ".join(gpuheap("summary", "trace.sqlite").stdout.split())
    assert "128 MiB could not be judged: 96.0 MiB whose address was stored" in text


def test_a_launch_that_the_hooks_miss_withholds_every_finding():
    assert "did not pass through gpuheap" in tracked("missed").stderr
    found = summary()
    assert (found["findings"], found["achievable_peak_bytes"]) == ([], None)


def test_an_old_driver_makes_the_option_unavailable():
    result = tracked("escaped_at_peak", device="driver=12020")
    assert "--track-use is unavailable" in result.stderr
    assert summary()["achievable_peak_bytes"] is None
    assert query("SELECT count(*) FROM events WHERE kind = 'use'") == [(0,)]
