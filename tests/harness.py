"""What the system, client and browser tests share: where things are, and how to run them."""

import contextlib
import os
import re
import sqlite3
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GPUHEAP_BUILD", SOURCE / "build")).resolve()
GPUHEAP = BUILD / "gpuheap"
LIBRARY = BUILD / ".libs" / "libgpuheap.so"
SIM = BUILD / "src" / "sim" / ".libs"
PROGRAMS = BUILD / "tests" / "programs"


def run(*command, env=None, status=0, **options):
    """Runs a command with `env` added to a clean environment. `status=None` accepts any."""
    clean = {k: v for k, v in os.environ.items() if not k.startswith("GPUHEAP_")}
    result = subprocess.run(
        [str(word) for word in command],
        env=clean | {k: str(v) for k, v in (env or {}).items()},
        capture_output=True,
        text=True,
        errors="replace",
        **options,
    )
    assert status is None or result.returncode == status, (
        f"{command} exited with {result.returncode}\n{result.stdout}\n{result.stderr}"
    )
    return result


def gpuheap(*arguments, **options):
    return run(GPUHEAP, *arguments, **options)


def missing(tool):
    """Ends a test that lacks a tool. That is a skip, which conftest.py makes a failure in CI."""
    pytest.skip(f"needs {tool}")


def configured(variable):
    """The words of one of the build's Makefile variables."""
    return re.search(rf"^{variable} = (.*)", (BUILD / "Makefile").read_text(), re.M)[1].split()


def simulated(settings="devices=1"):
    """The environment that puts a program on the simulated device, without gpuheap."""
    return {"LD_LIBRARY_PATH": SIM, "GPUHEAP_SIM": settings}


def preloaded(settings="devices=1", trace="trace.sqlite"):
    """The environment of a bare preload on the simulated device."""
    return simulated(settings) | {"LD_PRELOAD": LIBRARY, "GPUHEAP_OUTPUT": trace}


def fixed_addresses():
    """Words to put before a command: older sanitizers cannot start at widely random addresses."""
    return [] if run("setarch", "-R", "true", status=None).returncode else ["setarch", "-R"]


def query(sql, *parameters, trace="trace.sqlite"):
    with contextlib.closing(sqlite3.connect(f"file:{trace}?mode=ro", uri=True)) as db:
        return db.execute(sql, parameters).fetchall()


def hits():
    """For each allocation in turn, whether the cache served it."""
    return [hit for (hit,) in query("SELECT cache_hit FROM allocations ORDER BY id")]


def line_of(path, marker):
    """The number of the one line of a source file that holds `marker`."""
    lines = (SOURCE / path).read_text().splitlines()
    (number,) = [n for n, text in enumerate(lines, 1) if marker in text]
    return number
