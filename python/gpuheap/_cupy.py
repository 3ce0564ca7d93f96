"""CuPy's arrays, which its pool reports to memory hooks."""

import ctypes
import importlib
import threading
from typing import Any

from gpuheap import _library

HOOK_NAME = "gpuheap"


def _make_hook(base: type, library: ctypes.CDLL) -> Any:
    report = library.gpuheap_python_cupy

    # CuPy passes every argument by name, and may add others. After a failure, mem_ptr is 0.
    def malloc_postprocess(
        _self: object, *, mem_ptr: int, mem_size: int, device_id: int, **_: object
    ) -> None:
        report(mem_ptr, mem_size, device_id)

    def free_preprocess(
        _self: object, *, mem_ptr: int, mem_size: int, device_id: int, **_: object
    ) -> None:
        report(mem_ptr, -mem_size, device_id)

    members = {"malloc_postprocess": malloc_postprocess, "free_preprocess": free_preprocess}
    return type("GpuheapHook", (base,), {"name": HOOK_NAME, **members})()


_threads = threading.local()


def watch_cupy() -> None:
    """Records each array of CuPy's pool from now on, as PyTorch's tensors are.

    CuPy keeps its hooks for each thread: call this in every thread that makes or drops arrays.
    """
    library = _library.optional("gpuheap.watch_cupy() does nothing")
    if library and not hasattr(_threads, "hook"):
        hook = _make_hook(importlib.import_module("cupy.cuda").MemoryHook, library)
        hook.__enter__()  # for good: an array that was freed unseen would seem to be kept
        _threads.hook = hook
