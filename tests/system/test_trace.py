"""The trace as a file: the views, its size limit, and files that are no trace."""

import contextlib
import gzip
import json
import lzma
import re
import sqlite3
from pathlib import Path

import pytest
from harness import SOURCE, gpuheap, query, run
from system.steps import RUN, TRACE, Running, files, meta, steps, summary, wait_for

# Never remake it. It is a simulated run that leaked 4,096 and 64 bytes, peaked with 1 MiB more than
# the first, and then churned until it was folded. Its end has a range and most kinds of event.
FORMAT_1 = lzma.decompress((SOURCE / "tests" / "fixtures" / "format1.sqlite.xz").read_bytes())


def test_only_allocations_that_reached_the_driver_join_to_cupti():
    run(*RUN, *steps("churn 100"))
    joined = query(
        "SELECT DISTINCT e.id FROM events e JOIN cupti_activity USING (correlation_id) "
        "WHERE e.kind = 'alloc' ORDER BY 1"
    )
    assert joined == query("SELECT id FROM allocations WHERE NOT cache_hit") != []


def test_a_long_run_stays_under_its_limit_and_can_be_read_meanwhile():
    script = "leak 5 say ready" + " listen churn 30000 leak 100" * 4
    with Running(*RUN, "--max-trace-size=1M", *steps(script)) as job:
        job.hear("ready")
        for part in range(4):
            wait_for(lambda done=part: summary()["allocations"] == 1 + done * 30001)
            assert Path(TRACE).stat().st_size <= 1 << 20
            job.go_on()
        job.finish()
    found = summary()
    assert Path(TRACE).stat().st_size <= 1 << 20
    assert int(meta("folded_until_ns")) > 0
    assert (found["allocations"], found["leaked_bytes"]) == (120005, 405)
    assert found["peak_live_bytes"] == 305 + 1000 + 6 * 4096


def test_a_trace_of_format_1_opens_whole_in_every_command():
    def output(*command, status=0):
        result = gpuheap(*command, TRACE, status=status)
        return result.stdout + result.stderr

    Path(TRACE).write_bytes(FORMAT_1)
    peak = (1 << 20) + 4096
    found = summary()
    assert (found["allocations"], found["leaked_bytes"], found["ended"]) == (40004, 4160, "exit 0")
    assert (found["peak_live_bytes"], found["lost_events"]) == (peak, 0)
    assert [(f["kind"], f["stack"][0]["line"]) for f in found["findings"]] == [
        ("out_of_memory", 8),
        ("bad_free", 30),
        ("leak", 8),
        ("churn", 8),
    ]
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


def test_a_new_trace_has_every_column_of_format_1():
    run(*RUN, *steps("leak 1"))
    Path("old").write_bytes(FORMAT_1)
    columns = (
        "SELECT v.name, c.name FROM sqlite_master v, pragma_table_info(v.name) c "
        "WHERE v.type = 'view'"
    )
    assert set(query(columns)) >= set(query(columns, trace="old")) != set()


def test_the_queries_of_the_manual_run():
    run(*RUN, *steps("churn 20 leak 9"))
    examples = re.findall(r"```sql\n(.*?)```", (SOURCE / "docs/trace.md").read_text(), re.S)
    assert examples
    for sql in examples:
        assert query(sql), sql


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


def test_the_writer_refuses_what_is_no_spool():
    Path("notes").write_text("x" * 10000)
    assert "not a gpuheap spool" in gpuheap("write-trace", "notes", status=1).stderr
    assert Path("notes").read_text() == "x" * 10000
