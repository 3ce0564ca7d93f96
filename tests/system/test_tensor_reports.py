"""What the readers make of tensors, on traces that are written event by event."""

import contextlib
import csv
import json
import sqlite3

import pytest
from browser.traces import DRIVER_FREE, GIB, MIB, OOM, STACK, texts
from harness import gpuheap
from system.reports import SECOND, Trace, findings, summary

SUBALLOC, SUBFREE, FRAMEWORK_OOM, SUBUSE = 13, 14, 15, 33
FIRST_USE, LAST_USE, GAP_START, GAP_END = 41, 42, 43, 44
PYTORCH, NVTX = 1, 3
TRACE = "trace.sqlite"


class Framework(Trace):
    """Its stacks run through PyTorch's allocator, unless it is an allocator that nobody knows."""

    def __init__(self, framework=PYTORCH, **options):
        super().__init__(**options)
        self.framework = framework

    def line(self, number):
        if self.framework != PYTORCH:
            return self.site("step", number)
        if number not in self.stacks:
            self.stacks[number] = len(self.stacks) + 1
            frames = ["malloc", "", 0, "/x/libc10_cuda.so", "step", "/src/app.cu", number, "app"]
            self.record(STACK, texts(self.stacks[number], *frames))
        return self.stacks[number]

    def segment(self, size, line):
        return self.alloc(size, self.line(line))

    def tensor(self, segment, size, line):
        address = (self.id + 1) << 32
        number = self.event(
            SUBALLOC, size, self.line(line), segment.id, self.framework, address=address
        )
        return number, size, address

    def drop(self, tensor):
        number, size, address = tensor
        self.event(SUBFREE, size, 0, number, self.framework, address=address)

    def refuse(self, size, line):
        self.event(OOM, size, self.line(line), self.capacity, self.capacity - self.reserved[0])

    def fail(self, size, line):
        self.refuse(size, line)
        self.refuse(size, line)
        self.event(FRAMEWORK_OOM, size, self.line(line), self.reserved[0], self.framework)


def training(path=TRACE, kept=100 * MIB, max_bytes=0, steps=3, **options):
    """Line 1 makes the segment, lines 2 and 3 hold the peak of tensors, and line 9 leaks."""
    trace = Framework(**options)
    segment = trace.segment(GIB, 1)
    trace.drop(trace.tensor(segment, 50 * MIB, 1))
    trace.tensor(segment, kept, 2)
    for step in range(steps):
        trace.drop(trace.tensor(segment, (300 if step == 1 else 200) * MIB, 3))
    trace.alloc(MIB, trace.site("own", 9))
    return trace.write(path, max_bytes)


@pytest.mark.parametrize("framework", [PYTORCH, NVTX])
def test_tensors_and_allocations_are_never_added(framework):
    result = summary(training(framework=framework))
    assert (result["peak_tensor_bytes"], result["tensors"]) == (400 * MIB, 5)
    assert (result["peak_live_bytes"], result["allocations"]) == (GIB + MIB, 2)
    assert [(s["line"], s["tensors"], s["at_peak_bytes"]) for s in result["sites"]] == [
        (3, True, 300 * MIB),
        (2, True, 100 * MIB),
        (1, True, 0),
        (9, False, MIB),
    ]
    assert (findings(TRACE), result["leaked_bytes"], result["notices"]) == ([("leak", 9)], MIB, [])


def test_a_trace_without_tensors_has_no_peak_of_them():
    trace = Trace()
    trace.temporary(MIB, trace.site("step", 5))
    assert summary(trace.write())["peak_tensor_bytes"] is None


def test_a_folded_trace_keeps_the_peak_and_the_count_of_tensors():
    result = summary(training(steps=30_000, max_bytes=MIB))
    assert result["processes"][0]["folded_until_ns"]
    assert (result["peak_tensor_bytes"], result["tensors"]) == (400 * MIB, 30_002)
    assert [site["at_peak_bytes"] for site in result["sites"][:2]] == [300 * MIB, 100 * MIB]


def test_exports_speak_of_tensors():
    training()

    def folded(metric):
        rows = gpuheap("export", TRACE, "--format=folded", f"--metric={metric}").stdout.splitlines()
        return sorted(int(row.split()[-1]) for row in rows)

    assert (folded("peak"), folded("leaked")) == ([100 * MIB, 300 * MIB], [MIB])
    assert sum(folded("allocated")) == 850 * MIB
    rows = csv.DictReader(gpuheap("export", TRACE, "--format=rmm").stdout.splitlines())
    sizes = [int(row["Size"]) // MIB for row in rows if row["Action"] == "allocate"]
    assert sizes == [50, 100, 200, 300, 200, 1]


def test_diff_and_top_speak_of_tensors():
    old, new = training("old"), training("new", kept=150 * MIB)
    assert "The peak of tensors rose by 50.0 MiB" in gpuheap("diff", old, new).stdout
    (site,) = json.loads(gpuheap("diff", "--json", old, new).stdout)["sites"]
    assert (site["line"], site["tensors"]) == (2, True)
    top = [row.split() for row in gpuheap("top", new).stdout.splitlines() if " at app.cu" in row]
    assert (top[0][:2], top[0][-1]) == (["150", "MiB"], "app.cu:2")


def full_device(tensor_bytes, **options):
    """Line 1 made eight segments that fill the device, and line 2 has a tensor in each."""
    trace = Framework(**options)
    for _ in range(8):
        segment = trace.segment(GIB, 1)
        if tensor_bytes:
            trace.tensor(segment, tensor_bytes, 2)
    return trace


@pytest.mark.parametrize("each, cause", [(1000 * MIB, "live_data"), (10 * MIB, "fragmentation")])
def test_the_autopsy_tells_live_tensors_from_fragmentation(each, cause):
    trace = full_device(each, ended="exit 1")
    trace.fail(100 * MIB, 3)
    finding = summary(trace.write())["findings"][0]
    autopsy = finding["autopsy"]
    assert (finding["site"]["line"], finding["count"], autopsy["cause"]) == (3, 1, cause)
    assert (autopsy["tensor_bytes"], autopsy["live_bytes"]) == (8 * each, 8 * GIB)
    assert [(holder["line"], holder["bytes"]) for holder in autopsy["holders"]] == [(2, 8 * each)]
    assert ("expandable_segments" in finding["advice"]) == (cause == "fragmentation")


def test_segments_alone_support_no_cause():
    trace = full_device(0, ended="exit 1")
    trace.refuse(100 * MIB, 3)
    result = summary(trace.write())
    assert result["findings"][0]["autopsy"]["cause"] == "unknown"
    assert "not tensors" in result["notices"][0]


def test_an_idle_cache_is_blamed_for_the_failure_of_other_code():
    trace = full_device(10 * MIB, ended="exit 1")
    trace.event(OOM, GIB, trace.site("own", 9), 8 * GIB, 0)
    assert summary(trace.write())["findings"][0]["autopsy"]["cause"] == "framework_cache"


def test_a_refusal_that_never_reached_the_driver_is_the_frameworks_limit():
    trace = Framework(ended="exit 1")
    trace.tensor(trace.segment(GIB, 1), GIB, 1)
    trace.event(FRAMEWORK_OOM, GIB, trace.line(3), GIB, PYTORCH)
    assert summary(trace.write())["findings"][0]["autopsy"]["cause"] == "framework_limit"


@pytest.mark.parametrize("seen", [False, True])
def test_a_retry_is_no_out_of_memory(seen):
    trace = Framework()
    idle = trace.segment(7 * GIB, 1)
    if seen:
        trace.drop(trace.tensor(idle, 7 * GIB, 1))
    trace.refuse(2 * GIB, 2)
    trace.free(idle)
    trace.event(DRIVER_FREE, idle.size, 0, idle.reservation)
    trace.segment(2 * GIB, 2)
    result = summary(trace.write())
    assert (result["findings"], result["framework_retries"]) == ([], 1)
    assert any("recovered" in notice for notice in result["notices"])


def test_tensors_that_pile_up_are_growth_and_their_segments_are_not():
    trace = Framework()
    for step in range(100):
        trace.at(step * SECOND).tensor(trace.segment(8 * MIB, 1), 8 * MIB, 2)
    assert findings(trace.write()) == [("growth", 2)]
    gpuheap("check", TRACE)
    gpuheap("check", TRACE, "--max-growth=800M")
    gpuheap("check", TRACE, "--max-growth=400M", status=3)


@pytest.mark.parametrize("freed", [False, True])
def test_results_that_are_freed_after_their_loop_may_have_been_collected_on_purpose(freed):
    trace = Framework()
    segment = trace.segment(GIB, 1)
    pieces = [trace.at(step * SECOND).tensor(segment, 8 * MIB, 2) for step in range(20)]
    whole = trace.tensor(segment, 160 * MIB, 3)
    for tensor in [*pieces, whole] * freed:
        trace.drop(tensor)
    (growth,) = summary(trace.write())["findings"]
    assert ("collected on purpose" in json.dumps(growth)) == freed


@pytest.mark.parametrize(("user", "advised"), [(2, False), (4, True)])
def test_state_that_a_line_keeps_for_its_next_turn_is_not_to_be_freed_there(user, advised):
    """Line 2 makes a tensor, which the user's line comes back to. The peak follows the loop."""
    trace = Framework()
    segment = trace.segment(GIB, 1)
    state = trace.tensor(segment, 100 * MIB, 2)
    early = trace.now + 1
    trace.drop(trace.tensor(segment, MIB, 3))
    late = trace.now + 1
    trace.drop(trace.tensor(segment, 300 * MIB, 3))
    uses = [(FIRST_USE, early), (GAP_START, early), (GAP_END, late), (LAST_USE, late)]
    for reason, time_ns in uses:
        trace.event(SUBUSE, 0, trace.line(user), state[0], time_ns, reason=reason)
    trace.drop(state)
    with contextlib.closing(sqlite3.connect(trace.write())) as db, db:
        db.execute("REPLACE INTO properties VALUES ('track_use', 'on')")
    assert findings(TRACE) == [("late_free", 2)] * advised
