"""Every way into the driver leads through gpuheap, and nothing else changes."""

import re
from pathlib import Path

import pytest
from harness import (
    LIBRARY,
    PROGRAMS,
    fixed_addresses,
    gpuheap,
    hits,
    preloaded,
    query,
    run,
    simulated,
)

FOLDER = PROGRAMS / "hooks"
ROUTES = FOLDER / "routes.plain"
RUNTIMES = ["runtime.nvidia", "runtime.nvidia_shared"]
BEHIND = {"LD_PRELOAD": f"{LIBRARY}:{FOLDER / 'next_driver.so'}"}


@pytest.mark.parametrize(
    ("program", "route"),
    [("routes.driver", "symbols")]
    + [("routes.plain", r) for r in ["local_handle", "global_scope", "old_lookup", "new_lookup"]],
)
def test_each_route_reaches_the_cache(program, route):
    assert run(FOLDER / program, route, env=preloaded()).stderr == ""
    assert hits() == [0, 1, 1]


def test_a_program_built_with_address_sanitizer_runs():
    command = ["run", "--simulate", "-o", "trace.sqlite", FOLDER / "routes.asan", "new_lookup"]
    assert gpuheap(*command, env={"ASAN_OPTIONS": "detect_leaks=0"}).stdout == "done\n"
    assert hits() == [0, 1, 1]


def test_thread_sanitizer_still_sees_the_programs_locks():
    preload = f"LD_PRELOAD={LIBRARY}"
    settings = simulated() | {"GPUHEAP_OUTPUT": "trace.sqlite"}
    result = run(*fixed_addresses(), "env", preload, FOLDER / "race_free.shared", env=settings)
    assert (result.stdout, result.stderr, hits()) == ("3\n", "", [0, 1, 1])


@pytest.mark.parametrize("case", ["odd_questions", "errors_of_dlsym", "no_driver_yet"])
def test_lookups_that_are_not_ours_are_answered_as_before(case):
    plain, ours = (run(ROUTES, case, env=env()) for env in (simulated, preloaded))
    assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr)


def test_each_version_and_stream_flag_gets_its_own_wrapper():
    assert run(ROUTES, "versions", env=preloaded()).stdout.splitlines() == [
        "cuDevicePrimaryCtxReset 7000 0 cuDevicePrimaryCtxReset",
        "cuDevicePrimaryCtxReset 13000 0 cuDevicePrimaryCtxReset_v2",
        "cuCtxSynchronize 12090 0 cuCtxSynchronize",
        "cuCtxSynchronize 13000 0 cuCtxSynchronize_v2",
        "cuMemFreeAsync 11020 0 cuMemFreeAsync",
        "cuMemFreeAsync 11020 1 cuMemFreeAsync",
        "cuMemFreeAsync 11020 2 cuMemFreeAsync_ptsz",
        "cuMemFree 12000 2 cuMemFree_v2",
        "done",
    ]


def test_an_unknown_way_to_begin_a_capture_turns_the_cache_off():
    name = "cuStreamBeginCaptureOfTomorrow"
    result = run(FOLDER / "captures.driver", name, env=preloaded() | BEHIND)
    (line,) = result.stderr.splitlines()
    assert f"begins a capture with {name}" in line
    assert hits() == [0, 0, 0]


def test_a_recapture_of_cuda_13_3_survives_a_free_with_the_cache_on():
    program = [FOLDER / "captures.driver", "cuStreamBeginRecaptureToGraph"]
    assert run(*program, env=preloaded("driver=13050")).stderr == ""
    assert hits()[-1] == 1


def test_an_unknown_way_that_is_only_looked_up_leaves_the_cache_on():
    assert run(FOLDER / "captures.driver", env=preloaded() | BEHIND).stderr == ""
    assert hits() == [0, 1, 1]


def test_a_block_that_was_allocated_unseen_is_freed_by_the_driver():
    run(ROUTES, "allocated_unseen", env=preloaded("counts=counts"))
    assert "cuMemFree 3\n" in Path("counts").read_text()
    assert query("SELECT kind FROM events WHERE kind != 'sample'") == []


def test_a_tool_behind_gpuheap_sees_what_reaches_the_driver():
    result = run(ROUTES, "local_handle", env=preloaded() | BEHIND)
    assert result.stdout == "the other tool saw an allocation\ndone\n"
    assert hits() == [0, 1, 1]


@pytest.mark.parametrize(("error", "hit"), [(600, 1), (700, 0), (226, 0), (721, 0), (810, 0)])
def test_no_hit_hides_an_error_that_ends_the_context(error, hit):
    run(ROUTES, "after_an_error", env=preloaded() | BEHIND | {"QUERY_ERROR": error})
    assert hits() == [0, hit, hit]


def test_a_newer_driver_is_served_while_its_functions_are_the_known_ones():
    result = run(ROUTES, "newer_version", env=preloaded() | BEHIND)
    assert result.stdout.startswith("cuMemFree 14000 0 cuMemFree_v2\n")
    assert hits() == [0, 1, 1]


def test_an_unknown_form_of_free_turns_the_cache_off():
    result = run(ROUTES, "newer_version", env=preloaded() | BEHIND | {"CHANGED": "cuMemFree"})
    assert result.stdout.startswith("cuMemFree 14000 0 driver\n")
    (line,) = result.stderr.splitlines()
    assert "newer form of cuMemFree" in line
    assert hits() == [0, 0, 0]


@pytest.mark.parametrize("program", RUNTIMES)
def test_nvidias_runtime_comes_away_with_our_entry_points(program):
    symbols = ["cuMemAlloc_v2", "cuMemFree_v2", "cuMemHostAlloc", "cuMemFreeHost"]
    symbols += ["cuMemFreeAsync_ptsz", "cuDevicePrimaryCtxReset", "cuStreamBeginCapture_v2"]
    lines = run(FOLDER / program, *symbols, env=preloaded(), status=3).stdout.splitlines()
    assert lines[1:] == [f"{symbol} {LIBRARY.name} held" for symbol in symbols]


@pytest.mark.parametrize("program", RUNTIMES)
def test_without_a_driver_a_program_fails_as_it_always_did(program):
    plain = run(FOLDER / program, status=None)
    if plain.returncode == 0:
        pytest.skip("cannot hide this machine's GPU")
    ours = run(FOLDER / program, env={"LD_PRELOAD": LIBRARY}, status=plain.returncode)
    assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("pool", ["blocks", "arena"])
@pytest.mark.parametrize("free", ["sync", "async"])
@pytest.mark.parametrize("case", ["peer_copy", "plain_copy", "green_copy"])
def test_a_free_waits_for_another_devices_copy(case, free, pool):
    options = {"GPUHEAP_FREE": free, "GPUHEAP_POOL": pool}
    run(FOLDER / "peer_copy.shared", case, env=preloaded("devices=2") | options)
    assert hits() == [0, 0, 1]


def test_a_context_that_is_revived_at_once_has_no_blocks_of_its_last_life():
    run(FOLDER / "primary.shared", "revived_at_once", env=preloaded() | BEHIND)
    assert hits() == [0, 0]


def test_a_release_that_is_not_the_last_does_not_wait_for_a_free():
    case = "released_beside_a_waiting_free"
    assert run(FOLDER / "primary.shared", case, env=preloaded()).stdout == "done\n"


def test_a_program_that_only_counts_devices_leaves_nothing():
    assert run(ROUTES, "only_count_devices", env=preloaded()).stderr == ""
    assert list(Path().iterdir()) == []


def test_a_program_without_cuda_gains_no_thread_file_or_library():
    script = "ls /proc/$$/task | wc -l; ls /proc/$$/fd; grep -o '[^/]*\\.so.*' /proc/$$/maps"
    plain, ours = (run("sh", "-c", script, env=env()).stdout for env in (simulated, preloaded))
    extra = set(ours.split()) - set(plain.split())
    assert {re.sub(r"\.so.*", "", name) for name in extra} - {"libm"} == {"libgpuheap"}
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("pool", ["blocks", "arena"])
@pytest.mark.parametrize("free", ["sync", pytest.param("async", marks=pytest.mark.long)])
def test_no_failing_driver_call_corrupts_data_or_ends_the_program(free, pool):
    def attempt(settings):
        env = preloaded(settings) | {
            "GPUHEAP_RECORD": 0,
            "GPUHEAP_FREE": free,
            "GPUHEAP_POOL": pool,
        }
        return run(FOLDER / "tolerant.shared", env=env, timeout=60)

    calls = int(attempt("devices=1").stdout)
    assert calls > 100
    for nth in range(1, calls + 1):
        said = attempt(f"fail={nth}").stderr
        assert said == "" or (pool == "arena" and said.endswith("using --pool blocks\n"))
