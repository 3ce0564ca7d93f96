"""In CI, a test that lacks a tool fails."""

import shutil
import sys
from pathlib import Path

from harness import SOURCE, run


def test_only_what_a_machine_cannot_do_is_skipped_in_ci():
    shutil.copy(SOURCE / "tests/conftest.py", ".")
    Path("test_module.py").write_text('import pytest\npytest.importorskip("absent")\n')
    Path("test_two.py").write_text(
        "import pytest\n"
        'def test_tool(): pytest.skip("needs nvcc")\n'
        'def test_right(): pytest.skip("cannot mount")\n'
    )
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    bare = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, "PYTHONPATH": SOURCE / "tests"}
    assert "3 skipped" in run(*command, env=bare | {"CI": ""}).stdout
    assert "1 failed, 1 skipped, 1 error" in run(*command, env=bare | {"CI": 1}, status=1).stdout
