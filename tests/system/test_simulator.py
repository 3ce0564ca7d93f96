"""The simulated device as whole programs and other processes see it."""

import json
import sys
from pathlib import Path

import pytest
from harness import PROGRAMS, gpuheap, missing, query, run, simulated
from system.steps import steps

# NVIDIA's own binding reads the stand-in NVML, while a child holds 64 MiB on the second device.
WATCHER = """
import json, os, subprocess, sys
import pynvml
HOLDER = '''
import ctypes, sys
assert not ctypes.CDLL("libcudart.so.13").cudaMalloc(ctypes.byref(ctypes.c_void_p()), 64 << 20)
print(flush=True)
sys.stdin.read()
'''
def look(index):
    device = pynvml.nvmlDeviceGetHandleByIndex(index)
    processes = pynvml.nvmlDeviceGetComputeRunningProcesses(device)
    used = pynvml.nvmlDeviceGetMemoryInfo(device).used >> 20
    return [used, [[p.pid == child.pid, p.usedGpuMemory] for p in processes]]
pynvml.nvmlInit()
child = subprocess.Popen([sys.executable, "-c", HOLDER], stdin=-1, stdout=-1,
                         env=os.environ | {"CUDA_VISIBLE_DEVICES": "1"})
child.stdout.readline()
seen = [look(0), look(1)]
child.kill()
child.wait()
print(json.dumps(seen + [look(1)]))
"""


def watch(mode, **options):
    env = simulated(f"devices=2,context=100M,nvml={mode}")
    return run(sys.executable, "-c", WATCHER, env=env, **options)


@pytest.mark.parametrize(
    ("mode", "processes"),
    [
        ("on", [[True, 164 << 20]]),
        ("renumbered", [[False, 164 << 20]]),
        ("unmeasured", [[True, None]]),
        ("unlisted", []),
    ],
)
def test_nvml_sees_another_process_until_it_dies(mode, processes):
    assert json.loads(watch(mode).stdout) == [[0, []], [164, processes], [0, []]]


def test_nvml_can_be_missing():
    assert "DriverNotLoaded" in watch("off", status=1).stderr


@pytest.fixture
def kernels():
    if not (PROGRAMS / "sim_kernels.shared").exists():
        missing("nvcc")
    return PROGRAMS / "sim_kernels.shared"


def test_kernels_graphs_and_arrays_through_the_runtime(kernels):
    assert run(kernels, env=simulated()).stdout.splitlines() == [
        "registers 32",
        "parameter 0+1",
        "parameter 8+8",
        "parameter 16+32",
        "captured 1 1",
        "copied 5 6 from 1",
    ]


PRODUCT = """
from ctypes import CDLL, byref, c_void_p
blas, handle = CDLL(None), c_void_p()
assert not blas.cublasCreate_v2(byref(handle))
assert not blas.cublasSgemm_v2(handle, *[c_void_p()] * 13)
assert blas.cublasSgemm_v2(None) == 1
print(CDLL("libcuda.so.1").gpuheap_sim_calls(b"cuLaunchKernel"))
"""


def test_cublas_takes_its_workspace_and_launches_through_the_hooks():
    result = gpuheap("run", "--simulate", "-o", "trace.sqlite", sys.executable, "-c", PRODUCT)
    assert result.stdout == "1\n"
    assert query("SELECT bytes FROM allocations") == [(4 << 20,)]


def test_a_run_says_what_the_simulator_leaves_out_and_so_does_its_trace():
    result = gpuheap("run", "--simulate=memory=1G", "-o", "trace.sqlite", *steps("churn 1"))
    for doubt in "kernels do not run", "values are meaningless", "workspaces are approximate":
        assert doubt in result.stderr
    assert query("SELECT value FROM meta WHERE key = 'simulated'") == [("memory=1G",)]


@pytest.mark.parametrize("own", [None, "NAME = 'mine'", "import not_installed"])
def test_python_keeps_its_search_path_and_its_own_sitecustomize(own):
    Path("mine").mkdir()
    if own:
        Path("mine/sitecustomize.py").write_text(own)
    show = "import sys; print(sys.path, getattr(sys.modules.get('sitecustomize'), 'NAME', None))"
    command, env = [sys.executable, "-c", show], {"PYTHONPATH": "mine"}
    alone, under = run(*command, env=env), gpuheap("run", "--simulate", *command, env=env)
    assert under.stdout == alone.stdout
    assert ("not_installed" in under.stderr) == ("not_installed" in alone.stderr)
