"""--memory-limit. The programs check what they really hold against the simulator's NVML."""

import sys

import pytest
from browser.traces import OOM
from harness import LIBRARY, gpuheap, query, run, simulated
from system.accounting import MIB, line, only, traced
from system.reports import Trace, summary

LIMIT = 3


def limited(case, *options, **keywords):
    return traced("limit", case, "--memory-limit=256M", *options, **keywords)


@pytest.mark.parametrize("options", ["--pool=blocks", "--pool=arena", "--pool=off", "--no-record"])
@pytest.mark.parametrize(
    "case", ["shown", "each_family", "racing", "racing_with_pools", "destroyed"]
)
def test_the_limit_holds(case, options):
    assert limited(case, options).stdout.endswith("done\n")


@pytest.mark.parametrize("case", ["plain_blocks_freed_on_streams", "second_handle"])
def test_memory_counts_until_it_is_really_gone(case):
    assert limited(case, "--pool=off").stdout.endswith("done\n")


def test_what_the_device_refuses_does_not_count():
    limited("refused_by_the_device", device="memory=300M,context=100M")
    assert ("limit",) not in query("SELECT reason FROM events WHERE kind = 'oom'")


def test_each_device_has_its_own():
    limited("per_device", device="devices=2,memory=1G")


def test_every_family_fails_with_the_limit_as_its_reason():
    limited("each_family")
    failures = query("SELECT DISTINCT memory, reason FROM events WHERE kind = 'oom'")
    families = {"device", "pitched", "async", "virtual", "array", "managed", "graph"}
    assert set(failures) == {(family, "limit") for family in families}
    found = [f for f in summary("trace.sqlite")["findings"] if f["autopsy"]]
    assert {each["autopsy"]["cause"] for each in found} == {"limit"}


def test_the_autopsy_names_the_limit():
    limited("too_much", status=1)
    found = only(summary("trace.sqlite")["findings"], kind="out_of_memory")
    assert found["site"]["line"] == line("limit.c", "/* over the limit */")
    assert (found["autopsy"]["cause"], found["autopsy"]["capacity_bytes"]) == ("limit", 256 * MIB)
    assert "by at least 44.0 MiB" in found["advice"]


def test_a_smaller_device_is_not_the_limits_fault():
    limited("too_much", device="memory=220M", status=1)
    found = only(summary("trace.sqlite")["findings"], kind="out_of_memory")
    assert (found["autopsy"]["cause"], found["autopsy"]["capacity_bytes"]) == (
        "live_data",
        220 * MIB,
    )


@pytest.mark.parametrize(("size", "words"), [("24", "unit missing"), ("half", "is not a size")])
def test_a_bad_limit_is_refused(size, words):
    assert words in gpuheap("run", "--memory-limit", size, "true", status=2).stderr


def test_a_linked_program_can_set_it_only_before_it_starts():
    script = f"""
import ctypes
api, block = ctypes.CDLL({str(LIBRARY)!r}), ctypes.c_void_p()
def fits(size):
    return not api.gpuheap_alloc_device(ctypes.byref(block), ctypes.c_size_t(size << 20))
assert not api.gpuheap_set_option(b"GPUHEAP_MEMORY_LIMIT", b"64M")
assert fits(40) and not fits(40)
assert api.gpuheap_set_option(b"GPUHEAP_MEMORY_LIMIT", b"1G") and not fits(40)
"""
    run(sys.executable, "-c", script, env=simulated())


def test_what_the_limit_counts_is_not_put_down_to_contexts():
    trace = Trace(ended="exit 1")
    trace.alloc(100 * MIB, trace.site("main", 1))
    trace.event(OOM, 200 * MIB, trace.site("main", 2), 256 * MIB, 92 * MIB, reason=LIMIT)
    text = gpuheap("summary", trace.write()).stdout
    assert "64.0 MiB of managed memory" in text and "by contexts" not in text
