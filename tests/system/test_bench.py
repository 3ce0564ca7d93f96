"""The benchmark runs, and counts rightly. Nothing here looks at a time."""

import re
import shutil
import sys
from pathlib import Path

from harness import BUILD, SOURCE, run

RUN = [sys.executable, SOURCE / "tests/bench/run.py", BUILD, "--quick", "--simulate", "--no-rmm"]
PAGE = SOURCE / "docs/benchmarks.md"


def rows_of(text):
    lines = [line for line in text.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def blocks_of(page):
    return dict(re.findall(r"<!-- bench (\S+) -->(.*?)<!-- end -->", page.read_text(), re.DOTALL))


def test_every_part_runs_and_has_its_place_in_the_docs():
    page = Path(shutil.copy(PAGE, "page.md"))
    output = run(*RUN, "--update", page).stdout
    assert "**simulated device**" in output
    parts = re.findall(r"^## (\S+)$", output, re.MULTILINE)
    blocks = blocks_of(page)
    assert blocks.keys() == blocks_of(PAGE).keys()
    for part in parts:
        assert rows_of(blocks[part])
        assert blocks[part] in output
    verdicts = [row[-1] for row in rows_of(blocks["targets"])[2:]]
    assert len(verdicts) >= 9
    assert set(verdicts) <= {"met", "**missed**"}


def test_memory_and_calls_are_counted_alike_for_all():
    pair = "1,0,allocate,0x10,{0},0\n1,0,free,0x10,{0},0\n"
    Path("loop.csv").write_text(pair.format(4 << 20) * 100)
    rows = rows_of(run(*RUN, "--only", "memory", "--workload", "loop.csv").stdout)
    assert ["gpuheap blocks", "1.00", "1.00"] in rows
    assert ["gpuheap blocks", "0.50", "0.50", "1", "0", "0"] in rows
    assert ["no cache", "100.00", "100.00", "200", "0", "0"] in rows
    # CUB caches nothing this large.
    assert [row[3] for row in rows if row[0].startswith("CUB") and len(row) == 6] == ["200"]


def test_a_failure_is_not_a_figure():
    Path("huge.csv").write_text("1,0,allocate,0x10,1000000000000,0\n")
    result = run(*RUN, "--only", "replay", "--workload", "huge.csv", status=1)
    assert "replay" in result.stderr and "failed with" in result.stderr
    assert "'speed' is not one of modelled" in run(*RUN, "--only", "speed", status=2).stderr
