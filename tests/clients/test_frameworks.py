"""The allocators for frameworks, and the notice about a framework's own cache."""

import json
import re
from pathlib import Path

import pytest
from clients.launch import FOLDER, python
from harness import LIBRARY, SIM, gpuheap, preloaded, query, run, simulated

both = pytest.mark.parametrize("framework", ["torch", "cupy"])


def client(framework, case, env):
    return python(FOLDER / "pluggable_client.py", LIBRARY, framework, case, env=env)


@pytest.mark.parametrize("environment", [simulated, preloaded])
@pytest.mark.parametrize("framework, outcome", [("torch", "reused"), ("cupy", "new")])
def test_a_block_is_not_reused_before_any_streams_work_on_it(framework, outcome, environment):
    assert client(framework, "streams", environment()).stdout == f"queued {outcome}\n" * 2


@both
def test_a_driver_without_context_events_waits_instead(framework):
    assert client(framework, "streams", simulated("driver=12000")).stdout == "waited reused\n" * 2


@both
def test_the_block_is_on_the_named_device_and_is_recorded(framework):
    client(framework, "devices", simulated("devices=2") | {"GPUHEAP_OUTPUT": "trace.sqlite"})
    assert query("SELECT device, bytes, cache_hit, free_ns > 0 FROM allocations ORDER BY id") == [
        (1, 4096, 0, 1),
        (0, 4096, 0, 1),
        (1, 4096, 1, 1),
    ]


@both
def test_failures_are_named(framework):
    assert re.fullmatch(
        f"gpuheap: cannot allocate {1 << 50} bytes on device 0: CUDA_ERROR_OUT_OF_MEMORY\n"
        "gpuheap: cannot allocate 4096 bytes on device 7: CUDA_ERROR_INVALID_DEVICE\n"
        "gpuheap: a framework freed 0x[0-9a-f]+, which is not a block in use\n",
        client(framework, "mistakes", simulated()).stderr,
    )


def run_cache(module, function, *options, call="cudaMalloc(&p, 1 << 20)"):
    """Runs a program that leaks through one function of a library, and returns its summary."""
    Path("cache.c").write_text(
        "int cudaMalloc(void **, long), cudaMallocAsync(void **, long, void *);"
        f"int {function}(void) {{ void *p; return {call}; }}"
    )
    Path("app.c").write_text(f"int {function}(void); int main(void) {{ return {function}(); }}")
    run("cc", "-shared", "-fPIC", "cache.c", "-o", module, f"-L{SIM}", "-lcudart")
    run("cc", "-g", "app.c", Path(module).resolve(), f"-Wl,-rpath-link,{SIM}")
    result = gpuheap("run", "--simulate", "-o", "trace.sqlite", *options, "./a.out")
    return result.stderr, json.loads(gpuheap("summary", "--json", "trace.sqlite").stdout)


def test_segments_of_a_cache_get_a_notice_everywhere_and_are_no_leak():
    stderr, summary = run_cache("libc10_cuda.so", "grow")
    (notice,) = summary["notices"]
    assert notice.startswith("This shows the segments of PyTorch's cache (1 allocation, 1.00 MiB)")
    assert notice.endswith("--no-framework-cache, which is slower and breaks graph capture.")
    assert notice in stderr
    assert notice in gpuheap("summary", "trace.sqlite").stdout
    assert notice in gpuheap("check", "trace.sqlite", "--max-peak", "1G").stdout
    assert (summary["findings"], summary["leaked_bytes"]) == ([], 0)


def test_a_cache_without_a_variable_gets_its_own_advice():
    function = "__pyx_f_4cupy_4cuda_6memory_22SingleDeviceMemoryPool__try_malloc"
    _, summary = run_cache("memory.so", function, "--no-framework-cache")
    assert summary["notices"][0].endswith("call gpuheap.watch_cupy() from Python.")


@pytest.mark.parametrize(
    "options, call",
    [(["--no-framework-cache"], "cudaMalloc(&p, 8)"), ([], "cudaMallocAsync(&p, 8, 0)")],
)
def test_single_buffers_get_no_notice_and_can_leak(options, call):
    _, summary = run_cache("libc10_cuda.so", "grow", *options, call=call)
    assert (summary["notices"], [f["kind"] for f in summary["findings"]]) == ([], ["leak"])


def test_the_option_sets_each_frameworks_variable():
    before = {"XLA_PYTHON_CLIENT_ALLOCATOR": "default"}
    lines = gpuheap("run", "--no-framework-cache", "--no-record", "env", env=before).stdout
    assert set(lines.splitlines()) >= {
        "PYTORCH_NO_CUDA_MEMORY_CACHING=1",
        "XLA_PYTHON_CLIENT_ALLOCATOR=platform",
        "TF_GPU_ALLOCATOR=cuda_malloc",
        "MXNET_GPU_MEM_POOL_TYPE=Unpooled",
        "NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT=0",
    }
    assert "PYTORCH" not in gpuheap("run", "--no-record", "env").stdout
