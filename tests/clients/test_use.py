"""--track-use judges PyTorch's tensors, and not the segments around them."""

import json
import sys

import pytest
from clients.launch import FOLDER
from harness import gpuheap, line_of

# The simulator has to unpack PyTorch's kernels to learn their parameters.
pytestmark = [pytest.mark.torch, pytest.mark.long]

CLIENT = FOLDER / "use_client.py"


@pytest.mark.parametrize("expandable", [False, True])
def test_tensors_get_a_plan(expandable):
    options = ["--simulate", "--track-use", "--no-report", "-o", "trace.sqlite"]
    env = {"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{expandable}"}
    gpuheap("run", *options, sys.executable, CLIENT, env=env)
    summary = json.loads(gpuheap("summary", "--json", "trace.sqlite").stdout)
    (plan,) = summary["plans"]
    assert plan["tensors"]
    assert [
        (step["kind"], step["site"]["line"], step["after"] and step["after"]["line"])
        for step in plan["steps"]
    ] == [
        ("unused", line_of(CLIENT, "# never used"), None),
        ("late_free", line_of(CLIENT, "# kept too long"), line_of(CLIENT, "# its last use")),
    ]
    assert summary["achievable_peak_bytes"] == plan["steps"][-1]["peak_after_bytes"] == 48 << 20


def test_a_training_loop_is_told_only_what_its_script_can_change():
    script = FOLDER / "use_training_client.py"
    options = ["--simulate", "--track-use", "--no-report", "-o", "trace.sqlite"]
    gpuheap("run", *options, sys.executable, script)
    findings = json.loads(gpuheap("summary", "--json", "trace.sqlite").stdout)["findings"]
    forward = line_of(script, "loss = ")
    assert {(found["kind"], found["site"]["line"]) for found in findings} == {("idle", forward)}
    assert all("save_on_cpu" in found["advice"] for found in findings)
