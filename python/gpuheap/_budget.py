"""The most device memory that a stretch of this process held, and the lines that held it."""

import collections
import re
import sqlite3
from dataclasses import dataclass, field
from pathlib import Path

from gpuheap import _library
from gpuheap._trace import TraceError, connect

UNITS = "KMGT"
MOST_LINES = 5


def parse_size(size: object) -> int:
    """Bytes, or text as the command takes it: "512", "64M", "1.5GiB"."""
    if isinstance(size, int) and not isinstance(size, bool) and size >= 0:
        return size
    match = isinstance(size, str) and re.fullmatch(
        rf"(\d+)B?|(\d+(?:\.\d+)?) ?([{UNITS}])(?:I?B)?", size.strip().upper()
    )
    if not match:
        raise ValueError(f"{size!r} is not a size: give bytes, or a number with K, M, G or T")
    if match[1]:
        return int(match[1])
    return int(float(match[2]) * (1 << 10 * (UNITS.index(match[3]) + 1)))


def format_size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, len(UNITS))
    return f"{size / 1024**power:.2f} {UNITS[power - 1]}iB" if power else f"{size} B"


@dataclass
class Peak:
    size: int = 0
    device: int = 0
    lines: list[tuple[str, int]] = field(default_factory=list)  # with their bytes, largest first


def last_event() -> int:
    """The id of the latest event, to pass to peak_after()."""
    path = _library.flushed_trace()
    if not path:
        return 0
    with connect(path) as db:
        return int(db.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0])


def _name_line(db: sqlite3.Connection, stack: int | None) -> str:
    row = db.execute("SELECT function, file, line FROM sites WHERE stack_id = ?", [stack])
    function, file, line = row.fetchone() or (None, None, None)
    return f"{file}:{line} in {function}" if file and line else function or "unknown code"


def peak_after(event: int) -> Peak:
    """Counts only what was allocated after that event, on the device where it is most."""
    path = _library.flushed_trace()
    if not path:
        return Peak()
    with connect(path) as db:
        query = Path(__file__).with_name("held.sql").read_text(encoding="utf-8")
        changes = db.execute(query, {"after": event}).fetchall()
        count, last = db.execute(
            "SELECT count(*), max(id) FROM events WHERE id > ?", [event]
        ).fetchone()
        if count and count != last - event:
            raise TraceError("the trace lacks some of its events: see --max-trace-size")

        peak, peak_at = Peak(), 0
        levels: collections.Counter[int] = collections.Counter()
        counted = set()
        for at, (opens, block, device, size, _) in enumerate(changes, 1):
            if opens:
                counted.add(block)
                levels[device] += size
            elif block in counted:
                levels[device] -= size
            if levels[device] > peak.size:
                peak.size, peak.device, peak_at = levels[device], device, at

        freed = {block for opens, block, *_ in changes[:peak_at] if not opens}
        stacks: collections.Counter[int | None] = collections.Counter()
        for _, block, device, size, stack in changes[:peak_at]:
            if block not in freed and device == peak.device:
                stacks[stack] += size
        lines: collections.Counter[str] = collections.Counter()
        for stack, size in stacks.items():
            lines[_name_line(db, stack)] += size
        peak.lines = lines.most_common(MOST_LINES)
    return peak
