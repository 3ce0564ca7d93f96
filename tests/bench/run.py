"""Runs gpuheap beside other allocators on one device, then every `make bench-NAME`, and prints the
results and one table of the targets. docs/benchmarks.md explains each part."""

import argparse
import lzma
import os
import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

from contest import Contest
from results import Section, Target, target_table, update_page
from sections import SECTIONS

SOURCE = Path(__file__).resolve().parents[2]
QUICK_ROWS = 1000


def make(build: Path, target: str) -> subprocess.CompletedProcess[str]:
    command = [os.environ.get("MAKE", "make"), "-s", "--no-print-directory", "V=0", target]
    return subprocess.run(command, cwd=build, capture_output=True, text=True, close_fds=False)


def last_line(text: str) -> str:
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("make")]
    return lines[-1] if lines else "no reason given"


def add_fetched_peer(
    contest: Contest, name: str, library: str, variant: str = "", **env: str
) -> str:
    """Returns a line that says why the peer cannot take part, or nothing."""
    if not (contest.build / "tests/bench/wheels" / library).exists():
        print(f"bench: fetching {name} from PyPI into the build folder", file=sys.stderr)
    try:
        make(contest.build, f"tests/bench/peers/{library}.so").check_returncode()
        contest.add_peer(name, library, variant, **env)
    except subprocess.CalledProcessError as error:
        return f"{name}{variant} is skipped: {last_line(error.stderr)}"
    return ""


def add_peers(contest: Contest, options: argparse.Namespace) -> list[str]:
    contest.add_peer("CUB", "cub")
    notes = ["RMM is skipped." if options.no_rmm else add_fetched_peer(contest, "RMM", "rmm")]
    if options.torch:
        notes.append(add_fetched_peer(contest, "PyTorch", "torch"))
        expandable = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
        notes.append(add_fetched_peer(contest, "PyTorch", "torch", ", expandable", **expandable))
    return [note for note in notes if note]


def shorten(log: Path, build: Path) -> Path:
    short = build / log.name.removesuffix(".xz")
    with lzma.open(log, "rb") as rows:
        short.write_bytes(b"".join(islice(rows, QUICK_ROWS)))
    return short


def describe(contest: Contest, notes: list[str]) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    device = "the **simulated device**, not a GPU" if contest.simulated else contest.device
    return " ".join(
        [
            f"Measured on {device}, with {len(os.sched_getaffinity(0))} cores of",
            f"{processor[1] if processor else os.uname().machine}.",
            f"Times are medians of {contest.rounds} rounds, with the lowest and highest.",
            *(["This was a quick run, whose figures mean nothing."] if contest.quick else []),
            *notes,
        ]
    )


def other_benchmark(build: Path, name: str) -> Section:
    """A line `target<TAB>measure<TAB>goal<TAB>figure<TAB>met` in its output is a target's row."""
    result = make(build, f"bench-{name}")
    if result.returncode:
        return Section(f"`make bench-{name}` failed: {last_line(result.stderr)}", failed=True)
    lines, targets = [], []
    for line in result.stdout.splitlines():
        kind, *cells = line.split("\t")
        if kind == "target" and len(cells) == 4:
            targets.append(Target(*cells[:3], met=cells[3] == "met"))
        elif not re.match(r"  [A-Z]{2,8} +\S+$|copying selected object files", line):
            lines.append(line)
    return Section("\n".join(["```text", *lines, "```"]), targets)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("build", type=lambda text: Path(text).resolve(), help="the build folder")
    add("--only", metavar="PART,...", type=lambda text: text.split(","), help="run only these")
    add("--rounds", type=int, default=7, help="processes for each figure (default: 7)")
    add("--torch", action="store_true", help="add PyTorch's allocator; it fetches 500 MB")
    add("--no-rmm", action="store_true", help="leave RMM out, and fetch nothing for it")
    add("--simulate", action="store_true", help="use the simulated device even beside a GPU")
    add("--workload", action="append", type=Path, metavar="LOG", help="in place of the five")
    add("--quick", action="store_true", help="only check that the allocator benchmark works")
    add(
        "--update",
        nargs="?",
        type=Path,
        const=SOURCE / "docs/benchmarks.md",
        metavar="PAGE",
        help="write the results into docs/benchmarks.md, or this copy of it",
    )
    add("--toolkit-libraries", type=Path, metavar="DIR", help="where NVIDIA's libcudart.so is")
    options = parser.parse_args()

    others = re.findall(r"^bench-([\w-]+):", (options.build / "Makefile").read_text(), re.MULTILINE)
    parts = list(dict.fromkeys([*SECTIONS, *others]))
    for part in set(options.only or []) - set(parts):
        parser.error(f"'{part}' is not one of {', '.join(parts)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    options.parts = options.only or (list(SECTIONS) if options.quick else parts)
    return options


def main() -> int:
    options = parse_options()
    contest = Contest(options.build, 1 if options.quick else options.rounds, options.quick)
    logs = options.workload or sorted((SOURCE / "tests/workloads").glob("*.csv.xz"))
    contest.workloads = [log.resolve() for log in logs]
    if options.quick and not options.workload:
        contest.workloads = [shorten(log, Path(contest.folder.name)) for log in logs[:2]]
    contest.choose_device(None if options.simulate else options.toolkit_libraries)
    texts = {"machine": describe(contest, add_peers(contest, options))}
    print(texts["machine"], flush=True)

    sections = []
    for part in options.parts:
        known = part in SECTIONS
        sections.append(SECTIONS[part](contest) if known else other_benchmark(options.build, part))
        print(f"\n## {part}\n\n{sections[-1].text}", flush=True)
        if not sections[-1].failed:
            texts[part] = sections[-1].text
    targets = target_table([target for section in sections for target in section.targets])
    print(f"\n## targets\n\n{targets}\n\n{texts['machine']}")
    if options.update:
        update_page(options.update, texts | ({} if options.only else {"targets": targets}))
    return int(any(section.failed for section in sections))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"bench: {' '.join(map(str, error.cmd))} failed:\n{error.stderr or ''}")
