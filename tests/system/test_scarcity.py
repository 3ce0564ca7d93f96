"""The command and its writers when readers are slow, or descriptors, disk or memory are short."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from harness import GPUHEAP, gpuheap, missing, query, run
from system.steps import RUN, TRACE, Running, files, meta, steps, summary, wait_for


def test_an_export_that_nobody_reads_keeps_no_writer_waiting():
    with Running(*RUN, *steps("churn 5000 say ready listen leak 7")) as job:
        job.hear("ready")
        wait_for(lambda: summary()["allocations"] == 5000)
        with Running(GPUHEAP, "export", "--format=rmm", TRACE) as export:
            export.stdout.readline()  # the rest is far more than a pipe holds
            job.go_on()
            assert "lost" not in job.finish()[1]
            assert (files(), query("SELECT count(*) FROM allocations")) == ([TRACE], [(5001,)])
            assert export.poll() is None


@pytest.mark.parametrize("last, status, ended", [("", 0, "exit 0"), ("kill", -9, "signal SIGKILL")])
def test_events_that_wait_for_another_programs_query_are_not_lost(last, status, ended):
    with Running(*RUN, *steps(f"churn 5 say ready listen churn 995 {last}")) as job:
        job.hear("ready")
        wait_for(lambda: summary()["allocations"] == 5)
        with contextlib.closing(sqlite3.connect(TRACE, timeout=60)) as db:
            rows = db.execute("SELECT * FROM events")
            job.go_on()
            errors = job.finish(status)[1]
            assert "1,000 allocations" in errors and "None is lost" in errors
            assert "stalled" not in errors and "lost event" not in errors
            rows.close()
    wait_for(lambda: files() == [TRACE])
    assert (query("SELECT count(*) FROM allocations"), meta("ended")) == ([(1000,)], ended)


FEW_DESCRIPTORS = ["prlimit", "--nofile=40"]


def test_more_traces_than_descriptors_give_one_report():
    run(*RUN, *steps("leak 100"))
    traces = [shutil.copy(TRACE, f"{number}.sqlite") for number in range(60)]
    for pid, trace in enumerate(traces, 1):
        with contextlib.closing(sqlite3.connect(trace)) as db, db:
            db.execute("UPDATE properties SET value = ? WHERE key = 'pid'", [pid])
    found = json.loads(run(*FEW_DESCRIPTORS, GPUHEAP, "summary", "--json", *traces).stdout)
    assert (found["allocations"], found["leaked_bytes"]) == (60, 6000)
    run(*FEW_DESCRIPTORS, GPUHEAP, "report", "-o", "all.html", *traces)
    assert "steps.c" in Path("all.html").read_text()


@pytest.mark.long
def test_a_run_may_have_more_processes_at_once_than_descriptors():
    starter = 'for i in $(seq 50); do "$@" <gate >>said & done; exec 3>gate; '
    script = starter + 'until [ "$(wc -l <said)" = 50 ]; do sleep 0.1; done; exec 3>&-; wait'
    run("mkfifo", "gate")
    Path("said").touch()
    command = [*RUN, "-o", "%p.sqlite", "sh", "-c", script, "sh"]
    errors = run(*FEW_DESCRIPTORS, *command, *steps("leak 100 say ready listen")).stderr
    assert "50 allocations" in errors


def test_on_a_small_disk_the_spool_leaves_room_for_the_trace():
    Path("disk").mkdir()
    mount = 'mount -t tmpfs -o size=4400k none disk && cd disk && "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if run(*on_small_disk, "true", status=None).returncode:
        missing("a file system of its own")
    then_check = ["sh", "-c", f'"$@" && "$0" check {TRACE}', GPUHEAP]
    result = run(*on_small_disk, *then_check, *RUN, *steps("churn 30000"))
    assert "30,000 allocations" in result.stderr and "No space" not in result.stderr


def test_a_command_that_runs_out_of_memory_says_so_in_a_line():
    run(*RUN, *steps("leak 1 " * 20000))
    expected = gpuheap("summary", "--json", TRACE).stdout
    failures = 0
    for kibibytes in range(1500, 100_000, 500):
        limit = ["prlimit", f"--data={kibibytes << 10}"]
        result = run(*limit, GPUHEAP, "summary", "--json", TRACE, status=None)
        if not result.returncode:
            break
        if result.returncode != 127:  # the loader's own failure
            (line,) = result.stderr.splitlines()
            assert (result.returncode, "out of memory" in line) == (1, True), line
            failures += 1
    assert failures and result.stdout == expected
