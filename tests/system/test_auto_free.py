"""`--free auto` waits only where the program could tell, and no program can tell."""

import functools
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, SOURCE, configured, preloaded, query, run, simulated

DEVICES = "devices=2,memory=1G"
AUTO = {"GPUHEAP_FREE": "auto", "GPUHEAP_RECORD": 0}
SEEDS = 120


def generated(environment, first=0, count=SEEDS):
    result = run(PROGRAMS / "generated.shared", first, count, env=environment, status=None)
    return result.returncode, result.stdout


@functools.cache
def without_gpuheap(first=0, count=SEEDS):
    status, output = generated(simulated(DEVICES), first, count)
    assert (status, output.count("seed ")) == (0, count), output[-500:]
    return status, output


@pytest.mark.parametrize(
    ("settings", "variables"),
    [
        ("", {}),
        ("", {"GPUHEAP_POOL": "arena"}),
        ("", {"GPUHEAP_FILL": "poison"}),
        ("", {"GPUHEAP_CACHE_LIMIT": "1K"}),
        (",driver=12040", {}),
    ],
    ids=str,
)
def test_generated_programs_see_what_they_see_alone(settings, variables):
    assert generated(preloaded(DEVICES + settings) | AUTO | variables) == without_gpuheap()


@pytest.mark.long
def test_many_more_generated_programs():
    seeds = (SEEDS, 5000)
    assert generated(preloaded(DEVICES) | AUTO, *seeds) == without_gpuheap(*seeds)


RULES = "src/hooks/auto_free.c"
MECHANISM = "src/runtime/owed_wait.c"
ELAPSED = "case HOOK_EventElapsedTime:\n    case HOOK_EventElapsedTime_v2:"
# The rule, the file that has it, its text, and what takes it out.
WITHOUT = {
    "streams wait for the event": (MECHANISM, "queued = order_all_streams(driver)", "queued = 1"),
    "the event covers all streams": (MECHANISM, "if (!many_streams)\n", "if (true)\n"),
    "a second context pays": (MECHANISM, "context && !is_home(context)", "false"),
    "kernels may touch host memory": (RULES, "return has_host_memory();", "return false;"),
    "a copy's source": (RULES, "range_is_visible(work, &work->from)", "false"),
    "a copy's or fill's target": (RULES, "range_is_visible(work, &work->to)", "false"),
    "pinned memory": (RULES, "pool_pinned_in_use(pool)", "false"),
    "managed and registered memory": (RULES, "live_host_blocks()", "false"),
    "host functions": (RULES, "case WORK_ORDER:", "case WORK_ORDER: case WORK_HOST_FUNCTION:"),
    "a capture pays": ("src/hooks/capture.c", "owed_wait_suspend();", "owed_wait_resume();"),
    "a free of other memory pays": ("src/hooks/cached.c", "owed_wait_pay();", ";"),
    "a stream query pays": ("src/hooks/auto_free.h", "case HOOK_StreamQuery:", ""),
    "an event query pays": ("src/hooks/auto_free.h", "case HOOK_EventQuery:", ""),
    "an elapsed time pays": ("src/hooks/auto_free.h", ELAPSED, ""),
    "an unmap pays": ("src/hooks/auto_free.h", "case HOOK_MemUnmap:", ""),
}


def library_with(name, text, replacement):
    """libgpuheap.so with one change. A changed header is compiled into the wrappers."""
    source = (SOURCE / name).read_text()
    assert source.count(text) == 1
    Path(name).parent.mkdir(parents=True)
    Path(name).write_text(source.replace(text, replacement))
    unit = Path(name) if name.endswith(".c") else SOURCE / "src/hooks/wrappers.c"
    hooks = [path for path in (SOURCE / "src/hooks").rglob("*.[cS]") if path.name != unit.name]
    objects = [BUILD / p.parent.relative_to(SOURCE) / ".libs" / f"{p.stem}.o" for p in hooks]
    flags = ["-shared", "-fPIC", "-fvisibility=hidden", "-D_GNU_SOURCE", "-Wl,-Bsymbolic"]
    flags += ["-Isrc", f"-I{SOURCE}/src", f"-I{BUILD}", *configured("CUDA_CPPFLAGS")]
    archives = [BUILD / "src/.libs" / archive for archive in ("libcore.a", "libbase.a")]
    run("cc", *flags, "-o", "libgpuheap.so", unit, *objects, *archives, "-ldl", "-lm")
    return Path("libgpuheap.so").resolve()


def test_a_library_that_is_built_so_with_no_change_passes():
    library = library_with(RULES, "case WORK_ORDER:", "case WORK_ORDER:")
    assert generated(preloaded(DEVICES) | AUTO | {"LD_PRELOAD": library}) == without_gpuheap()


@pytest.mark.parametrize(
    "rule",
    [
        pytest.param(rule, marks=[pytest.mark.long] if name.endswith(".h") else [])
        for rule, (name, *_) in WITHOUT.items()
    ],
)
def test_a_program_can_tell_without_the_rule_that(rule):
    library = library_with(*WITHOUT[rule])
    status, output = generated(preloaded(DEVICES) | AUTO | {"LD_PRELOAD": library})
    assert output.startswith("seed 0")
    assert (status, output) != without_gpuheap()


def case(name, settings="", **variables):
    environment = preloaded(DEVICES + settings) | AUTO | variables
    result = run(PROGRAMS / "auto_free.shared", name, env=environment)
    return result.stdout.replace("done\n", ""), result.stderr


@pytest.mark.parametrize("name", ["legacy_stream", "pinned_memory_untouched", "after_a_reset"])
def test_on_the_legacy_stream_one_event_stands_for_the_wait(name):
    assert case(name) == ("cuEventRecord 10\n", "")


@pytest.mark.parametrize("name", ["other_stream", "after_a_capture"])
def test_other_streams_wait_on_the_device(name):
    assert case(name) == ("cuCtxRecordEvent 10\ncuCtxWaitEvent 10\n", "")


def test_a_driver_without_context_events_makes_the_host_wait_for_other_streams():
    assert "cuCtxSynchronize 10\n" in case("other_stream", ",driver=12040")[0]
    assert case("legacy_stream", ",driver=12040") == ("cuEventRecord 10\n", "")


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("ipc", "cuIpcGetMemHandle"),
        ("peer_access", "cuCtxEnablePeerAccess"),
        ("rdma_pointer", "cuPointerSetAttribute"),
        ("rdma_context", "RDMA"),
        ("rdma_library", "RDMA"),
        ("another_devices_memory", "I/O memory"),
    ],
)
def test_frees_wait_once_others_can_see_the_device(name, reason):
    assert case(name, GPUHEAP_RECORD=1) == ("cuCtxSynchronize 10\n", "")
    assert reason in query("SELECT value FROM meta WHERE key = 'frees_wait_because'")[0][0]


def test_an_arena_is_turned_off_in_a_context_that_is_prepared_for_rdma():
    _, said = case("rdma_context", GPUHEAP_POOL="arena", GPUHEAP_FREE="sync")
    assert "cannot be registered for RDMA, so the cache is off" in said


def test_a_query_waits_for_no_work_that_came_after_the_free():
    assert case("query_before_later_work") == ("", "")


def test_a_fault_is_reported_by_the_next_wait_and_not_by_the_free():
    assert case("fault", ",fault=1") == ("0 700 700\n", "")


def test_the_exit_pays():
    assert case("exit_after_a_free") == ("42\n", "")
