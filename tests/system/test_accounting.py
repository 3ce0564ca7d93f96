"""Every byte that a process holds is explained, or shown as unexplained."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest
from browser.traces import ASYNC, GIB
from harness import GPUHEAP, gpuheap, query, simulated
from system.accounting import FOLDER, MIB, line, only, traced
from system.reports import Trace, summary

HOLDINGS = FOLDER / "holdings.shared"
RESERVE = 16  # of src/format/event.h


def run_case(case, *options, **keywords):
    traced("holdings", case, *options, **keywords)
    result = summary("trace.sqlite")
    for account in result["accounts"]:
        parts = "allocation graph rounding cached pool_reserve graph_reserve bypassed".split()
        estimates = account["context_bytes_estimate"] + account["module_bytes_estimate"]
        assert sum(account[f"{p}_bytes"] for p in parts) + estimates == account["total_bytes"]
    return result


def failure(result):
    return only(result["findings"], kind="out_of_memory")


def test_a_captured_graphs_memory_is_at_the_line_that_captured_it():
    result = run_case("captured")
    assert result["peak_live_bytes"] == result["accounts"][0]["graph_bytes"] == 768 * MIB
    assert result["unexplained_bytes"] == 0
    leak = only(result["findings"], kind="leak")
    assert leak["site"]["line"] == line("holdings.c", "/* captured and kept */")
    assert "a graph" in leak["text"] and query("SELECT memory FROM allocations") == [("graph",)]


def test_a_failure_beside_a_graph_blames_the_graph():
    autopsy = failure(run_case("captured_then_full", status=1))["autopsy"]
    assert autopsy["cause"] == "live_data"
    assert autopsy["holders"][0]["line"] == line("holdings.c", "/* captured and kept */")


def test_a_graph_built_by_node():
    result = run_case("by_node")
    assert (result["peak_live_bytes"], result["findings"]) == (256 * MIB, [])
    frames = query("SELECT line FROM stack_frames WHERE file LIKE '%families.h'")
    assert (line("families.h", "/* the node */"),) in frames


def test_each_launch_allocates_and_frees_as_its_nodes_do():
    result = run_case("relaunched")
    assert (result["peak_live_bytes"], result["allocations"]) == (96 * MIB, 1000)
    assert (result["unfreed_bytes"], result["findings"]) == (0, [])


def test_a_failed_capture_leaves_no_nodes_to_a_later_graph():
    result = run_case("captured_after_failures")
    assert (result["peak_live_bytes"], result["allocations"]) == (32 * MIB, 32)


@pytest.mark.parametrize("options", [[], ["--memory-limit", "900M"]])
def test_asking_for_a_pools_reserve_breaks_no_capture(options):
    (account,) = run_case("reserve_during_capture", *options)["accounts"]
    assert account["pool_reserve_bytes"] + account["allocation_bytes"] == (768 + 64) * MIB


def test_a_graph_that_is_never_launched_takes_nothing():
    assert run_case("never_launched")["peak_reserved_bytes"] == 2 * MIB


def test_a_pools_reserve_is_the_processs_own():
    result = run_case("reserve")
    assert (result["peak_live_bytes"], result["peak_reserved_bytes"]) == (768 * MIB, 896 * MIB)
    assert result["accounts"][0]["pool_reserve_bytes"] == 768 * MIB
    assert (result["unexplained_bytes"], result["findings"]) == (0, [])
    assert "idle in stream-ordered pools  768 MiB" in gpuheap("summary", "trace.sqlite").stdout


def test_a_pools_reserve_can_be_the_cause():
    found = failure(run_case("reserve_then_full", status=1))
    assert found["autopsy"]["cause"] == "pool_reserve" and "cudaMemPoolTrimTo" in found["advice"]


def test_a_reserve_that_the_driver_takes_back_is_not_counted_twice():
    traced("holdings", "reserve_then_full", device="memory=1G,pools=yield", status=1)
    assert summary("trace.sqlite")["peak_reserved_bytes"] == 768 * MIB


def test_the_default_release_threshold_has_its_cost_and_remedy():
    result = run_case("default_threshold", device="memory=1G,cost=published")
    (found,) = result["findings"]
    assert (found["kind"], found["count"]) == ("release_threshold", 299)
    assert found["site"]["line"] == line("holdings.c", "/* each step */")
    assert found["saves_ns"] >= 299 * 100_000
    assert "cudaMemPoolAttrReleaseThreshold" in found["advice"]
    assert result["peak_reserved_bytes"] == 64 * MIB


def test_a_raised_release_threshold_is_no_finding():
    assert run_case("raised_threshold")["findings"] == []


def test_registered_memory_is_pinned():
    result = run_case("registered")
    assert (result["peak_pinned_bytes"], result["peak_live_bytes"]) == (20 * MIB, 0)
    leak = only(result["findings"], kind="leak")
    assert leak["bytes"] == 16 * MIB and "cudaHostUnregister" in leak["advice"]
    assert leak["site"]["line"] == line("holdings.c", "/* never unregistered */")
    assert only(result["findings"], kind="bad_free")["count"] == 1


@pytest.mark.parametrize("nvml", ["on", "renumbered", "off", "unlisted", "unmeasured"])
def test_contexts_and_modules_are_estimated(nvml):
    result = run_case("code", device=f"memory=1G,context=200M,module=10M,nvml={nvml}")
    (account,) = result["accounts"]
    assert account["context_bytes_estimate"] == 200 * MIB
    assert account["module_bytes_estimate"] == 20 * MIB
    assert account["nvml"] == {"on": "matched", "renumbered": "matched_by_size"}.get(
        nvml, "missing"
    )
    assert result["unexplained_bytes"] == (None if account["nvml"] == "missing" else 0)
    assert "200 MiB  an estimate" in gpuheap("summary", "trace.sqlite").stdout


def test_cupti_shows_what_passed_the_hooks_by():
    result = run_case("unseen")
    assert (result["accounts"][0]["bypassed_bytes"], result["unexplained_bytes"]) == (600 * MIB, 0)


def test_what_nothing_saw_is_unexplained_and_never_healthy():
    result = run_case("unseen", "--cupti=off", device="memory=1G,context=100M")
    assert result["unexplained_bytes"] == 600 * MIB
    text = gpuheap("summary", "trace.sqlite").stdout
    assert "600 MiB is unexplained" in text and "healthy" not in text


@pytest.mark.parametrize(
    ("cupti", "nvml", "words"),
    [("memory", "on", "CUPTI saw 600"), ("off", "on", "unexplained"), ("off", "off", "whether")],
)
def test_its_own_unseen_memory_is_not_blamed_on_another_process(cupti, nvml, words):
    device = f"memory=1G,nvml={nvml}"
    found = failure(run_case("unseen_then_full", f"--cupti={cupti}", device=device, status=1))
    assert found["autopsy"]["cause"] == "unknown" and words in found["text"]


@contextlib.contextmanager
def started(*command, env):
    environment = os.environ | {name: str(value) for name, value in env.items()}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process


@pytest.mark.parametrize("nvml", ["on", "renumbered"])
@pytest.mark.parametrize("first", [False, True])
def test_another_process_is_blamed_on_nvmls_evidence(nvml, first):
    device = f"memory=1G,context=50M,nvml={nvml},share={Path('shared').resolve()}"
    ours = [GPUHEAP, "run", f"--simulate={device}", "--no-report", "-o", "trace.sqlite", HOLDINGS]
    with contextlib.ExitStack() as stack:
        if first:
            stack.enter_context(started(HOLDINGS, "neighbour", env=simulated(device)))
        program = stack.enter_context(started(*ours, "crowded_out", env={}))
        if not first:
            stack.enter_context(started(HOLDINGS, "neighbour", env=simulated(device)))
        program.communicate(b"\n")
    result = summary("trace.sqlite")
    assert failure(result)["autopsy"]["cause"] == "other_process"
    (account,) = result["accounts"]
    assert (account["other_process_bytes"], account["unexplained_bytes"]) == (750 * MIB, 0)
    assert account["context_bytes_estimate"] == 50 * MIB


def test_each_library_has_its_share():
    result = run_case("libraries", env={"NCCL": FOLDER / "libnccl.so"})
    assert result["accounts"][0]["libraries"] == {"NCCL": 48 * MIB}
    text = gpuheap("summary", "trace.sqlite").stdout
    assert "48.0 MiB from NCCL, 16.0 MiB from the program" in text


def test_visible_devices_tell_two_gpus_apart():
    worker = 'CUDA_VISIBLE_DEVICES=$1 "$0" captured'
    script = f"work() {{ {worker}; }}; work 0 & work 1; wait"
    options = ["--simulate=devices=2,memory=1G", "--no-report", "-o", "t.%p.sqlite"]
    gpuheap("run", *options, "sh", "-c", script, HOLDINGS)
    result = summary(*Path().glob("t.*.sqlite"))
    assert [gpu["peak_live_bytes"] for gpu in result["gpus"]] == [768 * MIB] * 2
    assert result["peak_live_bytes"] == 768 * MIB
    assert [(each["nvml"], each["nvml_bytes"]) for each in result["accounts"]] == [
        ("matched", 768 * MIB)
    ] * 2


def test_a_folded_reserve_is_not_added_to_later_blocks():
    trace = Trace()
    site = trace.site("step", 1)

    def reserve(size):
        trace.event(RESERVE, size, site, memory=ASYNC)

    reserve(6 * GIB)
    reserve(32 * MIB)
    trace.alloc(5 * GIB, site)
    for step in range(20_000):
        reserve(64 * MIB)
        trace.temporary(MIB if step == 1000 else 512, site)
        reserve(32 * MIB)
    result = summary(trace.write(max_bytes=MIB))
    assert result["processes"][0]["folded_until_ns"] and result["peak_reserved_bytes"] == 6 * GIB
