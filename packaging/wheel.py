"""Puts the command, the library and the simulator into the wheel, under gpuheap/native.

`pip install` of a checkout builds them here, against this system's libraries, so that wheel is for
this system alone. scripts/package-wheel builds them to be portable, and names the result and its
platform in GPUHEAP_WHEEL_PREFIX and GPUHEAP_WHEEL_PLATFORM.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NEEDS = """gpuheap could not be built; the cause is above. Building it needs what Debian calls:
  apt-get install {packages}
The wheel that scripts/package-wheel builds needs none of that."""


def cuda_headers() -> Path:
    """The folder that the build requirements of pyproject.toml have filled."""
    for entry in sys.path:
        folder = Path(entry, "nvidia", "cu13")
        if (folder / "include" / "cuda.h").exists():
            return folder
    sys.exit("NVIDIA's wheels with the CUDA headers are missing: let pip isolate the build")


def build(root: Path, scratch: Path) -> Path:
    """Builds a copy of the source, so that a checkout stays as it is. Returns the prefix."""
    source, prefix, cuda = scratch / "source", scratch / "prefix", scratch / "cuda"
    unwanted = shutil.ignore_patterns(".git", ".venv", ".toolkit", "build", "autom4te.cache")
    shutil.copytree(root, source, symlinks=True, ignore=unwanted)
    cuda.symlink_to(cuda_headers())
    jobs = os.environ.get("JOBS", len(os.sched_getaffinity(0)))
    steps = [
        ["./configure", "--prefix=/", f"--with-cuda={cuda}", "RUNTIME_CUDA_HOME=/usr/local/cuda"],
        ["make", f"-j{jobs}", "install-strip", f"DESTDIR={prefix}"],
    ]
    if (root / ".git").exists() or not (source / "configure").exists():
        steps.insert(0, ["autoreconf", "-fi"])
    try:
        for step in steps:
            subprocess.run(step, cwd=source, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        script = (root / "scripts" / "common.sh").read_text()
        packages = re.findall(r"BUILD_PACKAGES=\((.*?)\)", script, re.S)[0].split()
        sys.exit(f"{error}\n{NEEDS.format(packages=' '.join(packages))}")
    return prefix


def contents(prefix: Path) -> Iterator[Path]:
    """A wheel holds no links, so each library goes in once, by the name that the loader uses."""
    yield prefix / "bin" / "gpuheap"
    yield prefix / "lib/gpuheap/sim/sitecustomize.py"
    for folder in "lib", "lib/gpuheap/sim", "lib/gpuheap/support":
        for library in sorted((prefix / folder).glob("lib*")):
            is_soname = re.fullmatch(r".*\.so\.\d+", library.name)
            has_soname = re.fullmatch(r".*\.so\.\d+\..*", library.name) and "support" not in folder
            if is_soname or not (library.is_symlink() or has_soname):
                yield library
    licences = prefix / "share" / "doc" / "gpuheap" / "third-party"
    yield from (path for path in sorted(licences.rglob("*")) if path.is_file())


class NativeFiles(BuildHookInterface):  # type: ignore[misc, unused-ignore, type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="gpuheap-wheel-")
        built = os.environ.get("GPUHEAP_WHEEL_PREFIX")
        prefix = Path(built) if built else build(Path(self.root), Path(self.scratch.name))
        for path in contents(prefix):
            name = f"gpuheap/native/{path.relative_to(prefix)}"
            build_data["force_include"][str(path.resolve())] = name
        platform = os.environ.get("GPUHEAP_WHEEL_PLATFORM", sysconfig.get_platform())
        # Nothing is compiled against Python, so one wheel serves every version.
        build_data["tag"] = f"py3-none-{platform.replace('-', '_')}"
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
