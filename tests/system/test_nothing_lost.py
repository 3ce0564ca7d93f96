"""An event whose call has returned reaches the trace, or its loss is counted and shown."""

import contextlib
import os
import random
import resource
import shutil
import signal
import sqlite3
import stat
import sys
import time
from pathlib import Path

import pytest
from harness import GPUHEAP, gpuheap, preloaded, query, run
from system.steps import RUN, TRACE, Running, files, meta, steps, summary, wait_for, writer_of

CALLS = "SELECT count(*) FROM events WHERE kind IN ('alloc', 'free')"
MORE_THAN_A_SPOOL = 150_000  # pairs of calls


def returned_calls():
    counter = Path("returned").read_bytes() if Path("returned").exists() else b""
    return int.from_bytes(counter, sys.byteorder)


def sleeps_or_has_ended(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] in "SZ"


def assert_holds_every_returned_call(uncounted=0):
    returned = returned_calls()
    assert summary()["lost_events"] == 0
    assert query("PRAGMA integrity_check") == [("ok",)]
    # Each of the two threads may have had one more call under way.
    assert returned <= query(CALLS)[0][0] - uncounted <= returned + 2
    assert query("SELECT count(*) = coalesce(max(id), 0) FROM events") == [(1,)]
    assert meta("ended") == "unknown"
    wait_for(lambda: not writer_of())
    assert files() == ["returned", TRACE]
    Path(TRACE).unlink()
    Path("returned").unlink()


@pytest.mark.parametrize("how", ["kill", "segv", "abort", "_exit"])
def test_fifty_deaths_at_random_moments_lose_nothing(how):
    dice = random.Random(how)
    for _ in range(50):
        result = run(*steps(f"die {how} {dice.randint(1, 5000)}"), env=preloaded(), status=None)
        assert result.returncode in (-9, -11, -6, 14)
        assert_holds_every_returned_call()


@pytest.mark.parametrize("rounds", [6, pytest.param(200, marks=pytest.mark.long)])
def test_nothing_is_lost_when_the_writer_is_killed_too(rounds):
    dice = random.Random(rounds)
    for _ in range(rounds):
        with Running(*steps("leak 1 say ready listen die kill 99000000"), env=preloaded()) as job:
            job.hear("ready")
            writer = wait_for(writer_of)
            job.go_on()
            wanted = dice.randint(1, 50_000)
            wait_for(lambda wanted=wanted: returned_calls() >= wanted)
            os.kill(writer, signal.SIGKILL)
            job.kill()
        assert Path(f"{TRACE}.spool").exists()
        assert_holds_every_returned_call(uncounted=1)


def test_run_replaces_a_writer_that_was_killed():
    with Running(*RUN, *steps(f"leak 1 say ready listen churn {MORE_THAN_A_SPOOL}")) as job:
        job.hear("ready")
        os.kill(wait_for(writer_of), signal.SIGKILL)
        job.finish()
    assert (query(CALLS), meta("lost_events")) == ([(2 * MORE_THAN_A_SPOOL + 1,)], "0")


def test_the_writer_outlasts_the_signals_that_end_a_job():
    with Running(*steps("leak 1 say ready listen leak 2"), env=preloaded()) as job:
        job.hear("ready")
        writer = wait_for(writer_of)
        wait_for(lambda: Path(TRACE).stat().st_size)
        for number in signal.SIGINT, signal.SIGHUP, signal.SIGTERM, signal.SIGTSTP:
            os.kill(writer, number)
        assert job.finish() == ("", "")
    assert files() == [TRACE]


@pytest.mark.parametrize("ending, status", [("exit 0", 0), ("kill", -9)])
def test_a_slow_writer_does_not_lengthen_the_run(ending, status):
    with Running(*steps(f"leak 1 say ready listen say ending {ending}"), env=preloaded()) as job:
        job.hear("ready")
        summary()
        writer = wait_for(writer_of)
        os.kill(writer, signal.SIGSTOP)
        told = time.time_ns()
        job.go_on()
        job.hear("ending")
        wait_for(lambda: sleeps_or_has_ended(job.pid))  # an exit sleeps until the writer is done
        resumed = time.time_ns()
        os.kill(writer, signal.SIGCONT)
        job.finish(status)
    summary()
    ended = int(meta("start_unix_ns")) + int(meta("end_ns"))
    assert ended < resumed and (status or ended > told)


def test_the_writer_holds_none_of_the_programs_descriptors():
    program = ["sh", "-c", 'exec "$@" 7>held', "sh", *steps("leak 1 say ready listen")]
    with Running(*program, env=preloaded()) as job:
        job.hear("ready")
        wait_for(lambda: Path(TRACE).stat().st_size)
        held = [os.path.realpath(link) for link in Path(f"/proc/{writer_of()}/fd").iterdir()]
        assert held and not [name for name in held if name.endswith("held") or "pipe:" in name]
        job.finish()


def test_a_stalled_writer_costs_counted_events_and_no_false_leak():
    script = (
        f"leak 11 say ready listen churn {MORE_THAN_A_SPOOL} leak 200 say over listen leak 3000"
    )
    with Running(*steps(script), env=preloaded()) as job:
        job.hear("ready")
        summary()
        writer = wait_for(writer_of)
        os.kill(writer, signal.SIGSTOP)
        job.go_on()
        job.hear("over")
        os.kill(writer, signal.SIGCONT)
        summary()
        assert "stalled" in job.finish()[1]
    found = summary()
    assert found["leaked_bytes"] == 3211
    assert found["lost_events"] == 2 * MORE_THAN_A_SPOOL + 3 - query(CALLS)[0][0] > 0
    assert query("SELECT sum(lost) FROM gaps") == [(found["lost_events"],)]
    assert gpuheap("check", TRACE, status=None).returncode


def test_a_reader_that_holds_the_trace_costs_nothing():
    script = f"leak 1 say ready listen churn {MORE_THAN_A_SPOOL} say over listen"
    with Running(*steps(script), env=preloaded()) as job:
        job.hear("ready")
        assert summary()["ended"] == "running"
        with contextlib.closing(sqlite3.connect(TRACE)) as db:
            db.execute("BEGIN")
            assert db.execute(CALLS).fetchall() == [(1,)]
            job.go_on()
            job.hear("over")
        assert job.finish() == ("", "")
    assert (query(CALLS), meta("lost_events")) == ([(2 * MORE_THAN_A_SPOOL + 1,)], "0")


def test_a_writer_that_cannot_write_leaves_its_events_for_later():
    with Running(*steps("leak 1 say ready listen churn 20000"), env=preloaded()) as job:
        job.hear("ready")
        summary()
        resource.prlimit(wait_for(writer_of), resource.RLIMIT_FSIZE, (200_000, 200_000))
        assert "incomplete" in job.finish()[1]
    assert (summary()["lost_events"], query(CALLS)) == (0, [(40001,)])


def test_a_full_disk_stops_nothing_and_the_loss_is_shown():
    Path("disk").mkdir()
    mount = 'mount -t tmpfs -o size=1500k none disk && cd disk && "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if run(*on_small_disk, "true", status=None).returncode:
        pytest.skip("cannot mount a file system")
    then_check = ["sh", "-c", f'"$@" && ! "$0" check {TRACE}', GPUHEAP]
    result = run(*on_small_disk, *then_check, *RUN, *steps("churn 100000 say done"))
    assert result.stdout.startswith("done\n")
    assert "No space left on device" in result.stderr
    assert " lost" in result.stderr


def test_a_removed_folder_stops_nothing_and_the_loss_is_shown():
    Path("out").mkdir()
    script = f"leak 1 say ready listen churn {MORE_THAN_A_SPOOL} say done"
    with Running(*RUN, "-o", "out/t", *steps(script)) as job:
        job.hear("ready")
        summary("out/t")
        shutil.rmtree("out")
        output, errors = job.finish()
    assert output == "done\n"
    lost = int(errors.split("at least ")[1].split()[0])
    assert 2 * MORE_THAN_A_SPOOL <= lost < 2 * MORE_THAN_A_SPOOL + 100


@pytest.mark.parametrize("launcher", [[], RUN], ids=["bare", "run"])
def test_a_program_may_close_every_descriptor(launcher):
    run(
        *launcher, *steps("close leak 1 close churn 500 close"), env={} if launcher else preloaded()
    )
    assert (query(CALLS), meta("ended")) == ([(1001,)], "exit 0")


def test_a_forked_child_neither_writes_to_nor_ends_its_parents_trace():
    run(*steps("leak 1 fork exit 4 leak 2"), env=preloaded())
    assert (query(CALLS), meta("ended"), files()) == ([(2,)], "exit 0", [TRACE])


def test_files_are_private_and_hold_no_environment():
    secret = b"hunter2-is-the-password"
    Path("spools").mkdir()
    command = ["sh", "-c", 'umask 0; exec "$@"', "sh", GPUHEAP, "run", "--simulate", "-o", TRACE]
    program = steps("leak 1 say ready listen")

    def check(*paths):
        for path in map(Path, paths):
            assert stat.S_IMODE(path.stat().st_mode) == 0o600, path
            assert secret not in path.read_bytes()

    with Running(*command, "--spool-dir=spools", *program, env={"TOKEN": secret.decode()}) as job:
        job.hear("ready")
        check(TRACE, f"{TRACE}.spool")
        job.finish()
    check(TRACE, "trace.html")
    assert (files(), files("spools")) == (["spools", "trace.html", TRACE], [])
