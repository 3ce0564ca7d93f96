"""Figures that races, folding or a model's limits put in doubt are right, or say that they are."""

import contextlib
import json
import sqlite3

import pytest
from browser.traces import DRIVER_ALLOC, DRIVER_FREE, GIB, MIB, MS, OOM, PINNED
from harness import gpuheap
from system.accounting import only, traced
from system.reports import SECOND, Trace, summary

TRACE = "trace.sqlite"


def edit(sql, *parameters):
    with contextlib.closing(sqlite3.connect(TRACE)) as db, db:
        assert db.execute(sql, parameters).rowcount


def words(*command, status=0):
    return " ".join(gpuheap(*command, status=status).stdout.split())


def test_a_record_that_lost_its_link_did_not_pass_the_hooks_by():
    traced("spill", "plain", "--pool=off")
    edit("DELETE FROM activity_links")
    # Other threads' events come between a record and its own.
    edit("UPDATE activity_rows SET start_ns = 1")
    edit("DELETE FROM activity_rows WHERE name_id IN (SELECT id FROM names WHERE name = 'release')")
    (account,) = summary(TRACE)["accounts"]
    assert (account["bypassed_bytes"], account["total_bytes"]) == (0, 96 * MIB)


@pytest.mark.parametrize(
    ("call", "thread", "delay", "unexplained"),
    [
        (DRIVER_FREE, 2, MS, 0),
        (DRIVER_ALLOC, 2, MS, 0),
        (DRIVER_FREE, 2, 5 * SECOND, 700 * MIB),
        (DRIVER_ALLOC, 2, 5 * SECOND, 700 * MIB),
        (DRIVER_ALLOC, 1, MS, 700 * MIB),
    ],
)
def test_a_block_that_another_thread_is_getting_or_releasing_is_not_unexplained(
    call, thread, delay, unexplained
):
    trace = Trace()
    site = trace.site("work", 5)
    trace.alloc(2 * MIB, site)
    trace.thread = thread
    if call == DRIVER_FREE:
        trace.event(DRIVER_FREE, 700 * MIB, site, trace.event(DRIVER_ALLOC, 700 * MIB, site))
        reading_ns = trace.now + delay
    else:
        reading_ns = trace.now + 1
        trace.at(reading_ns + delay).event(DRIVER_ALLOC, 700 * MIB, site)
    trace.thread = 1
    trace.at(20 * SECOND).alloc(512, site)
    trace.write()
    edit("INSERT INTO nvml_readings VALUES (1, ?, 0, 1, 100, ?)", reading_ns, 702 * MIB)
    assert summary(TRACE)["unexplained_bytes"] == unexplained


@pytest.mark.parametrize(
    ("returned", "free", "thread", "cause"),
    [
        (False, 324 * MIB, 2, "live_data"),
        (True, 324 * MIB, 2, "live_data"),
        (True, GIB, 2, "live_data"),
        (False, 324 * MIB, 1, "fragmentation"),
        (True, 324 * MIB, 1, "unknown"),
    ],
)
def test_a_block_that_was_freed_just_after_a_refusal_is_its_cause(returned, free, thread, cause):
    trace = Trace(capacity=GIB)
    site = trace.site("work", 5)
    trace.temporary(512, site)
    trace.thread = thread
    block = trace.alloc(700 * MIB, site)
    trace.free(block)
    if returned:
        trace.event(DRIVER_FREE, block.size, site, block.reservation)
    trace.thread = 1
    trace.event(OOM, 700 * MIB, site, GIB, free)
    (finding,) = summary(trace.write())["findings"]
    assert finding["autopsy"]["cause"] == cause


def test_replay_doubts_a_device_with_no_room_beside_an_idle_reserve():
    # It asks for 512 MiB beside the reserve, and exits with 1 whether or not it gets them.
    traced("holdings", "reserve_then_full", device="memory=2G", status=1)
    assert "off yes" in words("replay", TRACE)
    tight = words("replay", TRACE, "--capacity=1G")
    assert "off maybe" in tight and "held 768 MiB idle" in tight


def test_replay_does_not_take_a_spill_for_a_failure_that_the_program_saw():
    traced("spill", "plain", "--spill=1G", device="memory=64M")
    assert json.loads(gpuheap("replay", "--json", TRACE).stdout)["recorded_failures"] == 0


def test_a_spill_asks_for_what_was_lacking_and_not_for_the_whole_block():
    traced("spill", "plain", "--spill=1G", device="memory=94M")
    result = summary(TRACE)
    assert result["spilled_bytes"] > 2 * MIB
    assert "hold 2.00 MiB less" in only(result["findings"], kind="spill")["advice"]


def test_check_says_what_pinned_memory_a_failed_run_held():
    trace = Trace(ended="exit 1")
    trace.alloc(16 * MIB, trace.site("load", 5), memory=PINNED)
    assert "peak 16.0 MiB, 16.0 MiB live at the end" in words("check", trace.write())


def test_figures_that_folding_cut_short_say_so():
    trace = Trace()
    site = trace.site("work", 5)
    for _ in range(40000):
        number = trace.push("step")
        trace.temporary(MIB, site)
        trace.pop(number)
    text = words("summary", trace.write(max_bytes=MIB))
    assert "calls and at least" in text and "each figure may be too low" in text
    assert "Left out: the blocks that were folded away" in words("replay", TRACE)
