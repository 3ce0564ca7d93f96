"""Runs a service for many events under --max-trace-size, with a follower that writes metrics, and
shows the memory of the program, the writer and the follower as it goes."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STAGES = 10
LOOKS = 200
KIB, MIB = 2**10, 2**20
# Half way, the trace has long been at its limit. From then on, flat means within this much.
WARMED_UP = 5
ALLOWED_PART, ALLOWED_BYTES = 0.15, 2 * MIB


def peak_memory(pid: int) -> int:
    """The most that has been resident, mapped files included."""
    status = Path(f"/proc/{pid}/status").read_text()
    found = re.search(r"VmHWM:\s*(\d+)", status) or re.search(r"VmRSS:\s*(\d+)", status)
    assert found
    return int(found[1]) * KIB


def writer_of(spool: Path) -> int:
    wanted = f"write-trace\0{spool}\0".encode()
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cmdline").read_bytes().endswith(wanted):
                return int(process.name)
        except OSError:
            continue
    sys.exit("the trace has no writer")


def await_look(metrics: Path, follower: subprocess.Popen[bytes]) -> None:
    """Returns once the follower has replaced its file twice, so has begun and ended a look."""
    for _ in range(2):
        before = metrics.stat().st_mtime_ns
        while metrics.stat().st_mtime_ns == before and follower.poll() is None:
            time.sleep(0.05)


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def time_looks(gpuheap: Path, trace: Path) -> None:
    """Prints the cost of a first look at the idle program's trace, and of one with nothing new."""
    command = [str(gpuheap), "top", str(trace), "--json", "--interval=10ms"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as top:
        assert top.stdout
        events = json.loads(top.stdout.readline())["events_read"]
        first = processor_seconds(top.pid)
        quiet, before = 0, first
        while quiet < LOOKS:
            quiet += 1
            if json.loads(top.stdout.readline())["events_read"]:
                quiet, before = 0, processor_seconds(top.pid)
        later = (processor_seconds(top.pid) - before) / LOOKS
        top.terminate()
    print(f"a first look, at {events} events: {first * 1e3:.0f} ms; later: {later * 1e3:.1f} ms")


def soak(build: Path, folder: Path, events: int, limit: str) -> list[list[int]]:
    """The memory of the three processes after each stage."""
    gpuheap, trace, metrics = build / "gpuheap", folder / "soak.sqlite", folder / "soak.prom"
    run = [str(gpuheap), "run", "--simulate", "--no-report", f"--max-trace-size={limit}"]
    run += ["-o", str(trace), str(build / "tests/bench/soak_server.shared")]
    follow = [str(gpuheap), "export", str(trace), "--format=prometheus", "--interval=250ms"]
    rows = []
    with subprocess.Popen(run, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdin and server.stdout
        program = int(server.stdout.readline())
        with subprocess.Popen([*follow, "-o", str(metrics)]) as follower:
            while not metrics.exists() and follower.poll() is None:
                time.sleep(0.05)
            print("    events  seconds   program    writer  follower     trace")
            start = time.monotonic()
            for stage in range(1, STAGES + 1):
                print(events // STAGES, file=server.stdin, flush=True)
                server.stdout.readline()
                if stage == WARMED_UP:
                    await_look(metrics, follower)
                pids = [program, writer_of(Path(f"{trace}.spool")), follower.pid]
                rows.append([peak_memory(pid) for pid in pids])
                sizes = [f"{size / MIB:6.1f} MiB" for size in [*rows[-1], trace.stat().st_size]]
                done = stage * (events // STAGES)
                print(f"{done:10} {time.monotonic() - start:8.1f}{''.join(sizes)}", flush=True)
            time_looks(gpuheap, trace)
            server.stdin.close()
    if server.returncode or follower.returncode:
        sys.exit("the program or its follower failed")

    summary = json.loads(subprocess.check_output([gpuheap, "summary", "--json", trace]))
    counted = re.search(r"^gpuheap_allocations_total\S* (\d+)", metrics.read_text(), re.M)
    print(f"{summary['allocations']} allocations, {summary['lost_events']} lost events")
    if not counted or int(counted[1]) != summary["allocations"]:
        sys.exit("the follower's count of allocations is not the summary's")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--events", type=int, default=50_000_000)
    parser.add_argument("--max-trace-size", default="64M")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        build, limit = arguments.build.resolve(), arguments.max_trace_size
        rows = soak(build, Path(folder).resolve(), arguments.events, limit)
    names = ["program", "writer", "follower"]
    growing = [
        name
        for name, warm, last in zip(names, rows[WARMED_UP - 1], rows[-1], strict=True)
        if last > warm * (1 + ALLOWED_PART) + ALLOWED_BYTES
    ]
    if growing:
        sys.exit(f"not flat: the {' and the '.join(growing)}")
    print("flat")


if __name__ == "__main__":
    main()
