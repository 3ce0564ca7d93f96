"""The Python package, python/gpuheap."""

import html
import os
import re
import sys
import textwrap
from pathlib import Path

import pytest
from clients.interpreters import conda_python
from clients.launch import FOLDER
from harness import BUILD, SOURCE, gpuheap, query, run
from system.steps import summary

ENVIRONMENT = {
    "PYTHONPATH": f"{SOURCE / 'python'}:{FOLDER}",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1,
    "PATH": f"{BUILD}:{os.environ['PATH']}",
}
PYTEST = ["-m", "pytest", "-p", "gpuheap.pytest_plugin", "-p", "no:cacheprovider", "-rA"]
RUN = ["run", "--simulate=memory=1G", "--no-report", "-o", "trace.sqlite"]
MIB = 1 << 20


def write(text, name="script.py"):
    Path(name).write_text("import gpuheap, fake_gpu as gpu\n" + textwrap.dedent(text).lstrip("\n"))
    return name


def recorded(*arguments, python=sys.executable, **options):
    return gpuheap(*RUN, python, "-B", *arguments, env=ENVIRONMENT, **options)


def bare(*arguments, **options):
    return run(sys.executable, "-B", *arguments, env=ENVIRONMENT, **options)


def test_phases_cover_every_thread_and_end_on_an_exception():
    recorded(write("""
        import threading

        @gpuheap.phase("löad <b>")
        def load():
            gpu.free(gpu.malloc(1000))

        load(), load()
        try:
            with gpuheap.phase("work"):
                thread = threading.Thread(target=lambda: gpu.free(gpu.malloc(300)))
                thread.start(), thread.join()
                raise KeyError
        except KeyError:
            gpu.free(gpu.malloc(7))
    """))  # fmt: skip
    phases = {p["name"]: (p["ranges"], p["allocated_bytes"]) for p in summary()["phases"]}
    assert phases == {"löad <b>": (2, 2000), "work": (1, 300)}


@pytest.mark.parametrize("body", ["gpuheap.step(); work()", "work(); gpuheap.step()"])
def test_marks_set_the_steps_and_cupys_arrays_are_seen(body):
    recorded(write(f"""
        gpu.stand_in_for_cupy()
        gpuheap.watch_cupy(), gpuheap.watch_cupy()
        pool = gpu.Pool(64 << 20)
        def work():
            for _ in range(3):
                pool.free(pool.malloc(100))
                pool.malloc(1 << 20)
        for _ in range(5):
            {body}
        pool.malloc(1 << 40)
    """))  # fmt: skip
    figures = summary()
    assert (figures["steps"]["count"], figures["steps"]["source"]) == (5, "marks")
    assert figures["peak_tensor_bytes"] == 15 * MIB
    (growth,) = [finding for finding in figures["findings"] if finding["kind"] == "growth"]
    assert (growth["bytes_per_iteration"], growth["bytes"]) == (3 * MIB, 15 * MIB)
    assert query(
        "SELECT framework, bytes, count(*), count(free_ns), count(allocation_id)"
        " FROM suballocations GROUP BY 1, 2"
    ) == [("cupy", 512, 15, 15, 15), ("cupy", MIB, 15, 0, 15)]
    assert query("SELECT bytes FROM events WHERE kind = 'framework_oom'") == [(1 << 40,)]


def test_figures_tables_and_the_report_so_far():
    output = recorded(write("""
        try:
            gpuheap.figures()
        except gpuheap.NotRecordingError as error:
            print(error)
        kept = gpu.malloc(5000)
        print(gpuheap.figures().peak_live_bytes)
        gpu.free(gpu.malloc(1 << 20))
        figures, trace = gpuheap.figures(), gpuheap.current_trace()
        print(figures.peak_live_bytes, figures.peak_tensor_bytes, figures.simulated)
        blocks = trace.table("allocations").merge(trace.table("sites"), on="stack_id")
        print(blocks["bytes"].tolist(), blocks["line"].tolist(), blocks["free_ns"].dtype)
        print(list(trace.table("suballocations").columns[:2]))
        try:
            trace.table('sites"; --')
        except gpuheap.TraceError as error:
            print(str(error).split(": ", 1)[1])
        open("cell.html", "w").write(trace._repr_html_())
    """)).stdout  # fmt: skip
    assert output.splitlines() == [
        "there is no trace yet: this process has not used a GPU",
        "5000",
        f"{5000 + MIB} None True",
        f"[5000, {MIB}] [6, 8] Int64",
        "['id', 'allocation_id']",
        'no such table: sites"; --',
    ]
    page = re.fullmatch(
        r'<iframe [^>]* srcdoc="([^"<>]*)"></iframe>', Path("cell.html").read_text()
    )
    assert html.unescape(page[1]).lower().startswith("<!doctype html>") and "script.py" in page[1]

    Path("notes.txt").write_text("not a trace")
    later = write("""
        print([(f.kind, f.line) for f in gpuheap.Trace("trace.sqlite").figures().findings])
        gpuheap.Trace("notes.txt").table("sites")
    """, "later.py")  # fmt: skip
    result = bare(later, status=1)
    assert result.stdout == "[('leak', 6)]\n"
    assert re.search(r"TraceError: gpuheap: .*notes.txt", result.stderr)


def test_without_the_library_each_call_says_what_to_do():
    script = write("""
        with gpuheap.phase("a"):
            for _ in range(3):
                gpuheap.step()
        gpuheap.watch_cupy()
        gpuheap.figures()
    """)
    advice = (
        "gpuheap is not preloaded in this process: start it with `gpuheap run python script.py`"
    )
    stderr = bare(script, status=1).stderr
    assert re.findall(rf"script.py:(\d): NotRecordingWarning: gpuheap.(\w+).*{advice}", stderr) == [
        ("2", "phase"),
        ("4", "step"),
        ("5", "watch_cupy"),
    ]
    assert stderr.endswith(f"NotRecordingError: {advice}\n")
    notebook = "import sys, gpuheap; sys.modules['ipykernel'] = sys; gpuheap.current_trace()"
    assert "gpuheap run jupyter lab" in bare("-c", notebook, status=1).stderr
    unrecorded = gpuheap(
        "run", "--no-record", sys.executable, "-B", script, env=ENVIRONMENT, status=1
    )
    assert "leave out --no-record" in unrecorded.stderr


BUDGETS = """
    import pytest

    @pytest.mark.gpu_budget("3M")
    def test_within():
        for _ in range(5):
            gpu.free(gpu.malloc(3 << 20))

    @pytest.fixture
    def weights():
        return gpu.malloc(50 << 20)

    @pytest.mark.gpu_budget(size="4.5MiB")
    def test_over(weights):
        gpu.free(weights)
        gpu.free(gpu.malloc(4 << 20))
        small = gpu.malloc(2 << 20)
        gpu.free(gpu.malloc(3 << 20))

    @pytest.mark.gpu_budget("lots")
    def test_mistyped():
        pass

    @pytest.mark.gpu_budget(0)
    def test_failing():
        assert not gpu.malloc(1)
"""


def outcomes(output):
    return {
        name: word for word, name in re.findall(r"^(PASSED|FAILED) \S+::test_(\w+)", output, re.M)
    }


def test_the_marker_fails_a_test_over_its_budget_and_names_the_lines():
    output = recorded(*PYTEST, write(BUDGETS, "test_it.py"), status=1).stdout
    assert outcomes(output) == {"within": "PASSED"} | dict.fromkeys(
        ["over", "mistyped", "failing"], "FAILED"
    )
    assert re.search(
        r"held 5.00 MiB on GPU 0, which is 512.00 KiB over its budget of 4.50 MiB. .*\n"
        r" +3.00 MiB  \S+/test_it.py:18 in test_over\n +2.00 MiB  \S+/test_it.py:17 in test_over\n",
        output,
    )
    assert "'lots' is not a size" in output and "assert not" in output


def test_the_marker_without_the_library_warns():
    tests = write("import pytest\n@pytest.mark.gpu_budget(1)\ndef test_it(): pass", "test_it.py")
    assert "not checked, as gpuheap is not preloaded" in bare(*PYTEST, tests).stdout
    strict = bare(*PYTEST, "-W", "error::gpuheap.NotRecordingWarning", tests, status=1)
    assert "`gpuheap run python -m pytest`" in strict.stdout


@pytest.mark.torch
def test_the_marker_counts_tensors_and_not_segments():
    tests = write("""
        import pytest, torch

        @pytest.mark.gpu_budget("1M")
        @pytest.mark.parametrize("mib", [1, 30])
        def test_it(mib):
            torch._C._accelerator_setAllocatorSettings("expandable_segments:True")
            torch.empty(mib << 20, dtype=torch.uint8, device="cuda")
    """, "test_it.py")  # fmt: skip
    output = recorded(*PYTEST, tests, status=1).stdout
    assert "1 failed, 1 passed" in output
    assert re.search(r"held 30.00 MiB .*\n +30.00 MiB  \S+/test_it.py:8 in test_it\n", output)


VERSIONS = [pytest.param(f"3.{minor}", marks=pytest.mark.long) for minor in range(10, 15)]


@pytest.mark.parametrize("version", ["own", *VERSIONS])
def test_a_free_says_whether_the_cycle_collector_or_the_exit_caused_it(version):
    script = write("""
        import gc
        gpu.stand_in_for_cupy(), gpuheap.watch_cupy()
        pool = gpu.Pool(1 << 20)
        class Array:
            def __init__(self, blocks, cyclic):
                (hook,) = gpu.MemoryHook.active
                address, size = pool.malloc(512 * blocks)
                self.free = hook.free_preprocess
                self.block = dict(device_id=0, mem_ptr=address, mem_size=size)
                self.me = cyclic and self
            def __del__(self):
                self.free(**self.block)
        Array(1, False)
        Array(2, True)
        gc.collect()
        held = Array(3, True)
        Array(4, True)
    """)
    recorded(script, python=sys.executable if version == "own" else conda_python(version))
    assert query("SELECT bytes / 512, reason FROM events WHERE kind = 'subfree' ORDER BY 1") == [
        (1, None),
        (2, "cycle_collector"),
        (3, "exit"),
        (4, "cycle_collector"),
    ]
