"""The preloaded library's functions for this package: see src/hooks/frameworks/python.c."""

import ctypes
import functools
import os
import sys
import warnings
from pathlib import Path

PATH_MAX = 4096


class NotRecordingError(RuntimeError):
    """gpuheap is not recording this process. The text says what to do."""


class NotRecordingWarning(RuntimeWarning):
    """The same, from a call that a program can do without."""


def _advice() -> str:
    if "ipykernel" in sys.modules:
        return "start the notebook's server with `gpuheap run jupyter lab`"
    if "_pytest.config" in sys.modules:
        return "run the tests with `gpuheap run python -m pytest`"
    return f"start it with `gpuheap run python {Path(sys.argv[0]).name or 'SCRIPT'}`"


@functools.cache
def _load() -> ctypes.CDLL | str:
    """The library, or why there is none."""
    library = ctypes.CDLL(None)
    if not hasattr(library, "gpuheap_python_wants_trace"):
        if hasattr(library, "gpuheap_record_flush"):
            return "the preloaded gpuheap is older than this package: use `python -m gpuheap run`"
        return f"gpuheap is not preloaded in this process: {_advice()}"
    library.gpuheap_python_wants_trace.restype = ctypes.c_bool
    if not library.gpuheap_python_wants_trace():
        return "gpuheap is not recording this process: leave out --no-record and GPUHEAP_RECORD=0"
    library.gpuheap_python_path.restype = ctypes.c_bool
    library.gpuheap_python_phase_start.restype = ctypes.c_uint64
    library.gpuheap_python_phase_end.argtypes = [ctypes.c_uint64]
    library.gpuheap_python_cupy.argtypes = [ctypes.c_uint64, ctypes.c_int64, ctypes.c_int]
    return library


def required() -> ctypes.CDLL:
    library = _load()
    if isinstance(library, str):
        raise NotRecordingError(library)
    return library


def optional(consequence: str, stacklevel: int = 3) -> ctypes.CDLL | None:
    """The library, or None after a warning that starts with `consequence`."""
    library = _load()
    if isinstance(library, str):
        warnings.warn(f"{consequence}, as {library}", NotRecordingWarning, stacklevel)
        return None
    return library


def _path(library: ctypes.CDLL, of_command: bool) -> Path | None:
    buffer = ctypes.create_string_buffer(PATH_MAX)
    found = library.gpuheap_python_path(buffer, ctypes.c_bool(of_command))
    return Path(os.fsdecode(buffer.value)) if found else None


def command() -> Path | None:
    """The `gpuheap` that belongs to the preloaded library."""
    library = _load()
    return None if isinstance(library, str) else _path(library, True)


def flushed_trace() -> Path | None:
    """This process's trace, with every event so far in it. None before the first use of a GPU."""
    library = required()
    if library.gpuheap_record_flush():
        raise NotRecordingError("the trace's writer has stalled or failed: see stderr for why")
    return _path(library, False)
