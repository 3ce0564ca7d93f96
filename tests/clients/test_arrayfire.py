"""The unmodified package `arrayfire` on libafcuda.so.3."""

import importlib.util
import re
from pathlib import Path

import pytest
from clients.launch import FOLDER, environment, python
from harness import BUILD, LIBRARY, SIM, run

COMPAT = BUILD / "src" / "compat" / ".libs"
PACKAGE = Path(importlib.util.find_spec("arrayfire").origin).parent
BACKENDS = pytest.mark.parametrize("backend", ["cpu", "cuda"])


def check(backend, name):
    Path("lib").symlink_to(COMPAT)
    env = environment(backend, "devices=2") | {"AF_PATH": Path.cwd()}
    return python(FOLDER / "arrayfire_client.py", name, env=env).stdout


def exports(library):
    return set(re.findall(r" T (\w+)", run("nm", "-D", library).stdout))


def test_devices():
    output = check("cuda", "devices")
    assert re.search(r"^gpuheap .* cuda back end.*\n\[0\] Simulated.*\n-1- Simulated", output, re.M)
    assert re.search(r"^ArrayFire v3.8.0 \(CUDA 64bit\)\n\[0\] : Simulated", output, re.M)


@BACKENDS
def test_memory(backend):
    output = check(backend, "memory")
    (pointer,) = re.findall(r"expected (\w+)", output)
    assert re.search(rf"One block\npointer.*\n{pointer} +1024 +yes +no\n", output)


@BACKENDS
def test_evaluation(backend):
    assert "[2 3 1 1]\n1.0  3.0  5.0\n2.0  4.0  6.0\n" in check(backend, "evaluation")


@pytest.mark.parametrize(
    "backend, name",
    [("cuda", "interop"), ("cuda", "locks"), ("cuda", "arithmetic"), ("cpu", "arithmetic")]
    + [("cpu", "layouts")],
)
def test_client_finds_no_fault(backend, name):
    assert check(backend, name) == ""


def test_a_lock_on_the_users_own_memory_ends_with_its_free():
    Path("lib").symlink_to(COMPAT)
    env = environment("cuda") | {"AF_PATH": Path.cwd(), "LD_PRELOAD": LIBRARY, "GPUHEAP_RECORD": 0}
    runtime = next(SIM.glob("libcudart.so.*"))
    python(FOLDER / "arrayfire_client.py", "own_memory", runtime, env=env)


def test_the_client_uses_every_function_of_the_device_module():
    client = (FOLDER / "arrayfire_client.py").read_text()
    functions = re.findall(r"^def ([a-z]\w+)", (PACKAGE / "device.py").read_text(), re.M)
    assert len(functions) > 25
    assert [name for name in functions if not re.search(rf"af\.{name}\b", client)] == []


def test_only_the_compatibility_library_has_arrayfires_names():
    source = "".join((PACKAGE / name).read_text() for name in ("device.py", "cuda.py", "arith.py"))
    assert set(re.findall(r"\.(af(?:cu)?_\w+)", source)) <= exports(COMPAT / "libafcuda.so.3")
    assert [name for name in exports(LIBRARY) if name.startswith("af")] == []
