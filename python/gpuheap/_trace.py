"""Reading a trace: its figures, its tables and its report."""

from __future__ import annotations

import contextlib
import html
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuheap import _library

if TYPE_CHECKING:
    import pandas

# A reader waits this long while the writer commits.
BUSY_SECONDS = 60
FRAME_HEIGHT = 900


class TraceError(RuntimeError):
    """A trace cannot be read. The text says why."""


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str
    advice: str
    file: str | None
    line: int | None


@dataclass(frozen=True)
class Figures:
    """The headline of `gpuheap summary`. `summary` has all that its --json gives."""

    peak_live_bytes: int
    peak_reserved_bytes: int
    peak_tensor_bytes: int | None
    steps: int | None
    findings: tuple[Finding, ...]
    simulated: bool
    summary: Mapping[str, Any]

    def __repr__(self) -> str:
        fields = ", ".join(f"{k}={v!r}" for k, v in vars(self).items() if k != "summary")
        return f"Figures({fields})"


_IN_WHEEL = Path(__file__).parent / "native" / "bin" / "gpuheap"


def _command(*arguments: str | Path) -> str:
    command = _library.command() or shutil.which(_IN_WHEEL) or shutil.which("gpuheap")
    if not command:
        raise TraceError("the command `gpuheap` is not on PATH")
    result = subprocess.run(
        [command, *arguments], capture_output=True, encoding="utf-8", errors="replace", check=False
    )
    if result.returncode:
        raise TraceError(result.stderr.strip() or f"gpuheap exited with {result.returncode}")
    return result.stdout


def connect(path: Path) -> contextlib.closing[sqlite3.Connection]:
    db = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=BUSY_SECONDS)
    db.text_factory = os.fsdecode
    return contextlib.closing(db)


class Trace:
    """A trace on disk, of a program that has ended or still runs. A notebook shows its report."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self._checked = False

    def __repr__(self) -> str:
        return f"Trace({str(self.path)!r})"

    def figures(self) -> Figures:
        summary = json.loads(_command("summary", "--json", self.path))
        self._checked = True
        findings = []
        for found in summary["findings"]:
            site = found["site"] or {}
            where = site.get("file"), site.get("line")
            findings.append(Finding(found["kind"], found["text"], found["advice"], *where))
        return Figures(
            summary["peak_live_bytes"],
            summary["peak_reserved_bytes"],
            summary["peak_tensor_bytes"],
            summary["steps"] and summary["steps"]["count"],
            tuple(findings),
            summary["simulated"],
            summary,
        )

    def sql(self, query: str, parameters: Sequence[Any] = ()) -> pandas.DataFrame:
        """The rows of a query on the trace's views."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("a trace's tables need pandas: pip install pandas") from error
        if not self._checked:
            self.figures()  # the command completes a killed run's trace, and refuses a damaged one
        try:
            with connect(self.path) as db:
                cursor = db.execute(query, parameters)
                names = [column[0] for column in cursor.description or ()]
                rows = cursor.fetchall()
        except sqlite3.Error as error:
            raise TraceError(f"{self.path}: {error}") from error
        # Nullable integers: a float would round a time or an address.
        columns = zip(*rows, strict=True) if rows else ([] for _ in names)
        frame = pandas.DataFrame(dict(enumerate(pandas.array(list(c)) for c in columns)))
        return frame.set_axis(names, axis="columns")

    def table(self, view: str) -> pandas.DataFrame:
        """One whole view, such as "suballocations", "allocations" or "sites"."""
        quoted = view.replace('"', '""')
        return self.sql(f'SELECT * FROM "{quoted}"')

    def html(self) -> str:
        """The report, as one page."""
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "report.html")
            _command("report", "-o", page, self.path)
            return page.read_text(encoding="utf-8")

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and scripts apart from the notebook's.
        return (
            f'<iframe title="gpuheap report" sandbox="allow-scripts" width="100%"'
            f' height="{FRAME_HEIGHT}" style="border: 0" srcdoc="{html.escape(self.html())}">'
            "</iframe>"
        )


def current_trace() -> Trace:
    """This process's trace, with every event so far in it."""
    path = _library.flushed_trace()
    if not path:
        raise _library.NotRecordingError("there is no trace yet: this process has not used a GPU")
    return Trace(path)


def figures() -> Figures:
    """This process's figures so far. It reads the whole trace, so do not call it in every step."""
    return current_trace().figures()
