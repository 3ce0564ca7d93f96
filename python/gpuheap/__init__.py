"""gpuheap from Python. A script needs none of this to be recorded: see `gpuheap run`."""

from gpuheap._cupy import watch_cupy
from gpuheap._library import NotRecordingError, NotRecordingWarning
from gpuheap._marks import phase, step
from gpuheap._trace import Figures, Finding, Trace, TraceError, current_trace, figures

__all__ = [
    "Figures",
    "Finding",
    "NotRecordingError",
    "NotRecordingWarning",
    "Trace",
    "TraceError",
    "current_trace",
    "figures",
    "phase",
    "step",
    "watch_cupy",
]
