"""The commands on a program that is still running, and then killed."""

import contextlib
import os
import pty
import re
import subprocess

import pytest
from harness import GPUHEAP, PROGRAMS, gpuheap, line_of, preloaded, query, run
from system.reports import HOUR, SECOND, summary
from system.steps import wait_for

SERVER = PROGRAMS / "report_server.shared"
LEAK = line_of("tests/programs/report_server.c", "/* the slow leak */")


@contextlib.contextmanager
def serving(program=SERVER, until_ns=1):
    environment = os.environ | {name: str(value) for name, value in preloaded().items()}
    with subprocess.Popen([program], env=environment, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline() == b"ready\n"
            wait_for(lambda: summary("trace.sqlite")["until_ns"] >= until_ns, pause=0.2)
            yield server
        finally:
            server.kill()


def test_a_slow_leak_is_named_while_it_runs_and_after_a_kill():
    with serving(until_ns=4 * SECOND):
        running = summary("trace.sqlite")
    killed = summary("trace.sqlite")
    assert running["ended"] == "running" != killed["ended"]
    ((leaked, span),) = query(
        "SELECT sum(bytes), max(alloc_ns) - min(alloc_ns) FROM allocations WHERE bytes = 1024"
    )
    for result in (running, killed):
        (growth,) = [f for f in result["findings"] if f["kind"] in ("leak", "growth")]
        assert (growth["kind"], growth["site"]["line"]) == ("growth", LEAK)
        assert growth["bytes_per_hour"] == pytest.approx(leaked / span * HOUR, rel=0.3)


def test_top_follows_until_the_program_ends():
    counts = []
    with serving() as server:
        command = [GPUHEAP, "top", "trace.sqlite", "--interval=100ms"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as top:
            for line in top.stdout:
                if row := re.search(rf"([\d,]+) +[\d,]+  main at report_server.c:{LEAK}$", line):
                    counts.append(int(row[1].replace(",", "")))
                if len(set(counts)) == 3:
                    server.kill()
    assert top.returncode == 0 and len(set(counts)) >= 3 and counts == sorted(counts)
    assert [(counts[-1],)] == query("SELECT count(*) FROM allocations WHERE bytes = 1024")


def test_top_redraws_a_terminal():
    screen, terminal = pty.openpty()
    seen = b""
    with serving() as server:
        command = [GPUHEAP, "top", "trace.sqlite", "--interval=50ms"]
        with subprocess.Popen(command, stdout=terminal):
            os.close(terminal)
            with contextlib.suppress(OSError):  # Reading fails once top has closed the terminal.
                while True:
                    seen += os.read(screen, 65536)
                    if seen.count(b"\x1b[H") >= 2:
                        server.kill()
    os.close(screen)
    assert seen.count(b"\x1b[H") >= 2 and seen.endswith(b"\x1b[?7h")


def test_debug_dir_gives_a_stripped_program_its_lines():
    os.mkdir("symbols")
    run("objcopy", "--only-keep-debug", SERVER, "symbols/server.debug")
    run("strip", "-o", "server", SERVER)
    with serving("./server", until_ns=SECOND // 10):
        pass
    assert "server+0x" in gpuheap("summary", "trace.sqlite").stdout
    assert "report_server.c:" in gpuheap("summary", "trace.sqlite", "--debug-dir=symbols").stdout
