"""Real PyTorch, unmodified: its tensors, a trainer's findings, and its snapshots."""

import fcntl
import functools
import json
import os
import pickle
import sys
from pathlib import Path

import pytest
from clients.launch import FOLDER
from harness import gpuheap, line_of, query

pytestmark = pytest.mark.torch

PYTHON = os.environ.get("GPUHEAP_TEST_TORCH_PYTHON", sys.executable)
CLIENT = FOLDER / "torch_cases.py"
MIB = 1 << 20
FAILING = ["wrong_blame", "fragmented", "first_step_fails"]
CASES = [
    *FAILING,
    *"healthy expandable late_history plain graph outputs cycle no_grad all_mistakes".split(),
    *"short_run graph_never_freed cycle_never_collected several_lines concatenated".split(),
    *"innocent late_evaluation fragmented_cured oom_retry kept_outputs varlen".split(),
    *"varlen_cured other_backwards sequence two_models small_model_kept full_buffer".split(),
]
ZOO = """import torch
class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(256))
    def forward(self, x):
        return (x * self.gain).exp().tanh()
"""
PARAMETER_BYTES = 4 * (256 * 256 + 256) * 4


def line(marker):
    return line_of(CLIENT, f"  # {marker}")


class Case:
    def __init__(self, folder, name):
        self.trace = folder / f"{name}.sqlite"
        self.snapshot = folder / f"{name}.pickle"
        self.status = int((folder / f"{name}.status").read_text())
        self.torch = json.loads((folder / f"{name}.json").read_text())
        self.summary = summary_of(self.trace)
        self.findings = self.summary["findings"]

    def query(self, sql, *parameters):
        return query(sql, *parameters, trace=self.trace)

    def check(self, *options, status=0):
        return gpuheap("check", self.trace, *options, status=status).stdout


def summary_of(trace):
    return json.loads(gpuheap("summary", "--json", trace).stdout)


def where(findings):
    assert {finding["site"]["file"] for finding in findings} <= {str(CLIENT)}
    return sorted((finding["kind"], finding["site"]["line"]) for finding in findings)


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """Runs every case once, for all of pytest's workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "tensors"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            (folder / "site-packages").mkdir(parents=True)
            (folder / "site-packages" / "zoo.py").write_text(ZOO)
            options = ["--simulate=memory=1G", "--no-report", "-o", "%q{CASE}.sqlite"]
            gpuheap("run", *options, PYTHON, "-B", CLIENT, *CASES, cwd=folder)
    return functools.cache(lambda name: Case(folder, name))


@pytest.mark.parametrize("name", CASES)
def test_the_peak_and_the_count_are_pytorchs(case, name):
    ran = case(name)
    assert ran.status == (name in FAILING)
    assert ran.summary["peak_tensor_bytes"] == ran.torch["peak"]
    assert ran.query("SELECT count(*) FROM suballocations") == [(ran.torch["tensors"],)]
    split = ran.summary["peak_split"]
    assert sum(split.values()) - split["idle"] - split["outside"] == ran.torch["peak"]


@pytest.mark.parametrize("name", ["healthy", "expandable"])
def test_the_events_are_pytorchs_history_one_for_one(case, name):
    ran = case(name)
    kinds = {"alloc": "suballoc", "free_requested": "subfree"}
    history = pickle.loads(ran.snapshot.read_bytes())["device_traces"][0]
    theirs = [entry for entry in history if entry["action"] in kinds]
    ours = ran.query(
        "SELECT kind, address, bytes, stack_id FROM events WHERE kind GLOB 'sub*' ORDER BY id"
    )
    assert len(theirs) > 1000
    assert [row[:2] for row in ours[: len(theirs)]] == [
        (kinds[e["action"]], e["addr"]) for e in theirs
    ]
    assert {row[0] for row in ours[len(theirs) :]} <= {"subfree"}

    @functools.cache
    def frames(stack):
        sql = "SELECT file, line FROM stack_frames WHERE stack_id = ? AND module = ? ORDER BY depth"
        return ran.query(sql, stack, "<python>")

    for (_, _, size, stack), entry in zip(ours, theirs, strict=False):
        assert 0 <= size - entry["size"] <= MIB
        if entry["frames"]:
            assert frames(stack) == [(f["filename"], f["line"]) for f in entry["frames"]]


@pytest.mark.parametrize("name, memory", [("healthy", "device"), ("expandable", "virtual")])
def test_each_tensor_lies_in_a_segment_and_has_native_frames(case, name, memory):
    assert case(name).query(
        "SELECT DISTINCT framework, memory, a.alloc_ns <= t.alloc_ns,"
        " memory = 'virtual' OR t.address BETWEEN a.address AND a.address + a.bytes - t.bytes,"
        " t.stack_id IN (SELECT stack_id FROM stack_frames WHERE module GLOB '*/libtorch_c*')"
        " FROM suballocations AS t LEFT JOIN allocations AS a ON a.id = allocation_id"
    ) == [("pytorch", memory, 1, 1, 1)]


def test_emptying_pytorchs_cache_returns_the_memory(case):
    ran = case("healthy")
    assert ran.query("SELECT value FROM meta WHERE key = 'pool'") == [("off",)]
    freed, returned = (
        ran.query("SELECT address FROM events WHERE kind = ? ORDER BY id", kind)
        for kind in ("free", "driver_free")
    )
    assert freed == returned != []


@pytest.mark.parametrize(
    "name",
    "healthy expandable plain innocent sequence two_models fragmented_cured full_buffer".split(),
)
def test_a_right_program_gets_no_finding(case, name):
    ran = case(name)
    assert (ran.findings, ran.summary["notices"], ran.summary["leaked_bytes"]) == ([], [], 0)
    ran.check("--max-leaked", 0, "--max-growth", 0)


MISTAKES = {
    "graph": ("growth", "metric"),
    "outputs": ("growth", "result"),
    "cycle": ("cycle", "cycle"),
    "no_grad": ("no_grad", "evaluated"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_gets_one_finding_at_its_line(case, name):
    kind, marker = MISTAKES[name]
    assert where(case(name).findings) == [(kind, line(marker))]


def test_a_small_models_kept_graphs_are_one_finding(case):
    (finding,) = case("small_model_kept").findings
    assert finding["site"]["line"] == line("gathered") and "autograd graphs" in finding["text"]


def test_replay_doubts_a_device_that_has_room_for_the_tensors_alone(case):
    ran = case("varlen")
    assert ran.summary["peak_tensor_bytes"] < 800 * MIB < ran.summary["peak_live_bytes"]
    for capacity, word in ("800M", "maybe"), ("700M", "no"):
        text = gpuheap("replay", ran.trace, "--capacity", capacity).stdout
        assert f"off {word} " in " ".join(text.split())


def test_check_counts_the_holders_at_a_failure_in_tensors(case):
    assert " tensors from " in case("wrong_blame").check(status=3)


def test_mistakes_together_stay_apart(case):
    expected = sorted((kind, line(marker)) for kind, marker in MISTAKES.values())
    assert where(case("all_mistakes").findings) == expected


@pytest.mark.parametrize(
    "name, made, stored, words, per_step",
    [
        ("graph", "metric", "total", "autograd graphs", 10 * MIB),
        ("outputs", "result", "outputs", "tensors from", MIB),
        ("short_run", "result", "outputs", "over 3 steps", MIB),
        ("graph_never_freed", "logits", "losses", "seem to be kept", 10 * MIB),
        ("several_lines", "features", "features", "tensors from", 8 * MIB),
        ("late_evaluation", "score", "summed", "Network.forward at zoo.py:7", 3 * MIB),
        ("kept_outputs", "kept", "kept", "over 20 steps", 8 * MIB),
        ("concatenated", "concatenated", None, "gets longer", MIB),
    ],
)
def test_growth_is_given_by_the_step(case, name, made, stored, words, per_step):
    (finding,) = case(name).findings
    assert where([finding]) == [("growth", line(made))]
    assert words in finding["text"]
    assert 0 <= finding["bytes_per_iteration"] - per_step <= 2048
    if stored:
        assert f"stored at torch_cases.py:{line(stored)}:" in finding["text"]


def test_growth_that_is_freed_at_the_end_fails_a_budget(case):
    ran = case("kept_outputs")
    assert f"torch_cases.py:{line('kept')}" in ran.check("--max-growth", "150M", status=3)
    ran.check("--max-growth", "160M", "--max-leaked", 0)


def test_a_cycle_that_only_the_exit_collects(case):
    (finding,) = case("cycle_never_collected").findings
    assert where([finding]) == [("cycle", line("garbage"))]
    assert "after the loop" in finding["text"]


@pytest.mark.parametrize(
    "name, count, source, marker",
    [
        ("plain", 12, "optimizer", "optimizer"),
        ("two_models", 5, "optimizer", "second"),
        ("short_run", 3, "backward", "backward"),
        ("graph_never_freed", 6, "repeated", "logits"),
    ],
)
def test_steps_are_found(case, name, count, source, marker):
    steps = case(name).summary["steps"]
    assert (steps["count"], steps["source"], steps["site"]["line"]) == (count, source, line(marker))


def test_the_layers_of_one_pass_are_no_steps(case):
    ran = case("first_step_fails")
    assert ran.summary["steps"] is None
    assert [finding["kind"] for finding in ran.findings] == ["out_of_memory"]
    assert ran.summary["peak_split"]["activations"] == 900 * MIB


def test_the_peak_is_split_by_kind(case):
    split = case("plain").summary["peak_split"]
    assert (split["parameters"], split["optimizer_state"]) == (PARAMETER_BYTES, 2 * PARAMETER_BYTES)
    assert 0 < split["gradients"] <= PARAMETER_BYTES
    # Each layer saves its input, the sine and the tanh. The first input is the batch.
    assert split["activations"] == 10 * MIB
    assert split["temporaries"] >= MIB and split["outside"] > 0
    assert "optimizer state" in gpuheap("summary", case("plain").trace).stdout


def test_a_backward_pass_is_blamed_on_its_node_under_the_scripts_line(case):
    ran = case("plain")
    assert ran.query(
        "SELECT DISTINCT s.file, s.line FROM suballocations JOIN sites AS s USING (stack_id)"
        " JOIN stack_frames AS f USING (stack_id) WHERE f.function GLOB '*Engine::thread_main*'"
    ) == [(str(CLIENT), line("backward"))]
    nodes = [s["via"]["function"] for s in ran.summary["sites"] if s["via"]]
    assert any("AddmmBackward0" in node for node in nodes)
    label = f"AddmmBackward0 under train at torch_cases.py:{line('backward')}"
    assert label in gpuheap("summary", ran.trace).stdout


def test_each_backward_pass_has_its_own_caller(case):
    blamed = case("other_backwards").query(
        "SELECT DISTINCT line FROM suballocations JOIN stack_frames USING (stack_id)"
        " WHERE file = ? AND function GLOB 'other_backwards*' AND stack_id IN"
        " (SELECT stack_id FROM stack_frames WHERE function GLOB '*Engine::thread_main*')",
        str(CLIENT),
    )
    markers = "explicit", "raises", "reentrant", "threaded"
    assert sorted(blamed) == [(line(marker),) for marker in markers]


def test_diff_pairs_each_node_with_itself(case):
    traces = case("plain").trace, case("short_run").trace
    rows = json.loads(gpuheap("diff", "--json", *traces).stdout)["sites"]
    nodes = [row for row in rows if (row["new"] or row["old"])["line"] == line("backward")]
    assert len(nodes) > 3
    for row in nodes:
        assert row["old"]["allocations"] == 4 * row["new"]["allocations"]


def test_a_site_is_the_users_line_with_the_packages_beside_it(case):
    site = case("late_evaluation").summary["sites"][0]
    assert (site["file"], site["line"]) == (str(CLIENT), line("score"))
    assert (Path(site["via"]["file"]).name, site["via"]["line"]) == ("zoo.py", 7)


def test_a_failure_is_blamed_on_what_is_held_and_not_on_who_made_the_segment(case):
    failure, growth = case("wrong_blame").findings
    autopsy = failure["autopsy"]
    assert (autopsy["cause"], autopsy["recovered"]) == ("live_data", False)
    assert [holder["line"] for holder in autopsy["holders"]] == [line("prediction")]
    assert (where([growth]), growth["bytes_per_iteration"]) == (
        [("growth", line("prediction"))],
        12 * MIB,
    )


def test_fragmentation_is_told_from_live_data_and_its_cure_works(case):
    (failure,) = case("fragmented").findings
    autopsy = failure["autopsy"]
    assert (autopsy["cause"], autopsy["tensor_bytes"]) == ("fragmentation", 36 * MIB)
    assert "expandable_segments:True" in failure["advice"]
    assert case("fragmented_cured").torch["failures"] == 0


def test_failures_that_the_script_catches_are_recovered(case):
    ran = case("oom_retry")
    (failure,) = ran.findings
    assert (failure["autopsy"]["recovered"], failure["count"]) == (True, ran.torch["failures"])
    assert ran.query("SELECT bytes FROM events WHERE kind = 'framework_oom' ORDER BY id") == [
        (3000 * MIB,),
        (1500 * MIB,),
    ]
    ran.check("--max-peak", "1G")


def test_a_retry_by_pytorchs_cache_is_no_failure(case):
    ran = case("varlen")
    (notice,) = ran.summary["notices"]
    assert ran.findings == [] and ran.torch["retries"] > 1
    assert f"{ran.torch['retries']} times, and recovered" in notice
    assert "expandable_segments:True" in notice
    assert case("varlen_cured").torch["retries"] < ran.torch["retries"]


def imported(ran):
    gpuheap("import", ran.snapshot, "-o", "trace.sqlite")
    return summary_of("trace.sqlite")


@pytest.mark.parametrize("name", ["healthy", "expandable"])
def test_a_snapshot_gives_the_tensors_of_our_own_trace(case, name):
    ran = case(name)
    summary = imported(ran)
    tensors = (
        "SELECT address, bytes, line FROM suballocations JOIN sites USING (stack_id) ORDER BY id"
    )
    assert query(tensors) == ran.query(tensors)
    assert (summary["peak_tensor_bytes"], summary["findings"]) == (ran.torch["peak"], [])
    assert summary["steps"]["count"] == ran.summary["steps"]["count"]
    assert query("SELECT count(*) FROM suballocations WHERE allocation_id IS NULL") == [(0,)]


def test_a_late_snapshot_keeps_what_came_before_and_gets_the_finding(case):
    summary = imported(case("late_history"))
    assert query("SELECT bytes, free_ns > 0 FROM suballocations WHERE alloc_ns = 0 ORDER BY 1") == [
        (7 * MIB, 1),
        (64 * MIB, None),
    ]
    assert where(summary["findings"]) == [("growth", line("result"))]
    split, own = summary["peak_split"], case("outputs").summary["peak_split"]
    for kind in "parameters", "gradients", "optimizer_state":
        assert split[kind] == own[kind]
