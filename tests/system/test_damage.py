"""A damaged trace gives no figure, and a sound one is never taken for damaged."""

import contextlib
import random
import sqlite3
from pathlib import Path

import pytest
from harness import gpuheap, query, run
from system.steps import RUN, TRACE, Running, steps, summary
from system.test_formats import FORMAT_1

SECTOR = 512


@pytest.fixture
def sound():
    run(*RUN, *steps("churn 2000 leak 4096"))
    gpuheap("check", "--max-leaked=4096", TRACE)
    return Path(TRACE).read_bytes()


def zero_a_sector(data, dice):
    start = dice.choice([n for n in range(0, len(data), SECTOR) if any(data[n : n + SECTOR])])
    data[start : start + SECTOR] = bytes(SECTOR)


def flip_a_bit(data, dice):
    data[dice.randrange(len(data))] ^= 1 << dice.randrange(8)


def swap_two_pages(data, dice):
    a, b = (slice(n, n + 4096) for n in dice.sample(range(0, len(data), 4096), 2))
    data[a], data[b] = data[b], data[a]


def assert_refused(data):
    Path(TRACE).write_bytes(data)
    result = gpuheap("check", "--max-leaked=4096", TRACE, status=1)
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert Path(TRACE).read_bytes() == data


@pytest.mark.parametrize("damage", [zero_a_sector, flip_a_bit, swap_two_pages])
@pytest.mark.parametrize("tries", [25, pytest.param(500, marks=pytest.mark.long)])
def test_seeded_damage_never_passes(sound, damage, tries):
    for seed in range(tries):
        data = bytearray(sound)
        damage(data, random.Random(seed))
        assert_refused(data)


def test_damage_to_what_says_that_there_are_checksums_never_passes(sound):
    reserved, changes, changes_again, trailer = 20, 27, 95, range(4080, 4096)
    for offset in reserved, changes, changes_again, *trailer:
        data = bytearray(sound)
        data[offset] ^= 0x10
        assert_refused(data)
    assert_refused(sound[: 4096 - SECTOR] + bytes(SECTOR) + sound[4096:])


def test_a_trace_of_format_1_with_a_zeroed_sector_among_its_events_is_refused():
    Path(TRACE).write_bytes(FORMAT_1)
    pages = query("SELECT pageno FROM dbstat WHERE name = 'event_rows' AND pagetype = 'leaf'")
    dice = random.Random(1)
    for (page,) in dice.sample(pages, 10):
        start = (page - 1) * 4096 + dice.randrange(1, 8) * SECTOR
        assert_refused(FORMAT_1[:start] + bytes(SECTOR) + FORMAT_1[start + SECTOR :])


@pytest.mark.parametrize(
    "change",
    [
        "CREATE TABLE mine AS SELECT * FROM allocations",
        "VACUUM",
        "PRAGMA page_size = 8192; VACUUM",
        "PRAGMA journal_mode = WAL",
        None,
    ],
)
def test_what_a_user_does_with_sqlite_is_no_damage(sound, change):
    before = summary()
    with contextlib.closing(sqlite3.connect(TRACE)) as db:
        if change:
            db.executescript(change)
        else:
            with contextlib.closing(sqlite3.connect("copy")) as copy:
                db.backup(copy)
            Path("copy").replace(TRACE)
    assert Path(TRACE).read_bytes() != sound
    assert summary() == before


def test_a_user_may_write_to_a_trace_that_grows():
    with Running(*RUN, *steps("leak 1 say ready listen churn 2000")) as job:
        job.hear("ready")
        summary()
        with contextlib.closing(sqlite3.connect(TRACE, timeout=60)) as db:
            db.executescript("CREATE TABLE mine AS SELECT * FROM allocations")
        job.go_on()
        job.finish()
    assert summary()["allocations"] == 2001
