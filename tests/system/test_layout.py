"""Folders depend one way, and the architecture page lists them all."""

import re

import pytest
from harness import SOURCE

SHARED = ["src/base", "src/format", "src/pool"]
INSIDE = ["src/driver", "src/record", "src/runtime", "src/hooks", "src/device", "src/array"]
OUTSIDE = ["src/store", "report/model", "report/findings", "report/text", "report/export"]
OUTSIDE += ["report/html", "report/whatif", "src/cli"]

# A folder may include those before it in its list.
LISTS = [SHARED + INSIDE + ["src/compat"], SHARED + OUTSIDE, ["src/base", "src/sim"]]
# `gpuheap info` looks for the driver as the library does, and `run` checks --simulate's settings.
ALSO_ALLOWED = {"src/cli": ["src/driver/", "src/sim/settings.h"]}
FOLDERS = sorted({folder for folders in LISTS for folder in folders})


def includes(folder):
    for path in sorted((SOURCE / folder).rglob("*.[chS]")):
        for name in re.findall(r'^#include "(.+/.+)"', path.read_text(), re.M):
            yield path.relative_to(SOURCE), name if name.startswith("report/") else f"src/{name}"


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_includes_only_those_above_it(folder):
    folders = next(folders for folders in LISTS if folder in folders)
    allowed = [f"{above}/" for above in folders[: folders.index(folder) + 1]]
    allowed += ALSO_ALLOWED.get(folder, [])
    wrong = [
        f"{at}: {name}" for at, name in includes(folder) if not name.startswith(tuple(allowed))
    ]
    assert wrong == []


def test_every_folder_has_its_place_and_is_on_the_architecture_page():
    sources = [path for top in ("src", "report") for path in SOURCE.glob(f"{top}/*/**/*.c")]
    assert {"/".join(path.relative_to(SOURCE).parts[:2]) for path in sources} == set(FOLDERS)
    page = (SOURCE / "docs/architecture.md").read_text()
    assert set(re.findall(r"^\| `((?:src|report)/\w+)` ", page, re.M)) == set(FOLDERS)
