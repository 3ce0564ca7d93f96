"""What the tests of installing and packaging share: using gpuheap without its build."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import SOURCE, line_of, run

LEAKY = "tests/programs/leaky.c"
NOBODY = 65534
UNPRIVILEGED = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
in_git = pytest.mark.skipif(
    not (SOURCE / ".git").exists(), reason="cannot clone what is no git checkout"
)


def tracked():
    return run("git", "ls-files", cwd=SOURCE).stdout.splitlines()


def as_user(*command, env=None, **options):
    """Runs a command without root, and with nothing of the build in its environment."""
    bare = {"PATH": "/usr/bin:/bin", "HOME": Path.cwd(), "LD_LIBRARY_PATH": "", "CUDA_HOME": ""}
    return run(*command, env=bare | (env or {}), **UNPRIVILEGED, **options)


def build_leaky(libdir, cuda_flags, compiler="cc"):
    """Compiles ./leaky from a copy of its source, against an installed simulator's cudart."""
    shutil.copy(SOURCE / LEAKY, "leaky.c")
    run(
        compiler, "-g", *cuda_flags, "leaky.c", f"-L{libdir}/gpuheap/sim", "-lcudart", "-o", "leaky"
    )


def assert_does_its_main_job(gpuheap, launch=as_user):
    """Runs ./leaky under an installed gpuheap, and reads the summary, the trace and the report."""
    found = launch(gpuheap, "info", "--simulate").stdout
    assert "not found" not in found
    place = f"leaky.c:{line_of(LEAKY, 'never freed')}"
    result = launch(gpuheap, "run", "--simulate", "-o", "leaky.sqlite", "./leaky")
    assert result.stdout == "done\n"
    assert place in result.stderr
    assert place in Path("leaky.html").read_text()
    totals = json.loads(launch(gpuheap, "summary", "--json", "leaky.sqlite").stdout)
    assert (totals["allocations"], totals["leaked_bytes"]) == (101, 3 << 20)
    assert totals["driver_calls"] < 5
    return found


def needed(binary):
    return set(re.findall(r"NEEDED +(\S+)", run("objdump", "-p", binary).stdout))
