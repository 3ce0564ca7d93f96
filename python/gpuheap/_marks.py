"""Telling gpuheap where the program is."""

import contextlib
from collections.abc import Iterator

from gpuheap import _library


@contextlib.contextmanager
def phase(name: str) -> Iterator[None]:
    """Names a part of the run, in a `with` statement or as a decorator.

    It covers every thread, so a backward pass counts too. Phases may nest and repeat.
    """
    if not isinstance(name, str):
        raise TypeError(f"a phase's name must be a str, not {type(name).__name__}")
    library = _library.optional("gpuheap.phase() does nothing", stacklevel=4)
    if not library:
        yield
        return
    started = library.gpuheap_python_phase_start(name.encode(errors="backslashreplace"))
    try:
        yield
    finally:
        library.gpuheap_python_phase_end(started)


def step() -> None:
    """Marks a step of the main loop. Call it once in each, if gpuheap picks the wrong loop."""
    if library := _library.optional("gpuheap.step() does nothing"):
        library.gpuheap_python_step()
