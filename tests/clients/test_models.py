"""Will it fit? Real PyTorch models on the simulated device."""

import importlib.util
import json
import re
import sys
from pathlib import Path

import pytest
from clients.launch import FOLDER
from harness import SOURCE, configured, gpuheap, query, run

pytestmark = pytest.mark.torch


@pytest.mark.parametrize(
    "allocator",
    [
        "expandable_segments:True",
        pytest.param("expandable_segments:False", marks=pytest.mark.long),
        pytest.param("backend:cudaMallocAsync", marks=pytest.mark.long),
    ],
)
def test_models_run_and_their_peak_is_pytorchs_own(allocator):
    options = ["--simulate=memory=1G", "--no-report", "-o", "trace.sqlite"]
    env = {"PYTORCH_CUDA_ALLOC_CONF": allocator, "OMP_NUM_THREADS": 1, "HF_HUB_OFFLINE": 1}
    result = gpuheap("run", *options, sys.executable, FOLDER / "models_client.py", env=env)
    seen = json.loads(result.stdout)
    assert len(seen["peaks"]) == 5
    assert "kernels do not run" in result.stderr
    assert result.stderr.count("generate() always goes on to its limit") == 1
    assert "does not imitate" not in result.stderr
    assert query("SELECT value FROM meta WHERE key = 'simulated'") == [("memory=1G",)]
    assert not query("SELECT * FROM stack_frames WHERE file LIKE '%sitecustomize%'")
    if "cudaMallocAsync" not in allocator:
        summary = json.loads(gpuheap("summary", "--json", "trace.sqlite").stdout)
        assert summary["peak_tensor_bytes"] == max(seen["peaks"].values())
        assert "this process has" in seen["refusal"]  # which PyTorch learns from NVML


def test_the_stand_ins_count_the_parameters_that_nvidias_headers_declare():
    roots = importlib.util.find_spec("nvidia").submodule_search_locations
    folders = [f"-I{path}" for root in roots for path in Path(root).glob("*/include")]
    headers = ["-include", "cublas_v2.h", "-include", "cudnn.h", "-x", "c++", "/dev/null"]
    text = run("c++", "-E", "-P", *configured("CUDA_CPPFLAGS"), *folders, *headers).stdout
    declared = {
        name: sum(not re.fullmatch(r"\s*(double|float) \w+\s*", one) for one in listed.split(","))
        for name, listed in re.findall(r"\b(cu(?:blas|dnn)\w+)\s*\(([^)]*)\)", text)
    }
    letters = {"REAL": "SD", "COMPLEX": "CZ", "ANY": "SDCZ"}
    ours = {
        library + letter + name: int(count)
        for library in ("cublas", "cudnn")
        for kind, name, count in re.findall(
            r"^(\w+)\((\w+), (\d+)\)", (SOURCE / f"src/sim/math/{library}.def").read_text(), re.M
        )
        for letter in letters.get(kind, [""])
    }
    assert len(ours) > 150
    assert ours == {name: declared.get(name) for name in ours}
