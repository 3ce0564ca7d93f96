import os
import sysconfig
import tempfile
from pathlib import Path

import pytest

# The simulated device asks cuobjdump for the parameters of nvcc's kernels.
os.environ["PATH"] += f":{sysconfig.get_path('purelib')}/nvidia/cu13/bin"


def fail_if_skipped_in_ci(report):
    """CI installs every tool, so a skip there hides a test that did not run. The one excuse is a
    reason that starts with "cannot", for what no installation gives, such as the right to mount."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not reason.startswith("cannot "):
            report.outcome = "failed"
            report.longrepr = f"CI must not skip this test: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Every test starts in a folder of its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def home(monkeypatch):
    """The current folder, with a space in its name, where an unprivileged user may write."""
    with tempfile.TemporaryDirectory(prefix="gpuheap test ") as folder:
        Path(folder).chmod(0o777)
        monkeypatch.chdir(folder)
        yield Path(folder)
        monkeypatch.chdir("/")
