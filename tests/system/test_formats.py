"""Traces of each format, as its release wrote them, and files that are no trace."""

import contextlib
import gzip
import json
import lzma
import os
import sqlite3
from pathlib import Path

import pytest
from harness import GPUHEAP, SOURCE, gpuheap, missing, query, run
from system.steps import RUN, TRACE, files, meta, steps, summary


def fixture(name):
    """Never remake one. All are of simulated runs that leaked 4,096 and 64 bytes, and peaked with
    1 MiB more than the first."""
    return lzma.decompress((SOURCE / "tests" / "fixtures" / f"{name}.xz").read_bytes())


# This one then churned until it was folded. Its end has a range and most kinds of event.
FORMAT_1 = fixture("format1.sqlite")
PEAK = (1 << 20) + 4096


def test_a_trace_of_format_1_opens_whole_in_every_command():
    def output(*command, status=0):
        result = gpuheap(*command, TRACE, status=status)
        return result.stdout + result.stderr

    Path(TRACE).write_bytes(FORMAT_1)
    peak = (1 << 20) + 4096
    found = summary()
    assert (found["allocations"], found["leaked_bytes"], found["ended"]) == (40004, 4160, "exit 0")
    assert (found["peak_live_bytes"], found["lost_events"]) == (peak, 0)
    assert {(f["kind"], f["stack"][0]["line"]) for f in found["findings"]} == {
        ("out_of_memory", 8),
        ("bad_free", 30),
        ("leak", 8),
        ("churn", 8),
    }
    assert [(p["name"], p["unfreed_bytes"]) for p in found["phases"]] == [("last", 64)]

    output("check", "--max-leaked=4160", f"--max-peak={peak}")
    assert "app.c:" in output("check", "--max-leaked=4159", status=3)
    assert "app.c:" in output("top", "--once")
    assert json.loads(output("diff", "--json", TRACE))["new"]["allocations"] == 40004
    assert json.loads(output("replay", "--json"))["peak_live_bytes"] == peak
    stacks = output("export", "--format=folded", "--metric=leaked").splitlines()
    assert sum(int(line.split()[-1]) for line in stacks) == 4160
    assert output("export", "--format=rmm").count(",1048576,") == 2
    output("export", "--format=perfetto", "-o", "out")
    assert b"gpuheap_eval" in Path("out").read_bytes()
    output("export", "--format=pprof", "-o", "out")
    assert b"/app/app.c" in gzip.decompress(Path("out").read_bytes())
    output("report")
    assert found["findings"][2]["text"] in Path("trace.html").read_text()
    assert query("PRAGMA user_version") == [(2,)]


@pytest.mark.parametrize("name", ["format1", "format2"])
def test_a_new_trace_has_every_column_of_each_format(name):
    run(*RUN, *steps("leak 1"))
    Path("old").write_bytes(fixture(f"{name}.sqlite"))
    columns = (
        "SELECT v.name, c.name FROM sqlite_master v, pragma_table_info(v.name) c "
        "WHERE v.type = 'view'"
    )
    assert set(query(columns)) >= set(query(columns, trace="old")) != set()


@contextlib.contextmanager
def read_only_folder():
    """Yields the words that run a command with the current folder read-only, even for root."""
    mount = 'mount --bind . . && mount -o remount,bind,ro "$PWD" && cd "$PWD" && exec "$@"'
    words = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if run(*words, "sh", "-c", "! touch probe", status=None).returncode:
        if not os.geteuid():
            missing("a read-only mount")
        words = []
        for path in *files(), ".":
            Path(path).chmod(0o500)
    yield words
    Path().chmod(0o700)


def contents():
    return {name: Path(name).read_bytes() for name in files()}


@pytest.mark.parametrize("writable", [True, False])
@pytest.mark.parametrize(
    "name, allocations, ended",
    [
        ("format1", 40004, "exit 0"),
        ("format1-plain", 43, "exit 0"),
        ("format1-killed", 43, "unknown"),
    ],
)
def test_format_1_gives_the_figures_that_its_release_gave(name, allocations, ended, writable):
    Path(TRACE).write_bytes(fixture(f"{name}.sqlite"))
    if "killed" in name:  # the second half of the run is only in its spool
        Path(f"{TRACE}.spool").write_bytes(fixture(f"{name}.sqlite.spool"))
    before = contents()
    with contextlib.nullcontext([]) if writable else read_only_folder() as words:
        result = run(*words, GPUHEAP, "summary", "--json", TRACE)
    found = json.loads(result.stdout)
    assert (found["allocations"], found["ended"], result.stderr) == (allocations, ended, "")
    assert (found["peak_live_bytes"], found["lost_events"]) == (PEAK, 0)
    assert sum(site["unfreed_bytes"] for site in found["sites"]) == 4160
    if writable:
        assert (files(), meta("migrated_from"), summary()) == ([TRACE], "1", found)
        leaks = "FROM allocations JOIN sites USING (stack_id) WHERE free_ns IS NULL"
        assert query(f"SELECT DISTINCT line {leaks}") == [(8,)]
    else:
        assert contents() == before


def test_format_2_opens_whole_and_stays_as_it_is():
    data = fixture("format2.sqlite")
    Path(TRACE).write_bytes(data)
    found = summary()
    assert (found["allocations"], found["leaked_bytes"], found["ended"]) == (24, 4160, "exit 0")
    assert (found["peak_live_bytes"], found["peak_tensor_bytes"]) == (PEAK, 2560)
    assert query("SELECT bytes, line FROM suballocations JOIN sites USING (stack_id)") == [
        (512, 21),
        (2048, 21),
    ]
    gpuheap("report", TRACE)
    assert Path(TRACE).read_bytes() == data
    Path(TRACE).write_bytes(data[:-100] + bytes([data[-100] ^ 1]) + data[-99:])
    assert "damaged" in gpuheap("summary", TRACE, status=1).stderr


def test_a_migration_keeps_every_row_and_what_a_user_added():
    Path(TRACE).write_bytes(FORMAT_1)
    execute("CREATE VIEW mine AS SELECT max(bytes) FROM allocations")
    views = [name for (name,) in query("SELECT name FROM sqlite_master WHERE type = 'view'")]
    before = {view: query(f"SELECT * FROM {view}") for view in views if view != "meta"}
    summary()
    for view, rows in before.items():
        width = len(rows[0]) if rows else 0
        assert [row[:width] for row in query(f"SELECT * FROM {view}")] == rows, view


def test_a_migrated_trace_has_the_tables_of_a_new_one():
    run(*RUN, *steps("leak 1"))
    Path("old").write_bytes(FORMAT_1)
    summary("old")
    columns = "SELECT t.name, c.name FROM sqlite_master t LEFT JOIN pragma_table_info(t.name) c"
    assert query(f"{columns} ORDER BY 1, cid") == query(f"{columns} ORDER BY 1, cid", trace="old")


def test_an_old_trace_that_another_process_reads_opens_through_a_copy():
    Path(TRACE).write_bytes(FORMAT_1)
    with contextlib.closing(sqlite3.connect(TRACE)) as db:
        rows = db.execute("SELECT * FROM events")
        assert summary()["peak_live_bytes"] == PEAK
        rows.close()
    assert Path(TRACE).read_bytes() == FORMAT_1


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE event_rows SET kind = 200 WHERE id = (SELECT max(id) FROM event_rows)",
        "UPDATE event_rows SET end_traits = 200 << 16 WHERE end_id",
        "UPDATE fold_totals SET kind = 200 WHERE kind = 1",
    ],
)
def test_an_unknown_event_is_never_passed_over(change):
    Path(TRACE).write_bytes(FORMAT_1)
    execute(change)
    assert "does not know" in gpuheap("summary", TRACE, status=1).stderr


def execute(*statements):
    with contextlib.closing(sqlite3.connect(TRACE, isolation_level=None)) as db:
        for statement in statements:
            db.execute(statement)


def keep_bytes(count):
    Path(TRACE).write_bytes(FORMAT_1[:count])


def make_newer():
    keep_bytes(None)
    execute("PRAGMA user_version = 3")


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda: keep_bytes(50), "truncated"),
        (lambda: keep_bytes(8192), "truncated"),
        (lambda: keep_bytes(-1), "truncated"),
        (lambda: keep_bytes(0), "empty"),
        (lambda: Path(TRACE).write_text("a,b\n" * 99), "not a gpuheap trace"),
        (lambda: execute("PRAGMA journal_mode = WAL", "CREATE TABLE t (a)"), "not a gpuheap"),
        (make_newer, "format 3, from a newer gpuheap"),
    ],
)
def test_a_file_that_is_no_sound_trace_is_refused_and_untouched(make, cause):
    make()
    before = Path(TRACE).read_bytes()
    for command in ["summary"], ["report"], ["summary", "--debug-dir", "."]:
        (line,) = gpuheap(*command, TRACE, status=1).stderr.splitlines()
        assert TRACE in line and cause in line
    assert (files(), Path(TRACE).read_bytes()) == ([TRACE], before)
