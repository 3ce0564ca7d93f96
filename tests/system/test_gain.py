"""The line with which `gpuheap run` says what the cache gained."""

import functools
import re
import statistics

import pytest
from harness import PROGRAMS, query, run
from system.steps import RUN, steps

UNITS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
AUTO_FREE = PROGRAMS / "auto_free.shared"


def gain(*command):
    lines = run(*RUN, *command).stderr.splitlines()
    assert lines[-1].startswith("gpuheap: trace: ")
    return lines[-2].removeprefix("gpuheap: ")


@functools.cache
def price(size, calls):
    """The median of the calls in its doubling of size, or else in the nearest below, or above."""
    doublings = [b.bit_length() for b, _ in calls]
    doubling = max((d for d in doublings if d <= size.bit_length()), default=min(doublings))
    return statistics.median_low(ns for b, ns in calls if b.bit_length() == doubling)


@pytest.mark.parametrize("limit", ["2G", "1M"])
def test_each_hit_is_priced_by_the_measured_calls(limit):
    line = gain("--max-trace-size", limit, *steps("churn 60000"))
    pattern = r"the cache served ([\d,]+) of 60,000 allocations and saved [a-z ]+ ([\d.]+) (\w+) of"
    hits, figure, unit = re.match(pattern, line).groups()
    calls = query("SELECT bytes, detail FROM event_rows WHERE kind = 8")
    assert int(hits.replace(",", "")) == 60000 - len(calls)
    each = float(figure) * UNITS[unit] / (60000 - len(calls))
    assert min(ns for _, ns in calls) * 0.99 <= each <= max(ns for _, ns in calls) * 1.01
    if limit == "2G":
        sizes = query("SELECT bytes FROM allocations WHERE cache_hit")
        prices = [price(size, tuple(calls)) for (size,) in sizes]
        assert each == pytest.approx(statistics.fmean(prices), rel=0.01)
    assert "not counting the spared frees" in line


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (steps("leak 100 leak 200"), "the cache cannot help this program: it frees nothing"),
        (steps("churn 1"), "the cache cannot help this program: no allocation could reuse"),
        (["--pool", "off", *steps("churn 9")], "the cache was off, and saved nothing"),
        (["--pool", "arena", *steps("churn 9")], "the cache served 8 of 9 allocations, but no"),
    ],
)
def test_it_says_why_there_is_no_figure(command, expected):
    assert gain(*command).startswith(expected)


def test_a_program_that_failed_is_not_said_to_free_nothing():
    assert "the cache" not in run(*RUN, *steps("leak 100 exit 1"), status=1).stderr


def test_it_counts_the_waits_that_free_auto_would_spare_as_that_does():
    waited = gain(AUTO_FREE, "half_visible")
    assert re.search(r"; 20 frees waited .+, and --free auto would have spared 10 of them", waited)
    spared = gain("--free", "auto", AUTO_FREE, "half_visible")
    assert spared.endswith("; --free auto spared 10 of 20 frees their wait")


def test_it_says_why_free_auto_gave_up():
    line = gain("--free", "auto", AUTO_FREE, "ipc")
    assert line.endswith("spared 0 of 12 frees their wait, as the program calls cuIpcGetMemHandle")


def test_one_cold_call_prices_nothing():
    line = gain(*steps("churn 2 churn 1"))
    assert "too few driver calls were measured to price them" in line and "saved" not in line
