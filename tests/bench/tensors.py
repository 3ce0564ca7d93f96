"""What recording tensors costs a loop of small PyTorch operations, on the simulated device.

The peer is PyTorch's own history with Python's stacks alone. The three processes take turns, so
that a busy machine slows them alike.
"""

import argparse
import contextlib
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 40
CALLS = 500
OPERATIONS = 4  # in a call; each makes one tensor and frees one
HISTORY_ENTRIES = 100_000


def work(mode: str) -> None:
    """Times one round for each line of stdin."""
    import torch

    class Layer(torch.nn.Module):
        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return torch.relu(x * 2 + 1) - x

    model, x = torch.nn.Sequential(Layer()), torch.ones(256, device="cuda")
    if mode == "history":
        torch.cuda.memory._record_memory_history(stacks="python", max_entries=HISTORY_ENTRIES)
    for _ in sys.stdin:
        wall, cpu = time.perf_counter_ns(), time.thread_time_ns()
        for _ in range(CALLS):
            model(x)
        torch.cuda.synchronize()
        print(time.perf_counter_ns() - wall, time.thread_time_ns() - cpu, flush=True)


def simulated(gpuheap: Path) -> dict[str, str]:
    """The environment that `run --simulate` makes, less gpuheap's own library."""
    command = [gpuheap, "run", "--simulate", "--no-record", "printenv"]
    names = ["LD_PRELOAD", "LD_LIBRARY_PATH", "GPUHEAP_SIM"]
    values = subprocess.check_output([*command, *names], text=True).splitlines()
    values[0] = ":".join(path for path in values[0].split(":") if "libgpuheap.so" not in path)
    return os.environ | dict(zip(names, values, strict=True))


def time_round(worker: subprocess.Popen[str]) -> list[float]:
    assert worker.stdin and worker.stdout
    print(file=worker.stdin, flush=True)
    return [int(ns) / CALLS / OPERATIONS for ns in worker.stdout.readline().split()]


def check_trace(trace: Path) -> None:
    with contextlib.closing(sqlite3.connect(trace)) as db:
        (tensors,) = db.execute("SELECT count(*) FROM suballocations").fetchone()
    if tensors != (ROUNDS + 1) * CALLS * OPERATIONS + 1:
        raise SystemExit(f"the trace has {tensors} tensors")


def measure(gpuheap: Path, trace: Path) -> dict[str, list[list[float]]]:
    python = [sys.executable, __file__, "--work"]
    run = [str(gpuheap), "run", "--simulate", "--no-report", "-o", str(trace)]
    commands = {
        "bare": ([*python, "bare"], simulated(gpuheap)),
        "history": ([*python, "history"], simulated(gpuheap)),
        "gpuheap": ([*run, *python, "bare"], dict(os.environ)),
    }
    with contextlib.ExitStack() as stack:
        pipe = subprocess.PIPE
        workers = {
            name: stack.enter_context(
                subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True)
            )
            for name, (command, env) in commands.items()
        }
        rounds = [{name: time_round(w) for name, w in workers.items()} for _ in range(ROUNDS + 1)]
    return {name: [each[name] for each in rounds[1:]] for name in commands}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpuheap", type=Path, nargs="?", help="the command")
    parser.add_argument("--work", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.work:
        return work(arguments.work)
    with tempfile.TemporaryDirectory(dir=".") as folder:
        trace = Path(folder, "trace.sqlite")
        samples = measure(arguments.gpuheap.resolve(), trace)
        check_trace(trace)
    medians = {
        name: [statistics.median(column) for column in zip(*rounds, strict=True)]
        for name, rounds in samples.items()
    }
    print(f"ns for an operation; medians of {ROUNDS} rounds")
    print("          elapsed  / bare  thread's CPU  / bare")
    bare_wall, bare_cpu = medians["bare"]
    for name, (wall, cpu) in medians.items():
        print(f"{name:8} {wall:8,.0f} {wall / bare_wall:7.2f} {cpu:13,.0f} {cpu / bare_cpu:7.2f}")
    ratio = medians["gpuheap"][0] / medians["history"][0]
    print(
        "target\ta loop of small tensor operations",
        "no slower than under PyTorch's history",
        f"{ratio:.2f} times as long",
        "met" if ratio <= 1 else "missed",
        sep="\t",
    )
    return None


if __name__ == "__main__":
    main()
