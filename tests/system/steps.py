"""Driving tests/programs/steps.c, for the tests of the command and of the trace."""

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

from harness import GPUHEAP, PROGRAMS, gpuheap, query

STEPS = PROGRAMS / "steps"
HOST = PROGRAMS / "record" / "host.driver"
FAILING = PROGRAMS / "record" / "failing.so"
PLUGIN = PROGRAMS / "record" / "ranges_plugin.so"
TRACE = "trace.sqlite"
RUN = [GPUHEAP, "run", "--simulate", "--no-report", "-o", TRACE]


def steps(text):
    return [STEPS, *text.split()]


def meta(key, trace=TRACE):
    return query("SELECT value FROM meta WHERE key = ?", key, trace=trace)[0][0]


def summary(*arguments):
    return json.loads(gpuheap("summary", "--json", *(arguments or [TRACE])).stdout)


def files(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def wait_for(condition, pause=0.005):
    deadline = time.monotonic() + 240
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return value


def writer_of(trace=TRACE):
    """The pid of a trace's writer, or None."""
    wanted = b"write-trace\0" + bytes(Path(f"{trace}.spool").resolve()) + b"\0"
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cmdline").read_bytes().endswith(wanted):
                return int(process.name)
    return None


class Running(subprocess.Popen):
    """A command in a session of its own, which the test leads through its `say` and `listen`."""

    def __init__(self, *command, env=None):
        clean = {k: v for k, v in os.environ.items() if not k.startswith("GPUHEAP_")}
        super().__init__(
            [str(word) for word in command],
            env=clean | {k: str(v) for k, v in (env or {}).items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def hear(self, word):
        assert self.stdout.readline() == word + "\n"

    def go_on(self):
        self.stdin.write("\n")
        self.stdin.flush()

    def finish(self, status=0):
        """Returns the rest of stdout, and stderr."""
        output = self.communicate()
        assert self.returncode == status, output
        return output

    def __exit__(self, *exception):
        self.kill()
        super().__exit__(*exception)
