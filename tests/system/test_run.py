"""gpuheap run and gpuheap info."""

import contextlib
import os
import pty
import shutil
import signal
import sys
from pathlib import Path

import pytest
from harness import BUILD, GPUHEAP, LIBRARY, SIM, gpuheap, line_of, preloaded, query, run
from system.steps import (
    RUN,
    STEPS,
    TRACE,
    Running,
    files,
    meta,
    steps,
    summary,
    wait_for,
    writer_of,
)


def test_a_run_leaves_a_summary_a_trace_and_a_report():
    result = gpuheap("run", "--simulate", *steps("churn 50 leak 4096 say done"))
    page, trace = files()
    assert trace == f"gpuheap.steps.{meta('pid', trace)}.sqlite"
    assert page == trace.replace(".sqlite", ".html")
    assert result.stdout == "done\n"
    assert f"steps.c:{line_of('tests/programs/steps.c', '/* the leak */')}" in result.stderr
    assert result.stderr.endswith(f"gpuheap: trace: {trace}\ngpuheap: report: {page}\n")
    assert meta("ended", trace) == "exit 0"


def test_a_bare_preload_leaves_the_same_trace():
    run(*RUN, *steps("churn 20 leak 7 exit 3"), status=3)
    run(*steps("churn 20 leak 7 exit 3"), env=preloaded(trace="bare.sqlite"), status=3)
    assert files() == ["bare.sqlite", TRACE]
    sql = "SELECT kind, bytes, stack_id FROM events WHERE kind != 'sample' ORDER BY id"
    assert query(sql) == query(sql, trace="bare.sqlite") != []
    assert meta("ended", "bare.sqlite") == meta("ended") == "exit 3"


def test_options_reach_the_library_and_beat_variables():
    variables = {"GPUHEAP_POOL": "blocks", "GPUHEAP_FREE": "async"}
    run(*RUN, "--pool", "off", "--max-trace-size=1.5M", "--", *steps("churn 9"), env=variables)
    assert (meta("pool"), meta("free"), meta("max_trace_size")) == ("off", "async", "1572864")


def test_no_record_writes_nothing():
    (line,) = run(*RUN, "--no-record", *steps("churn 9")).stderr.splitlines()
    assert "on the simulated device" in line
    assert files() == []


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        (["run"], 2, "no program"),
        (["run", "./absent"], 127, "./absent: No such file"),
        (["run", "/"], 126, "Permission denied"),
        (["run", "--bogus", "true"], 2, "'--bogus' is not an option"),
        (["run", "--pool"], 2, "--pool needs a value"),
        (["run", "--pool", "big", "true"], 2, "--pool: 'big'"),
        (["run", "--cache-limit", "12X", "true"], 2, "--cache-limit: '12X' is not a size"),
        (["run", "-o", "%z", "true"], 2, "--output: '%z'"),
        (["run", "--simulate=devices=x", "true"], 2, "--simulate: "),
        (["run", "-o", "absent/t", "echo", "ran"], 1, "absent/t: No such file"),
        (["run", "-o", "/proc/t", "echo", "ran"], 1, "cannot write the trace /proc/t"),
        (["run", "-o", ".", "echo", "ran"], 1, "it is a folder"),
        (["run", "--spool-dir", "absent", "echo", "ran"], 1, "absent: No such file"),
        (["info", "more"], 2, "'more'"),
        (["bogus"], 2, "'bogus' is not a command"),
    ],
)
def test_bad_input_gets_one_line(arguments, status, cause):
    result = gpuheap(*arguments, status=status)
    (line,) = result.stderr.splitlines()
    assert cause in line
    assert (result.stdout, files()) == ("", [])


def test_a_special_file_is_no_output_and_gets_no_neighbour():
    os.mkfifo(TRACE)
    assert "is not a regular file" in run(*RUN, *steps("leak 1"), status=1).stderr
    assert "is not a regular file" in run(*steps("leak 1"), env=preloaded()).stderr
    assert files() == [TRACE]


def test_a_bad_variable_is_named():
    result = gpuheap("run", "true", env={"GPUHEAP_FILL": "ones"}, status=2)
    assert "GPUHEAP_FILL: 'ones'" in result.stderr


def test_every_command_that_the_help_lists_has_its_own():
    listed = [line.split()[0] for line in gpuheap("--help").stdout.splitlines() if line[:2] == "  "]
    assert listed == [
        "run",
        "report",
        "summary",
        "check",
        "diff",
        "export",
        "import",
        "replay",
        "top",
        "info",
    ]
    for command in listed:
        assert f"gpuheap {command}" in gpuheap(command, "--help").stdout


def test_the_program_keeps_its_arguments_streams_and_descriptors():
    script = 'cat; echo "$@"; ls /proc/self/fd; grep -E "^Sig(Blk|Ign)" /proc/self/status'
    command = ["sh", "-c", script, "sh", "--pool", "a b", "-o"]
    assert gpuheap("run", *command, input="in\n").stdout == run(*command, input="in\n").stdout


def test_closed_streams_stay_closed_and_harm_no_file():
    run("sh", "-c", '"$@" <&- >&- 2>&-', "sh", *RUN, *steps("leak 5"))
    assert summary()["leaked_bytes"] == 5


def test_an_existing_preload_stays_first():
    result = gpuheap("run", "printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"})
    assert result.stdout == f"libm.so.6:{LIBRARY.resolve()}\n"


@pytest.mark.parametrize("how, number", [("kill", 9), ("segv", 11), ("abort", 6)])
def test_it_dies_as_the_program_did(how, number):
    run(*RUN, *steps(f"die {how} 1000"), status=-number)
    assert meta("ended") == f"signal {signal.Signals(number).name}"


def test_it_sees_an_exit_that_ran_no_handler():
    run(*RUN, *steps("die _exit 1000"), status=signal.SIGALRM)
    assert meta("ended") == "exit 14"


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_program_once(send):
    with Running(*RUN, *steps("leak 1 signals say ready listen")) as job:
        job.hear("ready")
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGINT:
            send(job.pid, number)
            job.hear(f"caught {number:02}")
            # Signals are passed on in rounds, so a second copy would come no later than this one.
            os.kill(job.pid, signal.SIGUSR1)
            job.hear(f"caught {signal.SIGUSR1:02}")
        assert job.finish()[0] == ""


def read_terminal(terminal, until=None):
    """What the terminal shows up to that text, or until every process has closed it."""
    shown = b""
    with contextlib.suppress(OSError):
        while not (until and until in shown) and (more := os.read(terminal, 4096)):
            shown += more
    return shown


def test_control_c_ends_the_program_and_not_the_writer():
    pid, terminal = pty.fork()
    if not pid:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(GPUHEAP, [str(word) for word in RUN + steps("leak 77 say ready listen")])
    assert b"ready" in read_terminal(terminal, until=b"ready\r\n")
    os.write(terminal, b"\x03")
    assert b"trace: trace.sqlite" in read_terminal(terminal)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGINT
    os.close(terminal)
    assert (files(), meta("ended")) == ([TRACE], "signal SIGINT")


def test_killing_it_kills_the_program_and_leaves_the_trace():
    with Running(*RUN, *steps("leak 77 say ready listen")) as job:
        job.hear("ready")
        wait_for(writer_of)
        job.kill()
        assert job.stdout.read() == ""
    wait_for(lambda: files() == [TRACE])
    assert query("SELECT bytes FROM allocations") == [(77,)]


def test_relative_paths_hold_after_a_chdir():
    for folder in "100%", "100%/away", "100%/spools":
        Path(folder).mkdir()
    run(*RUN, "--spool-dir", "spools", *steps("chdir away leak 1"), cwd="100%")
    assert files("100%") == ["away", "spools", TRACE]
    assert files("100%/away") == files("100%/spools") == []


def test_children_get_their_own_traces_and_share_a_report():
    program = steps("fork leak 1 exit 5 leak 20 exec leak 300")
    result = gpuheap("run", "--simulate", "-o", TRACE, *program)
    traces = [TRACE, "trace.1.sqlite", "trace.2.sqlite"]
    assert files() == sorted([*traces, "trace.html"])
    assert [query("SELECT bytes FROM allocations", trace=t) for t in traces] == [
        [(1,)],
        [(20,)],
        [(300,)],
    ]
    assert [meta("ended", trace) for trace in traces] == ["exit 5", "exec", "exit 0"]
    assert result.stderr.count("report: ") == 1


def test_a_daemon_does_not_hold_up_the_run():
    with Running(*RUN, *steps("daemon leak 1 listen leak 2 exit 0 listen")) as job:
        wait_for(Path(f"{TRACE}.spool").exists)
        wait_for(lambda: summary()["allocations"])
        os.kill(int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()[0]), 15)
        assert job.wait() == -15
        assert "still runs" in job.stderr.read()
        job.stdin.close()
    wait_for(lambda: files() == [TRACE])
    assert query("SELECT bytes FROM allocations") == [(1,), (2,)]


def test_an_installation_with_spaces_and_colons_works(tmp_path):
    home = tmp_path / "my tools:v1"
    (home / ".libs").mkdir(parents=True)
    shutil.copy(GPUHEAP, home)
    shutil.copy(LIBRARY, home / ".libs" / "libgpuheap.so.0")
    shutil.copytree(
        SIM, home / SIM.relative_to(BUILD), ignore=shutil.ignore_patterns("*.o", "*.a", "*.la")
    )
    run(home / "gpuheap", *RUN[1:], *steps("leak 9"), env={"TMPDIR": tmp_path})
    assert summary()["leaked_bytes"] == 9


def test_silence_is_explained():
    assert "did not use CUDA" in run(*RUN, "true").stderr
    Path("empty.c").write_text("int main(void) { return 0; }")
    if not run("cc", "-static", "empty.c", status=None).returncode:
        assert "statically linked" in run(*RUN, "./a.out").stderr


@pytest.mark.parametrize(
    "script, status, reason",
    [("kill -SEGV $$", -11, "ended by signal SIGSEGV before"), ("exit 4", 4, "failed (exit 4)")],
)
def test_silence_after_a_failure_is_put_down_to_that(script, status, reason):
    assert reason in run(*RUN, "sh", "-c", f"ulimit -c 0; {script}", status=status).stderr


def test_silence_is_put_down_to_a_spool_that_could_not_be_made():
    Path("spools").mkdir()
    program = ["sh", "-c", 'rmdir spools && "$@"', "sh", *steps("leak 1")]
    last = run(*RUN, "--spool-dir=spools", *program).stderr.splitlines()[-1]
    assert "no GPU allocation was seen" in last and "cannot create the spool" in last


def test_silence_is_put_down_to_a_library_that_cannot_start_on_the_simulator():
    # What NVIDIA's static runtime does first.
    ask = "import ctypes as c; b = c.c_buffer(16); c.CDLL('libcuda.so.1').cuGetExportTable(b, b)"
    last = run(*RUN, sys.executable, "-S", "-c", ask).stderr.splitlines()[-1]
    assert "was seen: the program uses a library that has NVIDIA's runtime built in" in last


def test_silence_is_put_down_to_a_daemon():
    os.mkfifo("gate")
    result = run(*RUN, "sh", "-c", "(read line <gate) >/dev/null 2>&1 & echo $!")
    Path("gate").write_text("\n")
    assert f"left process {result.stdout.strip()} running" in result.stderr


def test_a_trace_that_exec_ended_does_not_take_the_next_programs_status():
    run(*RUN, *steps("leak 1 exec exit 4"), status=4)
    assert meta("ended") == "exec"


def test_a_static_runtime_is_told_how_to_use_the_simulator():
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    Path("app.c").write_text("int cudaFree(void *); int main(void) { return !!cudaFree(0); }")
    run("nvcc", "app.c")
    run("strip", "a.out")
    assert "nvcc -cudart shared" in run(*RUN, "./a.out", status=None).stderr
    assert "-cudart shared" not in run(*RUN, STEPS).stderr


def test_info_lists_the_simulated_devices():
    lines = gpuheap("info", "--simulate=devices=2,memory=16G").stdout.splitlines()
    found = {line[:11].strip(): line[11:] for line in lines}
    assert "Simulated" in found["device 1"] and "16.0 GiB" in found["device 1"]
    assert "device 2" not in found
    assert str(SIM) in found["driver"] and str(SIM) in found["CUPTI"]


def test_info_says_whether_there_is_a_driver():
    load = "import ctypes; ctypes.CDLL('libcuda.so.1')"
    missing = run(sys.executable, "-c", load, status=None).returncode != 0
    assert ("driver     not found" in gpuheap("info").stdout) == missing
