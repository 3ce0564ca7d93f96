"""Each finding on a trace that has the fault, and none on one that only resembles it."""

import heapq
import random

import pytest
from browser.traces import (
    BAD_FREE,
    COPY,
    DEVICE_PTR,
    DOUBLE,
    FREE,
    GIB,
    KIB,
    MIB,
    MS,
    OOM,
    PINNED,
    SAMPLE,
    busy_program,
)
from harness import gpuheap
from system.reports import HOUR, LIMIT, SECOND, Trace, findings, summary


def test_findings_are_ranked_by_what_a_fix_saves():
    lock, leak = summary(busy_program().write())["findings"][::-1]
    assert (leak["kind"], leak["site"]["line"], leak["saves_bytes"]) == ("leak", 30, 120 * MIB)
    assert leak["bytes_per_iteration"] == 3 * MIB
    assert (lock["kind"], lock["site"]["line"], lock["count"]) == ("forgotten_lock", 50, 4)
    assert "came from activations at app.cu:20" in lock["text"]


def test_findings_are_few():
    trace = Trace()
    for line in range(1, 21):
        trace.alloc(line * KIB, trace.site("set_up", line), memory=PINNED * (line == 19))
    result = summary(trace.write())
    assert [finding["site"]["line"] for finding in result["findings"]] == [20, 19, 18, 17, 16]
    assert "pinned memory" in result["findings"][1]["text"]
    assert result["findings_omitted"] == 15


@pytest.mark.parametrize("ended", ["running", "signal SIGKILL", "stopped", "unknown"])
def test_blocks_of_a_program_that_did_not_exit_are_no_leaks(ended):
    trace = Trace(ended=ended)
    trace.alloc(MIB, trace.site("load", 5))
    block = trace.alloc(MIB, trace.site("load", 6))
    trace.lock(block, trace.site("lend", 7))
    trace.free(block)
    result = summary(trace.write())
    assert (result["findings"], result["leaks_certain"], result["ended"]) == ([], False, ended)
    assert "leak" not in gpuheap("summary", "trace.sqlite").stdout.lower()


def test_an_open_gap_is_no_leak():
    trace = Trace()
    for step in range(100):
        trace.at(step * SECOND).alloc(MIB, trace.site("step", 5))
    path = trace.write(lost=100, gap_open=True)
    assert findings(path) == [("lost_events", None)]
    assert (summary(path)["leaked_bytes"], summary(path)["lost_events"]) == (0, 100)


def server(seed, leak=0, hours=24, requests=12_000, same_line=False, life=30 * SECOND, start=0):
    """Gigabytes at start-up, then requests of any size that overlap. `leak` is bytes an hour."""
    rng = random.Random(seed)
    trace, due = Trace(ended="signal SIGKILL", capacity=80 * GIB), []
    site = trace.site("serve", 20)
    for _ in range(200):
        trace.alloc(100 * MIB, site if same_line else trace.site("load", 10))
    for request in range(requests):
        trace.at(request * hours * HOUR / requests)
        while due and due[0][0] < trace.now:
            trace.free(heapq.heappop(due)[2])
        block = trace.alloc(rng.randrange(1, 64) * MIB, site)
        heapq.heappush(due, (trace.now + rng.expovariate(1 / life), request, block))
        if leak and request >= start * requests and rng.random() < 0.1:
            size = 10 * leak * hours // requests
            trace.alloc(size, site if same_line else trace.site("log_error", 30))
    return trace


@pytest.mark.parametrize(
    "options, max_bytes",
    [({}, 0), ({"same_line": True}, 0), ({"start": 0.5}, 0), ({"requests": 30_000}, MIB)],
    ids=["own line", "shared line", "late", "folded"],
)
def test_a_slow_leak_gets_its_rate(options, max_bytes):
    result = summary(server(1, 200 * KIB, **options).write(max_bytes=max_bytes))
    (growth,) = result["findings"]
    assert growth["kind"] == "growth"
    assert growth["site"]["line"] == (20 if "same_line" in options else 30)
    assert growth["bytes_per_hour"] == pytest.approx(200 * KIB, rel=0.1)
    assert "an hour" in growth["text"]
    assert bool(result["processes"][0]["folded_until_ns"]) == bool(max_bytes)


@pytest.mark.parametrize("life", [SECOND, 600 * SECOND, 2 * HOUR])
@pytest.mark.parametrize("same_line", [False, True])
def test_a_noisy_server_that_does_not_leak(life, same_line):
    assert findings(server(life, requests=5000, life=life, same_line=same_line).write()) == []


def loop(sizes, window, step_ns, **options):
    """Keeps the last `window` blocks of line 5, beside a temporary."""
    trace, kept = Trace(**options), []
    for step, size in enumerate(sizes):
        trace.at(step * step_ns).temporary(MIB, trace.site("step", 4))
        if len(kept) == window:
            trace.free(kept.pop(0))
        kept.append(trace.alloc(size, trace.site("keep", 5)))
    for block in kept if "ended" not in options else []:
        trace.free(block)
    return trace.write()


@pytest.mark.parametrize("step_ns", [0, SECOND])
@pytest.mark.parametrize(
    "sizes, window", [([KIB] * 100, 100), (range(KIB, 101 * KIB, KIB), 1)], ids=["list", "buffer"]
)
def test_growth_that_is_freed_at_exit(sizes, window, step_ns):
    (growth,) = summary(loop(sizes, window, step_ns))["findings"]
    assert (growth["kind"], growth["site"]["line"]) == ("growth", 5)
    assert growth["bytes_per_iteration"] == KIB


@pytest.mark.parametrize("step_ns", [0, SECOND])
@pytest.mark.parametrize("options", [{}, {"ended": "running"}])
@pytest.mark.parametrize(
    "sizes, window",
    [([MIB] * 300, 40), ([MIB] * 300, 150), (list(range(MIB, 51 * MIB, MIB)) * 6, 1)],
    ids=["window", "long window", "sawtooth"],
)
def test_bounded_memory_is_no_growth(sizes, window, step_ns, options):
    assert findings(loop(sizes, window, step_ns, **options)) == []


@pytest.mark.parametrize("load_ns, work_ns", [(0, 0), (100 * MS, 600 * SECOND)])
def test_loading_is_no_growth(load_ns, work_ns):
    trace = Trace()
    blocks = [trace.at(n * load_ns).alloc(MIB, trace.site("load", 5)) for n in range(100)]
    for block in blocks:
        trace.at(work_ns).free(block)
    assert "looks healthy" in gpuheap("summary", trace.write()).stdout


@pytest.mark.parametrize("step_ns, expected", [(MS, [("churn", 5)]), (SECOND, [])])
def test_churn_needs_a_high_rate(step_ns, expected):
    trace = Trace()
    for step in range(2000):
        trace.at(step * step_ns).temporary(KIB, trace.site("step", 5))
    assert findings(trace.write()) == expected


def test_locks_that_pile_up_in_a_running_program():
    assert ("forgotten_lock", 50) in findings(busy_program(ended="running").write())


def test_a_lock_that_is_undone_after_the_range_is_not_forgotten():
    trace = Trace()
    block = trace.alloc(MIB, trace.site("make", 5))
    trace.lock(block, trace.site("lend", 6))
    trace.free(block)
    trace.at(2 * SECOND).unlock(block, 0)
    assert findings(trace.write(), "--until=1s") == findings("trace.sqlite") == []


def test_bad_frees_copies_storms_and_waits():
    trace = Trace()
    trace.event(BAD_FREE, 0, trace.site("close", 1), reason=DOUBLE)
    trace.event(COPY, 8 * MIB, trace.site("export", 2), reason=DEVICE_PTR)
    trace.event(COPY, 64, trace.site("peek", 9), reason=DEVICE_PTR)
    for _ in range(50):
        block = trace.alloc(MIB, trace.site("step", 5))
        trace.now += 10 * MS
        trace.event(FREE, MIB, trace.site("step", 3), block.id, 10 * MS)
        trace.cache[0, 0, block.size] = [block.reservation]
        trace.gc(trace.site("step", 4), LIMIT)
    assert findings(trace.write()) == [
        ("bad_free", 1),
        ("hidden_copy", 2),
        ("free_wait", 3),
        ("gc_storm", 4),
    ]
    wait, storm = summary("trace.sqlite")["findings"][2:]
    assert (wait["saves_ns"], storm["saves_ns"]) == (500 * MS, 50 * 40_000)


@pytest.mark.parametrize(
    "cause, held, locked, size, free, request_bytes",
    [
        ("live_data", 7, 0, GIB, 700 * MIB, GIB),
        ("locks", 4, 3, GIB, 700 * MIB, GIB),
        ("unknown", 2, 0, GIB, 700 * MIB, GIB),
        ("unknown", 2, 0, GIB, 700 * MIB, GIB),
        ("fragmentation", 3900, 0, MIB + 1, 90 * MIB, GIB),
        ("too_large", 1, 0, GIB, 6 * GIB, 2**64 - 1),
    ],
)
def test_the_autopsy_names_the_cause(cause, held, locked, size, free, request_bytes):
    trace = Trace(ended="signal SIGABRT")
    if cause == "other_process":  # The evidence: it was in use before the first allocation.
        trace.event(SAMPLE, 5 * GIB, detail=8 * GIB)
    blocks = [trace.alloc(size, trace.site("layer", 5)) for _ in range(held + locked)]
    for block in blocks[held:]:
        trace.lock(block, trace.site("lend", 6))
        trace.free(block)
    trace.temporary(4 * MIB, trace.site("scratch", 7))
    trace.gc(trace.site("loss", 8), 2)
    for _ in range(3):
        trace.event(OOM, request_bytes, trace.site("loss", 8), 8 * GIB, free)
    finding = summary(trace.write())["findings"][0]
    autopsy = finding["autopsy"]
    assert (finding["kind"], finding["site"]["line"], finding["count"]) == ("out_of_memory", 8, 3)
    assert (autopsy["cause"], autopsy["recovered_bytes"]) == (cause, 4 * MIB)
    holders = [(h["line"], h["bytes"], h["locked"]) for h in autopsy["holders"]]
    assert holders == [(5, held * size, False), (6, locked * size, True)][: 1 + bool(locked)]


def test_threads_that_wait_together_do_not_exceed_the_run():
    trace = Trace()
    blocks = [trace.alloc(MIB, trace.site("step", 5)) for _ in range(40)]
    for block in blocks:
        trace.at(SECOND).event(FREE, MIB, trace.site("step", 3), block.id, 900 * MS)
    (wait,) = summary(trace.write())["findings"]
    assert wait["text"].endswith(
        "36.0 s for the device, summed over the threads of a run of 1.00 s."
    )


def leaks_through(*wrappers):
    trace = Trace()
    trace.temporary(GIB, trace.site("load", 1))
    for line in (10, 20):
        trace.alloc(line * MIB, trace.stack(*[(name, 3) for name in wrappers], ("step", line)))
    return trace.write()


def test_a_wrapper_is_not_blamed_for_its_callers():
    path = leaks_through("checked_malloc", "DeviceBuffer<float>::DeviceBuffer(unsigned long)")
    assert findings(path) == [("leak", 20), ("leak", 10)]
    assert "through checked_malloc at app.cu:3" in gpuheap("summary", path).stdout


def test_the_user_may_name_an_allocator_and_with_it_all_that_it_calls():
    path = leaks_through("obtain", "Store::take<int>(long)")
    assert findings(path) == [("leak", 3)]
    assert findings(path, "--alloc-fn", "Store::t*") == [("leak", 20), ("leak", 10)]
    assert findings(path, "--alloc-fn", "*") == [("leak", 3)]
