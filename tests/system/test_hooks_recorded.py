"""Memory that is never cached still reaches the trace, with its true size and lifetime."""

from itertools import accumulate

import pytest
from harness import PROGRAMS, preloaded, query, run, simulated

MIB = 1 << 20
LIVES = "SELECT memory, bytes, free_ns IS NOT NULL FROM allocations ORDER BY id"


def record(case, **variables):
    env = preloaded("devices=2,memory=1G") | variables
    return run(PROGRAMS / "hooks/recorded.shared", case, env=env)


def test_each_kind_has_its_size_and_device():
    pitch = int(record("each_kind").stdout.split()[0])
    assert query(
        "SELECT memory, device, bytes, free_ns IS NOT NULL, cache_hit FROM allocations ORDER BY id"
    ) == [
        ("managed", 1, 1001, 1, 0),
        ("pitched", 1, 3 * pitch, 1, 0),
        ("async", 1, MIB + 1, 1, 0),
        ("array", 1, 8000, 1, 0),
        ("array", 1, 1400, 0, 0),
        ("virtual", 0, 2 * MIB, 0, 0),
    ]
    assert query("SELECT block_bytes FROM allocations WHERE memory = 'async'") == [(MIB + 512,)]


def test_virtual_memory_lives_until_it_is_unmapped():
    record("mapping_outlives_handle")
    assert query("SELECT bytes FROM allocations WHERE free_ns ORDER BY free_ns") == [
        (1,),
        (2 * MIB,),
    ]


def test_a_reset_ends_only_what_belongs_to_the_context():
    record("reset")
    assert len(query(LIVES)) == 5
    ended = query("SELECT bytes, reason FROM events WHERE kind = 'free' ORDER BY bytes")
    assert ended == [(1000, "context"), (1001, "context"), (1002, "context")]


def test_running_out_of_memory_is_an_event():
    record("too_much")
    assert query("SELECT bytes FROM events WHERE kind = 'oom'") == [(2048 * MIB,)]
    assert query(LIVES) == []


def test_a_captured_allocation_is_no_leak():
    record("captured")
    assert query(LIVES) == [("device", 1000, 0)]


def test_bad_frees_are_recorded_and_damage_nothing():
    record("bad_frees")
    assert query("SELECT count(*) FROM events WHERE kind = 'bad_free'") == [(5,)]
    assert query("SELECT count(*) FROM allocations WHERE free_ns IS NULL") == [(0,)]


@pytest.mark.parametrize("pool", ["blocks", "off"])
def test_a_second_release_is_a_bad_free_in_every_family(pool):
    record("second_releases", GPUHEAP_POOL=pool)
    families = ["managed", "pitched", "async", "pinned", "array", "virtual"]
    assert query("SELECT memory, reason FROM events WHERE kind = 'bad_free' ORDER BY id") == [
        ("managed", "interior"),
        *((family, "double") for family in families),
    ]
    assert query("SELECT count(*) FROM allocations WHERE free_ns IS NULL") == [(0,)]


@pytest.mark.parametrize("pool", ["blocks", "arena", "off"])
def test_blocks_that_cannot_be_live_together_never_seem_so(pool):
    record("racing_frees", GPUHEAP_POOL=pool)
    for opens, closes in (("alloc", "free"), ("driver_alloc", "driver_free")):
        changes = query(
            "SELECT kind, bytes FROM events WHERE kind IN (?, ?) ORDER BY id", opens, closes
        )
        levels = accumulate(size if kind == opens else -size for kind, size in changes)
        assert 700 * MIB <= max(levels) <= 1024 * MIB


@pytest.mark.parametrize("pool", ["blocks", "arena"])
def test_pitched_memory_is_cached_with_the_drivers_pitch(pool):
    alone = run(PROGRAMS / "hooks/recorded.shared", "pitches", env=simulated("memory=1G")).stdout
    assert record("pitches", GPUHEAP_POOL=pool).stdout == alone
    rows = query("SELECT memory, cache_hit, free_ns IS NOT NULL FROM allocations ORDER BY id")
    assert rows[80:] == [("pitched", 1, 1)] * 80


def test_hits_that_could_pin_every_slab_leave_the_program_its_fit():
    run(PROGRAMS / "hooks/recorded.shared", "scattered_slabs", env=simulated("memory=1G"))
    record("scattered_slabs")
    assert query("SELECT count(*) FROM allocations WHERE cache_hit") == [(200,)]
