"""What `gpuheap check` is told to ignore, in its own form and in those of other tools."""

from pathlib import Path

import pytest
from harness import gpuheap
from system.steps import TRACE
from system.test_formats import fixture


def check(text, status, encoding="utf-8"):
    """The trace leaks in take(), which main() calls, in /app/app.c of /tmp/app/app."""
    Path(TRACE).write_bytes(fixture("format1-plain.sqlite"))
    Path("known").write_text(text, encoding=encoding)
    return gpuheap("check", "--suppressions=known", TRACE, status=status)


@pytest.mark.parametrize(
    "pattern, applies",
    [
        ("ak", True),
        ("^take$", True),
        ("t*e", True),
        ("app.c", True),
        ("^/tmp/app/", True),
        ("^ake", False),
        ("tak$", False),
        ("", False),
    ],
)
def test_leak_sanitizers_patterns_match_parts_of_functions_files_and_modules(pattern, applies):
    result = check(f"# ours\nleak:{pattern}\n", 0 if applies else 3)
    assert ("matched nothing" in result.stdout) != applies


@pytest.mark.parametrize(
    "text, tool",
    [
        (
            "# old\n{\n  known\n  Memcheck:Leak\n  ...\n  fun:take\n}\n",
            "line 2: this is in the format of Valgrind",
        ),
        ('<?xml version="1.0"?>\n<ComputeSanitizerOutput/>\n', "compute-sanitizer"),
        ("leak:take\nrace:take\n", "other than LeakSanitizer"),
    ],
)
def test_other_tools_files_are_refused_by_name(text, tool):
    assert tool in check(text, 1).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_those_that_matched_nothing_are_named(encoding):
    result = check("take\r\nmain\r\nleak::größe\r\n𝒻*\r\n", 0, encoding)
    assert "2 suppressions matched nothing: 'leak::größe', '𝒻*'\n" in result.stdout


def test_a_character_of_utf_16_may_straddle_two_reads():
    comments = ("#" * 99 + "\n") * 327 + "#" * 65 + "\n"  # with the mark, 2 bytes short of 64 KiB
    assert "nothing: '𝒻'\n" in check(f"{comments}𝒻\n", 3, "utf-16").stdout
