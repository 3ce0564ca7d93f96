"""Beside the real UCX, from its makers' package."""

import importlib.util
from pathlib import Path

import pytest
from harness import PROGRAMS, hits, preloaded, query, run, simulated

UCX = Path(importlib.util.find_spec("libucx").origin).parent / "lib"


def beside_ucx(environment, **variables):
    """What UCX saw of three allocations and frees, and what gpuheap said."""
    result = run(PROGRAMS / "hooks" / "ucx.driver", UCX, env=environment | variables)
    return tuple(map(int, result.stdout.split())), result.stderr


def test_the_cache_stays_on_and_ucx_sees_the_real_calls():
    assert beside_ucx(simulated()) == ((3, 3), "")
    assert beside_ucx(preloaded()) == ((1, 0), "")
    assert hits() == [0, 1, 1, 0, 1, 1]


@pytest.mark.parametrize("mode", ["reloc", "bistro,reloc"])
def test_reloc_mode_turns_the_cache_off(mode):
    plain, _ = beside_ucx(simulated(), UCX_MEM_CUDA_HOOK_MODE=mode)
    seen, said = beside_ucx(preloaded(), UCX_MEM_CUDA_HOOK_MODE=mode)
    assert seen[0] == plain[0]
    assert said.count("\n") == 1
    assert "UCX is in reloc mode" in said
    assert query("SELECT value FROM meta WHERE key = 'pool'") == [("off",)]


def test_an_arena_is_turned_off_and_returns_its_memory():
    seen, said = beside_ucx(preloaded("counts=counts"), GPUHEAP_POOL="arena")
    calls = dict(map(str.split, Path("counts").read_text().splitlines()))
    assert "cannot register memory from --pool arena" in said
    assert calls["cuMemCreate"] == calls["cuMemRelease"]
    assert (seen, hits()) == ((3, 3), [0, 1, 1, 0, 0, 0])
