"""--memory-limit and --spill under the real PyTorch."""

import sys

import pytest
from harness import SOURCE, gpuheap, line_of
from system.accounting import MIB, only
from system.reports import summary

CLIENT = "tests/clients/spill_client.py"


@pytest.mark.torch
@pytest.mark.parametrize(
    "allocator", ["", pytest.param("expandable_segments:True", marks=pytest.mark.long)]
)
def test_pytorch_flushes_its_cache_before_anything_spills(allocator):
    options = ["--simulate", "--no-report", "-o", "t.sqlite", "--memory-limit=256M", "--spill=256M"]
    environment = {"PYTORCH_CUDA_ALLOC_CONF": allocator}
    result = gpuheap("run", *options, sys.executable, SOURCE / CLIENT, env=environment)
    assert result.stdout == "done\n"
    result = summary("t.sqlite")
    spills = [each["stack"] for each in result["findings"] if each["kind"] == "spill"]
    lines = {frame["line"] for stack in spills for frame in stack if frame["module"] == "<python>"}
    assert line_of(CLIENT, "# spills") in lines and line_of(CLIENT, "large = ") not in lines
    assert 100 * MIB <= result["spilled_bytes"] <= 256 * MIB
    assert result["peak_reserved_bytes"] <= 256 * MIB < result["peak_tensor_bytes"]
    assert only(result["findings"], kind="out_of_memory")["autopsy"]["cause"] == "limit"
