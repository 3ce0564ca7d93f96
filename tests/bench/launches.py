"""What --track-use adds to a launch, and to the trace. Takes the build folder."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path(sys.argv[1]).resolve()
PROGRAM = BUILD / "tests" / "bench" / "launches.driver"
ROUNDS = 15  # as in launches.c
RUNS = 9


def measure(options: list[str] | None, launches: int, among: int) -> tuple[float, int]:
    """Nanoseconds a launch, and the bytes of the trace. No options means no gpuheap."""
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.sqlite"
        wrapper = [f"{BUILD}/gpuheap", "run", "--simulate", "--no-report", "-o", str(trace)]
        result = subprocess.run(
            [*([] if options is None else wrapper + options), PROGRAM, str(launches), str(among)],
            env=os.environ | {"LD_LIBRARY_PATH": f"{BUILD}/src/sim/.libs"},
            capture_output=True,
            text=True,
            check=True,
        )
        return float(result.stdout), trace.stat().st_size if trace.exists() else 0


def main() -> None:
    print("ns a launch, into     no gpuheap  gpuheap adds  --track-use adds to that")
    for among in (100, 10000):
        runs = [
            [measure(options, 10000, among)[0] for options in (None, [], ["--track-use"])]
            for _ in range(RUNS)
        ]
        alone, plain, tracked = (min(times) for times in zip(*runs, strict=True))
        print(
            f"any of {among:6,} blocks {alone:11.0f} {plain - alone:13.0f} {tracked - plain:25.0f}"
        )
    added = tracked - plain
    print(
        "target\t`--track-use`, a launch with eight pointers among 10,000 blocks",
        f"at most 500 ns added\t{added:.0f} ns\t{'met' if added <= 500 else 'missed'}",
        sep="\t",
    )
    print("\n launches  trace MiB")
    for launches in (1000, 100000):
        size = measure(["--track-use"], launches, 10000)[1]
        print(f"{launches * ROUNDS:9,} {size / 2**20:10.2f}")


if __name__ == "__main__":
    main()
