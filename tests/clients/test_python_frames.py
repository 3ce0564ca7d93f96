"""Python frames, against Python's own traceback, through the device API's cpu back end."""

import collections
import gzip
import itertools
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from clients.interpreters import conda_python
from harness import LIBRARY, SOURCE, gpuheap, line_of, query, run

CLIENT = SOURCE / "tests" / "clients" / "frames_client.py"
VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]
MAX_DEPTH = 512


def long(*values):
    return [pytest.param(value, marks=pytest.mark.long) for value in values]


def interpreter(name):
    if name == "own":
        return sys.executable
    if name[0] == "3":
        return conda_python(name)
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


# Debian's has the interpreter in the executable, where most others have it in libpython.
@pytest.fixture(params=["own", "/usr/bin/python3", *long(*VERSIONS)])
def python(request):
    return interpreter(request.param)


def record(python, *cases, output="trace.sqlite"):
    environment = {"GPUHEAP_BACKEND": "cpu", "GPUHEAP_OUTPUT": output}
    return run(python, "-B", CLIENT, LIBRARY, *cases, env=environment)


def stacks(trace="trace.sqlite"):
    """By size: (function, file, line, module), innermost first."""
    found = collections.defaultdict(list)
    for size, *frame in query(
        "SELECT bytes, function, file, line, module FROM allocations"
        " JOIN stack_frames USING (stack_id) WHERE bytes < 1 << 20 ORDER BY id, depth",
        trace=trace,
    ):
        found[size].append(frame)
    return found


def assert_like_traceback(expected, trace="trace.sqlite"):
    # From 3.11 we have qualified names, and traceback has their last parts.
    ours = {
        str(size): [[f[0].split(".")[-1], f[1], f[2]] for f in frames if f[3] == "<python>"]
        for size, frames in stacks(trace).items()
    }
    assert ours and ours == {size: frames[:MAX_DEPTH] for size, frames in expected.items()}


def test_every_kind_of_frame_is_as_traceback_has_it(python):
    kinds = "plain objects generators callback recompiled long_and_foreign threads traced deep"
    result = record(python, *kinds.split())
    assert result.stderr == ""
    assert_like_traceback(json.loads(result.stdout)["stacks"])
    version = run(python, "-V").stdout.split()[1]
    meta = dict(query("SELECT * FROM meta"))
    assert (meta["python"], meta["python_frames"]) == (version, "1")


def test_native_frames_keep_their_places_and_the_interpreters_are_gone(python):
    record(python, "callback")
    (frames,) = stacks().values()
    names = [
        function.split(".")[-1] if module == "<python>" else re.split("[.-]", Path(module).name)[0]
        for function, _, _, module in frames
    ]
    order = [name for name, _ in itertools.groupby(names)]
    start = order.index("<module>") + 1
    assert order[start] == "libc"
    assert [name for name in order[:start] if name not in ("libffi", "_ctypes")] == [
        *("take_block", "compare", "libc", "search", "callback", "<module>")
    ]
    assert order[0] == order[order.index("libc") + 1] == "libffi"


def test_code_that_is_compiled_again_adds_no_stacks():
    record(sys.executable, "recompiled")
    ((count,),) = query("SELECT count(DISTINCT stack_id) FROM allocations")
    assert 12 <= count < 30  # there are 12 places; the interpreter's own frames vary a little


def test_a_forked_child_describes_its_frames_again(python):
    child = json.loads(record(python, "forked", output="%p.sqlite").stdout.splitlines()[0])
    assert_like_traceback(child["stacks"], f"{child['pid']}.sqlite")


def test_a_thread_that_python_does_not_know_has_native_frames(python):
    record(python, "foreign_thread")
    modules = query(
        "SELECT module FROM events JOIN stack_frames USING (stack_id) WHERE kind = 'free'"
    )
    assert modules and all("libc" in module for (module,) in modules)


def test_threads_may_allocate_while_the_interpreter_shuts_down(python):
    assert_like_traceback(json.loads(record(python, "shutdown").stdout)["stacks"])


@pytest.mark.parametrize(
    "name, why",
    [
        pytest.param("3.9", "not a release of CPython 3.10 to 3.14", marks=pytest.mark.long),
        pytest.param("3.14t", "a free-threaded build", marks=pytest.mark.long),
        pytest.param("python3-dbg", "a debug build", marks=pytest.mark.long),
    ],
)
def test_another_interpreter_gets_native_frames(name, why):
    result = record(interpreter(name), "plain", "threads")
    assert re.fullmatch(
        rf"gpuheap: stacks will not show the frames of Python 3\.\d+\.\d+: it is {why}\n",
        result.stderr,
    )
    assert all(
        any("python" in f[3] for f in frames) and not any(f[3] == "<python>" for f in frames)
        for frames in stacks().values()
    )
    assert query("SELECT value FROM meta WHERE key = 'python_frames'") == [("0",)]


@pytest.mark.parametrize(
    "version, why",
    [
        ("3.15.0", "it is not a release of CPython 3.10 to 3.14"),
        ("3.14.0b1", "it is not a release of CPython 3.10 to 3.14"),
        ("3.12.1", "its structures are not CPython's"),
    ],
)
def test_an_unknown_interpreter_is_named_once_and_left_alone(version, why):
    Path("host.c").write_text(
        f'const char *Py_GetVersion(void) {{ return "{version} (main)"; }}\n'
        "int gpuheap_alloc_device(void **, unsigned long);\n"
        "int main(void) { void *p; gpuheap_alloc_device(&p, 1); gpuheap_alloc_device(&p, 2); }"
    )
    run("cc", "-rdynamic", "host.c", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    result = run("./a.out", env={"GPUHEAP_BACKEND": "cpu", "GPUHEAP_OUTPUT": "trace.sqlite"})
    assert result.stderr == f"gpuheap: stacks will not show the frames of Python {version}: {why}\n"
    assert [frames[0][0] for frames in stacks().values()] == ["main", "main"]
    assert f"this build of Python {version}." in gpuheap("summary", "trace.sqlite").stdout


@pytest.mark.parametrize("version", long(*VERSIONS))
def test_the_layout_is_that_of_the_headers(version):
    headers = conda_python(version).parent.parent / "include" / f"python{version}"
    run("cc", "-w", f"-I{headers}", CLIENT.with_name("python_layout.c"))
    table = (SOURCE / "src" / "record" / "python" / "layout.c").read_text()
    (row,) = re.findall(rf"^ +\{{{version[2:]}, .*\n.*", table, re.MULTILINE)
    assert re.findall(r"\d+", row) == run("./a.out").stdout.split()


def test_every_view_and_export_shows_the_line():
    record(sys.executable, "callback")
    line = line_of(CLIENT, "the allocating line")
    site = f"take_block at frames_client.py:{line}"
    assert site in gpuheap("summary", "trace.sqlite").stdout
    assert site in gpuheap("check", "trace.sqlite", "--max-leaked", "0", status=3).stdout
    assert site in gpuheap("top", "trace.sqlite").stdout
    assert site in gpuheap("summary", "trace.sqlite", "--json").stdout
    folded = gpuheap("export", "trace.sqlite", "--format", "folded").stdout
    assert re.search(
        rf";<module> at frames_client.py:\d+;callback at .*search at .*;{site}", folded
    )
    for name in "perfetto", "pprof":
        gpuheap("export", "trace.sqlite", "--format", name, "-o", name)
        data = Path(name).read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        assert b"frames_client.py" in data and b"take_block" in data
