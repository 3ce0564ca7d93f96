"""--spill: programs that need half as much again as the device has, and check their data."""

import pytest
from harness import gpuheap, query
from system.accounting import MIB, line, only, traced
from system.reports import summary

SMALL = {"device": "memory=64M"}


def test_it_is_off_by_default():
    assert "error 2" in traced("spill", "plain", status=1, **SMALL).stdout
    assert summary("trace.sqlite")["spilled_bytes"] is None


@pytest.mark.parametrize(
    ("options", "device"),
    [([], "memory=64M"), (["--pool=arena"], "memory=64M"), (["--memory-limit=64M"], "memory=1G")],
)
def test_the_job_goes_on_and_is_told_what_it_needs(options, device):
    result = traced("spill", "plain", "--spill=1G", *options, device=device)
    assert result.stderr.count("now spill") == 1
    result = summary("trace.sqlite")
    (found,) = result["findings"]
    assert (found["kind"], found["bytes"], result["spilled_bytes"]) == ("spill", 32 * MIB, 32 * MIB)
    assert line("families.h", "/* plain */") in [frame["line"] for frame in found["stack"]]
    assert "at least 96.0 MiB; this one offered 64.0 MiB" in found["text"]
    assert (result["peak_live_bytes"], result["peak_reserved_bytes"]) == (96 * MIB, 64 * MIB)
    gpuheap("check", "trace.sqlite", "--max-peak=64M", status=3)


@pytest.mark.parametrize("options", ["--pool=blocks", "--no-record"])
def test_other_families_spill_and_give_it_back(options):
    assert traced("spill", "others", "--spill=32M", options, **SMALL).stderr.count("now spill") == 1


def test_a_spilled_block_is_never_cached():
    traced("spill", "returns_to_the_device", "--spill=1G", **SMALL)
    assert query("SELECT memory FROM allocations") == [("device",), ("spilled",), ("device",)]


def test_past_its_size_the_failure_is_the_ordinary_one():
    assert "--spill allows 32 MiB" in traced("spill", "past_the_cap", "--spill=32M", **SMALL).stderr
    found = only(summary("trace.sqlite")["findings"], kind="out_of_memory")
    assert (found["count"], found["autopsy"]["cause"]) == (2, "live_data")


def test_no_family_spills_past_its_size():
    traced("spill", "each_family_past_the_cap", "--spill=32M", **SMALL)
    assert summary("trace.sqlite")["spilled_bytes"] == 0


def test_a_spill_that_the_driver_refuses_does_not_count():
    device = "memory=64M,fail=cuMemAllocManaged:1"
    result = traced("spill", "refused_once", "--spill=32M", "--fill=poison", device=device)
    assert "gives device 0 no host memory" in result.stderr
    assert summary("trace.sqlite")["spilled_bytes"] == 32 * MIB


def test_it_stops_short_of_the_hosts_end():
    assert "the host" in traced("spill", "past_the_host", "--spill=1000T", **SMALL).stderr
    assert summary("trace.sqlite")["spilled_bytes"] == 0


def test_sharing_a_spilled_block_names_the_cause():
    result = traced("spill", "shared", "--spill=1G", **SMALL)
    assert "--spill put in host memory cannot be shared" in result.stderr
