"""The recorded workloads fit where they fitted before, in little memory and few calls."""

import functools
import json
import math
import statistics

import pytest
from harness import BUILD, SOURCE, gpuheap, run, simulated

MIB = 1 << 20
PLAYER = [BUILD / "tests/bench/allocators.shared", "plain", "replay"]

# Operations, peak live bytes, and what the driver alone needs.
WORKLOADS = {
    "analytics_pandas_joins": (146_722, 690_726_585, 734_003_200),
    "cnn_resnet50": (49_502, 5_805_894_540, 5_983_174_656),
    "gen_gpt2_kvcache": (291_528, 3_474_058_528, 3_560_964_096),
    "sparse_amg_solve": (206_474, 676_285_223, 725_614_592),
    "train_gpt2_varlen": (83_256, 15_506_160_652, 15_705_571_328),
}
# The most reserved for each live byte, and the share of operations that may reach the driver.
POOLS = {"blocks": (1.25, 0.0085), "arena": (1.06, 0.01)}


def log_of(name):
    return SOURCE / f"tests/workloads/{name}.csv.xz"


def tight(name):
    need = WORKLOADS[name][2]
    return need + max(math.ceil(need * 0.021), 64 * MIB)


@functools.cache
def replay(name, *options):
    result = json.loads(gpuheap("replay", "--json", log_of(name), *options).stdout)
    return result | {pool["pool"]: pool for pool in result["pools"]}


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_model_and_the_simulator_agree_on_what_it_needs(name):
    result, need = replay(name), WORKLOADS[name][2]
    found = (result["operations"], result["peak_live_bytes"], result["off"]["peak_reserved_bytes"])
    assert found == WORKLOADS[name]
    run(*PLAYER, log_of(name), env=simulated(f"memory={need}"))
    short = run(*PLAYER, log_of(name), env=simulated(f"memory={need - 512}"), status=1)
    assert "cudaMalloc(&block, bytes) failed with 2" in short.stderr


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("name", WORKLOADS)
def test_it_completes_on_a_device_with_two_percent_to_spare(name, pool):
    operations, peak_live, _ = WORKLOADS[name]
    options = [f"--simulate=memory={tight(name)}", "--pool", pool, "--no-report", "-o", "t.sqlite"]
    gpuheap("run", *options, *PLAYER, log_of(name))
    trace = json.loads(gpuheap("summary", "--json", "t.sqlite").stdout)
    assert (trace["allocations"] * 2, trace["peak_live_bytes"]) == (operations, peak_live)
    assert (trace["ended"], trace["lost_events"], trace["leaked_bytes"]) == ("exit 0", 0, 0)
    assert trace["cache_hits"] > trace["allocations"] / 2

    # What replay foretells from the trace is what happened.
    again = json.loads(gpuheap("replay", "--json", "--pool", pool, "t.sqlite").stdout)
    assert (again["fits"], again["capacity_bytes"]) == (True, tight(name))
    assert again["operations"] == operations
    assert again["driver_calls"] == pytest.approx(trace["driver_calls"], rel=0.1)


@pytest.mark.parametrize("pool", POOLS)
def test_the_pool_is_tight_and_seldom_calls_the_driver(pool):
    most_reserved, most_calls = POOLS[pool]
    results = [replay(name) for name in WORKLOADS]
    ratios = [each[pool]["peak_reserved_bytes"] / each["peak_live_bytes"] for each in results]
    assert statistics.geometric_mean(ratios) <= most_reserved
    calls = sum(each[pool]["driver_calls"] for each in results)
    assert calls <= most_calls * sum(each["operations"] for each in results)
