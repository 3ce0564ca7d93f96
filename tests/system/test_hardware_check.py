"""The check for real hardware, tried on the simulated device."""

import os
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from harness import BUILD, GPUHEAP, LIBRARY, SIM, SOURCE, missing, run

HARDWARE = Path("tests/hardware")


@pytest.fixture
def bundle():
    """The first part's files as scripts/bundle lays them out, but taken from the build tree."""
    if not (BUILD / "examples/solver.shared").exists():
        missing("nvcc")
    folder = Path("a bundle").resolve()
    shutil.copytree(SOURCE / HARDWARE / "claims", folder / "claims")
    for name in "programs", ".libs", SIM.relative_to(BUILD).parent:
        (folder / name).mkdir(parents=True)
    for file in SOURCE / HARDWARE / "check", SOURCE / HARDWARE / "claim.sh", GPUHEAP:
        shutil.copy(file, folder)
    shutil.copy(LIBRARY, folder / ".libs/libgpuheap.so.0")
    borrowed = ["examples/solver", "examples/api/expression", "tests/programs/generated"]
    links = {f"programs/{Path(stem).name}.shared": BUILD / f"{stem}.shared" for stem in borrowed}
    links |= {f"programs/{path.name}": path for path in (BUILD / HARDWARE).glob("programs/*")}
    links |= {name: BUILD / HARDWARE / name for name in ("ask", "driver")}
    links |= {"simulator": SIM, SIM.relative_to(BUILD): SIM, "library": folder / ".libs"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    return folder


def check(bundle, *arguments, status=0, python=None, **variables):
    """Without `python`, the machine seems to have no framework."""
    Path("bin").mkdir(exist_ok=True)
    Path("bin/python3").write_text(f'#!/bin/sh\nexec "{python or "false"}" "$@"\n')
    Path("bin/python3").chmod(0o755)
    # The limits are for a machine that the check has to itself.
    patient = {"CHECK_LIMIT_S": 250, "CHECK_FIRST_PART_S": 2000}
    env = patient | variables | {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}
    return run(bundle / "check", "--simulate", *arguments, env=env, status=status).stdout


def archived():
    (path,) = Path().glob("gpuheap-check-*.tar.gz")
    with tarfile.open(path) as archive:
        return {name.partition("/")[2] for name in archive.getnames()}


def test_the_first_part_passes_and_leaves_one_archive(bundle):
    *rows, took, source, verdict, _ = check(bundle, "first").splitlines()
    assert {row.split()[0] for row in rows} == {"part", "claims", "driver"}
    assert any("12482 allocations" in row for row in rows)
    assert "first part" in took and "simulated device" in source
    assert verdict.startswith("Nothing failed;")
    kept = {"table.txt", "machine.txt", "claims/solver/trace.sqlite", "claims/solver/report.html"}
    assert archived() >= kept | {"driver/costs/cost_by_size/run.out"}


@pytest.mark.parametrize(
    "hook, claim, cause",
    [
        ("cuMemAlloc", "cupti", "no allocation was hooked"),
        ("cuMemFree", "pools", "leaked bytes"),
        ("cuMemAllocPitch", "hooks", "pitched blocks"),
        ("cuArray3DCreate", "hooks", "array blocks"),
    ],
)
def test_it_fails_when_a_hook_is_taken_out(bundle, hook, claim, cause):
    """Only the name by which the runtime asks is spoilt: each of these symbols ends in _v2."""
    library = bundle / ".libs/libgpuheap.so.0"
    name = f"{hook}\0".encode()
    library.write_bytes(library.read_bytes().replace(name, name.upper()))
    table = check(bundle, "--only", f"claims/{claim}", status=1)
    assert f"FAILED: exit 1: {cause}" in table and "1 failed; 1 cases ran" in table


def test_a_case_that_hangs_is_ended_and_the_next_runs(bundle):
    (bundle / "claims/extra_hangs.sh").write_text("sleep 1000\n")
    (bundle / "claims/extra_next.sh").write_text("sleep 1000\n")
    table = check(bundle, "--only", "extra_", status=1, CHECK_LIMIT_S=1)
    assert table.count("FAILED: out of time") == 2


def test_what_has_not_run_is_never_called_passed(bundle):
    table = check(bundle, "first", "--only", "pools", status=1, CHECK_FIRST_PART_S=0)
    assert "Incomplete: no time was left for claims/pools" in table
    assert "Incomplete: no case has such a name" in check(bundle, "--only", "nonesuch", status=1)
    assert check(bundle, "--list", "--only", "claims/fus", "--only", "packing") == (
        "claims/fused\ndriver/blocks/packing\n"
    )


@pytest.mark.torch
def test_pytorch_computes_and_profiles_as_it_does_alone(bundle):
    table = check(bundle, "--only", "claims/pytorch", python=sys.executable)
    assert "GPU events, as it does alone" in table and "max_memory_allocated" in table


@pytest.mark.torch
@pytest.mark.long
@pytest.mark.parametrize("claim", ["launches", "training"])
def test_the_other_claims_about_pytorch_hold(bundle, claim):
    assert "0 were skipped" in check(bundle, "--only", f"claims/{claim}", python=sys.executable)


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_the_whole_bundle_runs_wherever_it_is_unpacked_and_notices_a_wrong_result():
    run(SOURCE / "scripts/bundle", "bundle.tar.gz", env={"GPUHEAP_BUILD": BUILD})
    with tarfile.open("bundle.tar.gz") as archive:
        archive.extractall("a folder")
    moved = Path("a folder/gpuheap-bundle").rename("moved").resolve()
    parts = {row.split()[0] for row in check(moved).splitlines()}
    assert parts >= {"claims", "driver", "behaviour", "benchmark"}

    fickle = moved / "behaviour/fickle.shared"
    fickle.write_text('#!/bin/sh\necho "case$LD_PRELOAD"\n')
    fickle.chmod(0o755)
    assert "the output differs" in check(moved, "--only", "fickle", status=1)
