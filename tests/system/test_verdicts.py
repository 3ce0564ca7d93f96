"""Nothing is called a leak, healthy, within its budget or fitting unless the trace shows it."""

import json

import pytest
from browser.traces import FREE, GIB, KIB, MIB, MS, OOM, STACK, texts
from harness import PROGRAMS, gpuheap, line_of, missing
from system.reports import SECOND, Trace, findings, summary

SOURCE = "tests/programs/verdicts/situations.c"
TRACE = "trace.sqlite"


def record(situation, settings="memory=8G", status=0):
    """Returns what `run` said."""
    program = PROGRAMS / "verdicts" / "situations.shared"
    options = [f"--simulate={settings}", "--no-report", "-o", TRACE]
    return gpuheap("run", *options, program, situation, status=status).stderr


def line(comment):
    return line_of(SOURCE, f"// {comment}")


def check(*options, status=0):
    return gpuheap("check", TRACE, *options, status=status).stdout


def fits(*options):
    return json.loads(gpuheap("replay", "--json", TRACE, *options).stdout)["fits"]


def test_a_run_that_died_for_memory_needs_what_it_held_and_asked_for():
    said = record("dies_for_memory", status=1)
    assert "needs at least 10.0 GiB" in said and "leak" not in said
    result = summary(TRACE)
    assert (result["needed_bytes"], result["peak_live_bytes"]) == (10 * GIB, 3 * GIB)
    assert (result["leaked_bytes"], result["unfreed_bytes"]) == (0, 3 * GIB)
    assert findings(TRACE) == [("out_of_memory", line("refused"))]
    assert not result["findings"][0]["autopsy"]["recovered"]

    over = check("--max-peak=9G", status=3)
    assert "at least 10.0 GiB" in over and f"situations.c:{line('held at the failure')}" in over
    assert "out of device memory" in check(status=3)
    assert "as far as the run got" in check("--max-peak=10G")
    assert [fits(), fits("--capacity=9G"), fits("--capacity=10G")] == [False, False, True]
    assert "may need more" in gpuheap("replay", TRACE, "--capacity=10G").stdout


def test_replay_leaves_room_for_what_else_was_on_the_recorded_device():
    trace = Trace(ended="exit 1")
    trace.alloc(4 * GIB, trace.site("load", 5))
    trace.run_out(4 * GIB, trace.site("work", 6))
    trace.write()
    assert [fits(), fits("--capacity=8G")] == [False, True]


def test_a_log_that_ends_in_a_failure_does_not_fit():
    log = "Action,Pointer,Size\nallocate,0x10,3000\nallocate failure,(nil),9000000\n"
    for more, fitted in [("", False), ("allocate,0x20,1\n", True)]:
        result = gpuheap("replay", "--json", "--capacity=8M", "-", input=log + more)
        assert json.loads(result.stdout)["fits"] == fitted


def test_a_failure_that_the_program_got_over_is_recovered():
    assert "Out of memory, recovered" in record("halves_its_batch")
    result = summary(TRACE)
    (finding,) = result["findings"]
    assert (finding["count"], finding["autopsy"]["recovered"]) == (2, True)
    assert result["needed_bytes"] is None
    check("--max-peak=6G", "--max-leaked=0")
    assert fits()


@pytest.mark.parametrize(
    "ended, later_line, later, recovered",
    [
        ("signal SIGSEGV", 7, 2, False),
        ("signal SIGSEGV", 7, 40, True),
        ("exit 1", 6, 1, True),
        ("running", 7, 0, False),
        ("running", 7, 1, True),
        ("exit 0", 7, 0, True),
    ],
)
def test_ignoring_an_error_is_no_recovery(ended, later_line, later, recovered):
    trace = Trace(ended=ended)
    trace.event(OOM, 9 * GIB, trace.site("set_up", 6), 8 * GIB, 8 * GIB)
    for _ in range(later):
        trace.temporary(MIB, trace.site("set_up", later_line))
    assert summary(trace.write())["findings"][0]["autopsy"]["recovered"] == recovered


def test_the_last_failure_is_judged_however_many_came_before():
    trace = Trace(ended="exit 1")
    for number in range(40):
        trace.event(OOM, 9 * GIB, trace.site("probe", number), 8 * GIB, 8 * GIB)
        trace.temporary(MIB, trace.site("probe", number))
    trace.event(OOM, 11 * GIB, trace.site("work", 99), 8 * GIB, 8 * GIB)
    assert findings(trace.write())[0] == ("out_of_memory", 99)
    assert summary(TRACE)["needed_bytes"] == 11 * GIB


def test_a_crash_is_neither_healthy_nor_a_leak():
    assert "1.00 GiB in 1 block live when the program failed" in record("crashes", status=None)
    text = gpuheap("summary", TRACE).stdout
    assert "failed (signal SIGABRT)" in text and "healthy" not in text and "leak" not in text
    assert "cannot tell" in check(status=1)
    assert gpuheap("export", TRACE, "--format=folded", "--metric=leaked").stdout == ""


@pytest.mark.parametrize("ended", ["exit 2", "exec"])
def test_a_program_that_never_came_to_its_clean_up_has_no_leak(ended):
    trace = Trace(ended=ended)
    trace.alloc(MIB, trace.site("load", 5))
    result = summary(trace.write())
    assert (result["findings"], result["leaked_bytes"], result["leaks_certain"]) == ([], 0, False)
    assert "healthy" not in result["verdict"]


def test_pinned_and_managed_memory_have_budgets():
    record("leaks_managed_memory")
    assert f"situations.c:{line('managed')}" in check("--max-managed=1G", status=3)
    assert "no budget" not in check("--max-managed=12G", "--max-pinned=8M")
    assert "1 B over" in check("--max-pinned", 8 * MIB - 1, status=3)


def test_stream_ordered_temporaries_are_no_churn():
    record("uses_stream_ordered_temporaries")
    assert (summary(TRACE)["allocations"], findings(TRACE)) == (3000, [])


def test_no_finding_offers_to_save_nothing():
    trace = Trace()
    trace.temporary(KIB, trace.site("warm_up", 4))
    for _ in range(2000):
        trace.temporary(KIB, trace.site("step", 5))
    assert findings(trace.write()) == []


def test_a_helper_is_split_by_its_callers():
    record("shares_a_helper")
    assert [(site["line"], site["at_peak_bytes"]) for site in summary(TRACE)["sites"]] == [
        (line("first caller"), 3 * GIB),
        (line("second caller"), GIB),
        (line("third caller"), 128 * MIB),
    ]
    assert f"situations.c:{line('the helper')} allocates" in gpuheap("summary", TRACE).stdout


def through_helper(path, *sizes, own_lines=(3,)):
    trace = Trace()
    for number, size in enumerate(sizes):
        for own in own_lines:
            stack = trace.stack(("obtain", own), ("take", 8), ("main", 20 + number))
            trace.alloc(size if own == 3 else 1, stack)
    return trace.write(path)


def test_only_a_function_with_one_allocation_is_a_helper():
    assert findings(through_helper("a", MIB, KIB)) == [("leak", 20), ("leak", 21)]
    assert {at for _, at in findings(through_helper("b", MIB, KIB, own_lines=(3, 4)))} == {3, 4}


def test_a_diff_matches_a_helper_that_only_one_run_would_split():
    result = gpuheap("diff", "--json", through_helper("a", MIB), through_helper("b", MIB, KIB))
    (site,) = json.loads(result.stdout)["sites"]
    assert site["new"]["at_peak_bytes"] - site["old"]["at_peak_bytes"] == KIB


def test_each_device_has_figures_of_its_own():
    assert "device 2: peak 1.00 GiB, 1.00 GiB leaked" in record("uses_three_devices", "devices=3")
    lines = [line(f"on device {device}") for device in range(3)]
    gpus = summary(TRACE)["gpus"]
    assert [gpu["leaked_bytes"] for gpu in gpus] == [2 * GIB, 0, GIB]
    assert [[(site["line"], site["at_peak_bytes"]) for site in gpu["sites"]] for gpu in gpus] == [
        [(at, size * GIB)] for at, size in zip(lines, (2, 5, 1), strict=True)
    ]
    assert "2.00 GiB on device 0" in gpuheap("summary", TRACE).stdout

    only = summary(TRACE, "--device=2")
    assert (only["allocations"], only["peak_live_bytes"], only["leaked_bytes"]) == (1, GIB, GIB)
    check("--device=1")
    assert "on device 1" in check("--max-peak=4G", status=3)
    assert "no trace has a device 7" in gpuheap("summary", TRACE, "--device=7", status=1).stderr
    assert "'x' is not the number" in gpuheap("summary", TRACE, "--device=x", status=2).stderr


def keeps(window, step_ns):
    trace, kept = Trace(), []
    weights = trace.alloc(GIB, trace.site("load", 4))
    for step in range(100):
        kept.append(trace.at(step * step_ns).alloc(MIB, trace.site("keep", 5)))
        if len(kept) > window:
            trace.free(kept.pop(0))
    for block in [weights, *kept]:
        trace.free(block)
    trace.write()


@pytest.mark.parametrize("step_ns", [MS, SECOND])
def test_growth_has_a_budget(step_ns):
    keeps(100, step_ns)
    over = check("--max-growth=50M", status=3)
    assert "keep at app.cu:5" in over and ("too brief" in over) == (step_ns == MS)
    check("--max-growth=100M")
    check("--max-growth=0", "--suppress=keep")


def test_warming_up_is_within_any_budget_for_growth():
    keeps(10, SECOND)
    check("--max-growth=0")


def test_what_cubs_cache_holds_is_no_leak():
    program = PROGRAMS / "verdicts" / "cub_user.shared"
    if not program.exists():
        missing("nvcc")
    said = gpuheap("run", "--simulate", "--no-report", "-o", TRACE, program).stderr
    assert "CUB's cache held 256 KiB" in said
    own = line_of("tests/programs/verdicts/cub_user.cu", "// its own")
    assert (findings(TRACE), summary(TRACE)["leaked_bytes"]) == ([("leak", own)], 100)


def test_a_few_frees_that_lost_their_processor_are_no_waiting():
    trace = Trace()
    for step in range(200):
        block = trace.alloc(MIB, trace.site("step", 5))
        wait = 200 * MS if step % 100 == 0 else 2000
        trace.at(trace.now + wait).event(FREE, MIB, trace.site("step", 6), block.id, wait)
    assert findings(trace.write()) == []


def test_a_run_that_fails_with_nothing_live_is_not_called_free_of_leaks():
    said = record("cleans_up_and_fails", status=1)
    assert "nothing was live when the program failed" in said and "no leaks" not in said


def test_kokkos_own_buffers_are_charged_to_the_line_that_starts_it():
    trace = Trace()
    frames = ["initialize_backends", "/src/kokkos/Kokkos_Core.cpp", 455, "app"]
    trace.record(STACK, texts(1, *frames, "main", "/src/app.cu", 7, "app"))
    trace.alloc(MIB, 1)
    assert findings(trace.write()) == [("leak", 7)]
