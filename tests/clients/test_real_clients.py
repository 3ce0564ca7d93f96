"""Unmodified Python packages under `gpuheap run`, on the simulated device."""

import json
import os
import sys
from pathlib import Path

import pytest
from clients.launch import FOLDER
from harness import GPUHEAP, LIBRARY, gpuheap, line_of, query, run

TORCH_PYTHON = os.environ.get("GPUHEAP_TEST_TORCH_PYTHON", sys.executable)


class Run:
    def __init__(self, client, *arguments, options=(), python=sys.executable):
        self.client = FOLDER / client
        command = [python, "-B", self.client, *arguments]
        self.stderr = gpuheap("run", "--simulate", "-o", "trace.sqlite", *options, *command).stderr
        self.summary = json.loads(gpuheap("summary", "--json", "trace.sqlite").stdout)

    def line(self, marker):
        return line_of(self.client, f"  # {marker}")

    def sites(self):
        """By line of the client, which every site must be: (memory, allocations, bytes)."""
        sites = self.summary["sites"]
        assert {(s["file"], s["module"]) for s in sites} == {(str(self.client), "<python>")}
        return {s["line"]: (s["memory"], s["allocations"], s["allocated_bytes"]) for s in sites}

    def lines_of(self, kind, size):
        """The client's lines in the stacks of such events, innermost first, each with a count."""
        return query(
            "SELECT line, count(*) FROM events JOIN stack_frames USING (stack_id)"
            " WHERE kind = ? AND bytes = ? AND file = ? GROUP BY line ORDER BY min(depth)",
            *(kind, size, str(self.client)),
        )


def test_cuda_bindings():
    ran = Run("bindings_client.py")
    assert ran.sites() == {
        ran.line("scratch"): ("device", 10, 10_000),
        ran.line("pinned"): ("pinned", 1, 2000),
        ran.line("managed"): ("managed", 1, 3000),
        ran.line("ordered"): ("device", 1, 4000),
        ran.line("leaked"): ("device", 1, 5 << 20),
    }
    assert ran.lines_of("free", 1000) == [(ran.line("released"), 10), (ran.line("loop"), 10)]
    assert (ran.summary["cache_hits"], ran.summary["notices"]) == (9, [])
    assert [(f["kind"], f["site"]["line"]) for f in ran.summary["findings"]] == [
        ("leak", ran.line("leaked")),
        ("out_of_memory", ran.line("refused")),
    ]
    assert f"5.00 MiB from <module> at bindings_client.py:{ran.line('leaked')}" in ran.stderr


@pytest.mark.parametrize("options", [(), ("--no-framework-cache",)])
def test_numba(options):
    ran = Run("numba_client.py", options=options)
    assert ran.sites() == {
        ran.line("weights"): ("device", 1, 2 << 20),
        ran.line("uploaded"): ("device", 30, 30 * 8000),
        ran.line("staging"): ("pinned", 1, 600),
        ran.line("shared"): ("managed", 1, 700),
    }
    # Left to itself, Numba frees in batches of eleven.
    assert ran.summary["peak_live_bytes"] == (2 << 20) + 8000 * (1 if options else 11)


@pytest.mark.torch
@pytest.mark.parametrize(
    "options, arguments", [(["--no-framework-cache"], []), ([], [LIBRARY])], ids=["off", "plugged"]
)
def test_pytorch_without_its_cache_shows_tensors(options, arguments):
    ran = Run("torch_client.py", *arguments, options=options, python=TORCH_PYTHON)
    assert ran.sites() == {
        ran.line("weights"): ("device", 1, 12_000_000),
        ran.line("activations"): ("device", 10, 40_000),
    }
    assert (ran.summary["notices"], ran.summary["leaked_bytes"]) == ([], 0)
    assert ran.summary["cache_hits"] == 9


@pytest.mark.torch
@pytest.mark.parametrize("inside", [True, False])
def test_torchrun(inside):
    torchrun = [TORCH_PYTHON, "-m", "torch.distributed.run", "--standalone", "--no-python"]
    torchrun += ["--local-addr", "127.0.0.1", "--nproc-per-node", 2]
    ours = [GPUHEAP, "run", "--simulate"]
    command = torchrun + ours if inside else ours + torchrun
    stderr = run(*command, TORCH_PYTHON, "-B", FOLDER / "torch_client.py").stderr
    assert sorted(trace.name.split(".")[-3] for trace in Path().glob("*.sqlite")) == [
        "rank0",
        "rank1",
    ]
    assert len(list(Path().glob("*.html"))) == stderr.count("in 2 processes") == 1
