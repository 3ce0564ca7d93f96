"""What runs alone also runs under gpuheap, whatever it does to its threads and its process."""

import re
import shutil
from pathlib import Path

import pytest
from harness import (
    BUILD,
    GPUHEAP,
    LIBRARY,
    PROGRAMS,
    SIM,
    SOURCE,
    configured,
    line_of,
    missing,
    preloaded,
    query,
    run,
    simulated,
)
from system.steps import RUN, TRACE, files, meta, summary

GUEST = PROGRAMS / "record" / "guest.shared"
SMALL, LARGE = (PROGRAMS / "record" / f"frame_{name}.so" for name in ("plugin", "large"))
ALLOCATES = line_of("tests/programs/record/guest.c", "/* allocates */")
KIB = 1024

# Each turns on other paths. A new option that does belongs here.
MODES = pytest.mark.parametrize(
    "mode",
    [
        {},
        {"GPUHEAP_FREE": "auto"},
        {"GPUHEAP_POOL": "arena", "GPUHEAP_FREE": "async", "GPUHEAP_FILL": "zero"},
        {"GPUHEAP_POOL": "off", "GPUHEAP_CUPTI": "all", "GPUHEAP_SPOOL_DIR": "."},
        {"GPUHEAP_TRACK_USE": 1, "GPUHEAP_MEMORY_LIMIT": "1G", "GPUHEAP_SPILL": "1M"},
    ],
    ids=lambda mode: " ".join(map(str, mode.values())) or "default",
)


def callers(bytes_=1000):
    """The functions of each stack that allocated this size, innermost first."""
    stacks = query("SELECT DISTINCT stack_id FROM allocations WHERE bytes = ?", bytes_)
    frames = "SELECT function FROM stack_frames WHERE stack_id = ? ORDER BY depth"
    return [[name for (name,) in query(frames, stack)] for (stack,) in stacks]


def lines_in(function):
    return {line for (line,) in query("SELECT line FROM stack_frames WHERE function = ?", function)}


@MODES
def test_a_cancellation_waits_for_the_programs_own_cancellation_point(mode):
    run(GUEST, "cancelled", shutil.copy(SMALL, "./relative.so"), env=preloaded() | mode)
    assert (meta("ended"), summary()["lost_events"]) == ("exit 0", 0)
    assert len(callers()) == 2


def stack_used(bytes_, env):
    # The loader's lazy binding takes kilobytes, which are neither the program's nor ours.
    return int(run(GUEST, "stack", SMALL, bytes_, env=env | {"LD_BIND_NOW": 1}).stdout)


def test_the_simulated_driver_starts_on_a_thread_of_16_kib():
    run(*RUN, PROGRAMS / "record" / "first_call.shared")
    assert meta("ended") == "exit 0"


@MODES
def test_a_thread_of_16_kib_is_enough(mode):
    run(GUEST, "stack", SMALL, 16 * KIB, env=preloaded() | mode)
    assert meta("ended") == "exit 0"
    (stack,) = callers()
    assert {"allocate_and_free", "plugin_call", "work_and_exit"} <= set(stack)


@MODES
def test_the_deepest_path_adds_under_2_kib_to_a_small_stack_and_fits_the_room_it_asks_for(mode):
    assert stack_used(32 * KIB, preloaded() | mode) < stack_used(32 * KIB, simulated()) + 2 * KIB
    header = (SOURCE / "src/base/guest.h").read_text()
    room = int(re.search(r"GUEST_STACK_BYTES \(\(uintptr_t\)(\d+) << 10\)", header)[1]) * KIB
    assert 16 * KIB < stack_used(4 * room, preloaded() | mode) < room / 2


def test_so_it_is_for_an_expression_that_must_be_compiled():
    arrays = {"WITH_ARRAYS": 1, "XDG_CACHE_HOME": Path.cwd()}
    run(GUEST, "stack", SMALL, 16 * KIB, env=preloaded() | arrays)
    assert summary()["evals"] == 1


def test_a_fiber_of_16_kib_is_enough():
    run(GUEST, "fiber", env=preloaded())
    assert lines_in("allocate_and_free") >= {ALLOCATES}


def test_a_stack_is_followed_through_a_realigned_frame_and_a_signal_handler():
    run(GUEST, "in_handler", env=preloaded())
    realigned, handled = callers()
    assert {"in_handler", "main"} <= set(realigned)
    assert {"allocate_in_handler", "in_handler", "main"} <= set(handled)


@pytest.mark.parametrize("launcher", ["run", "bare"])
def test_options_hold_when_the_program_changes_its_environment(launcher):
    if launcher == "run":
        said = run(*RUN, "--pool", "off", GUEST, "environment").stderr
        assert f"trace: {TRACE}" in said
    else:
        run(GUEST, "environment", env=preloaded() | {"GPUHEAP_POOL": "off"})
    assert (files(), meta("pool"), meta("rank")) == ([TRACE], "off", "7")


def test_no_record_holds_too():
    run(GPUHEAP, "run", "--simulate", "--no-record", GUEST, "environment")
    assert files() == []


@pytest.mark.parametrize("build_ids", [True, False])
def test_libraries_that_take_turns_at_one_address_keep_their_stacks_and_cost_nothing(build_ids):
    for plugin in SMALL, LARGE:
        stripped = [] if build_ids else ["--remove-section=.note.gnu.build-id"]
        run("objcopy", *stripped, plugin, plugin.name)
    grown = run(GUEST, "reload", 300, f"./{SMALL.name}", f"./{LARGE.name}", env=preloaded()).stdout
    assert int(grown) < 4 * KIB
    stacks = callers()
    assert sorted("plugin_call" in stack for stack in stacks) == [False, True, True]
    assert all("main" in stack for stack in stacks)
    assert query("SELECT count(*) FROM modules WHERE path LIKE '%/frame_%'") == [(2,)]


def test_an_unloaded_library_does_not_slow_later_stacks():
    Path("count.c").write_text(
        '#include <stdio.h>\nint backtrace(void **all, int room) { puts("slow"); return 0; }'
    )
    run("cc", "-shared", "-fPIC", "-o", "count.so", "count.c")
    env = preloaded() | {"LD_PRELOAD": f"./count.so {LIBRARY}"}
    slow_walks = run(GUEST, "reload", 20, SMALL, LARGE, env=env).stdout.count("slow")
    assert slow_walks == 1  # which loads the unwinder


def test_a_library_deleted_after_loading_keeps_its_lines():
    run(*RUN, GUEST, "deleted", shutil.copy(SMALL, Path("gone.so").resolve()))
    assert lines_in("plugin_call") == {
        line_of("tests/programs/record/frame_plugin.c", "calls back")
    }
    assert files() == [TRACE]


def test_a_program_whose_main_thread_has_exited_keeps_its_name_and_lines():
    run(*RUN, GUEST, "main_thread_exits")
    assert meta("executable") == str(GUEST.resolve())
    assert meta("command").endswith("main_thread_exits")
    assert ALLOCATES in lines_in("allocate_and_free")


def test_a_go_stack_is_followed_past_cgo():
    source = "tests/programs/record/cgo.go"
    flags = {
        "CGO_ENABLED": 1,
        "CGO_CFLAGS": " ".join(["-g", *configured("CUDA_CPPFLAGS")]),
        "CGO_LDFLAGS": f"-L{SIM} -Wl,-rpath-link,{SIM}",
        "GOCACHE": BUILD / "go-cache",
    }
    run(shutil.which("go") or missing("Go"), "build", "-o", "cgo", SOURCE / source, env=flags)
    run(*RUN, "./cgo")
    found = query(
        """SELECT bytes, line FROM allocations JOIN stack_frames USING (stack_id)
           WHERE file LIKE '%/cgo.go' AND line != ? ORDER BY bytes""",
        line_of(source, "C.cudaMalloc"),
    )
    assert found == [(100, line_of(source, "// first")), (200, line_of(source, "// second"))]


def test_ranges_that_are_never_closed_are_cut_but_for_the_outermost():
    grown = run(GUEST, "open_ranges", 5000, env=preloaded() | {"GPUHEAP_CUPTI": "off"}).stdout
    assert int(grown) < 4 * KIB
    still_open = dict(query("SELECT name, count(*) FROM ranges WHERE end_ns IS NULL GROUP BY 1"))
    assert still_open.pop("domain: ex") < 256
    assert still_open == {"outermost": 1, "started": 4096}
    assert query("SELECT count(*) FROM ranges WHERE name = 'pushed'") == [(10000,)]
    assert int(meta("ranges_cut")) > 10000


def test_only_the_first_empty_ranges_are_recorded():
    run(GUEST, "empty_ranges", 50000, env=preloaded())
    assert dict(query("SELECT name, count(*) FROM ranges GROUP BY 1")) == {
        "empty": 1000,
        "outer": 1,
        "started": 1,
        "inner": 1,
        "another thread's": 1,
    }
    phases = {phase["name"]: phase["allocations"] for phase in summary()["phases"]}
    assert phases["inner"] == 1


def test_xla_gets_no_domain_so_that_its_own_profiler_keeps_its_annotations():
    assert run(*RUN, GUEST, "domains").stdout == "0 1 1\n"


def test_nvtx_off_leaves_nvtx_alone():
    assert run(*RUN, "--nvtx", "off", GUEST, "domains").stdout == "0 0 0\n"
    inherited = {"GPUHEAP_NVTX": "off", "NVTX_INJECTION64_PATH": LIBRARY}
    assert run(GUEST, "domains", env=preloaded() | inherited).stdout == "0 0 1\n"


def test_the_library_reads_the_loaders_list_only_where_a_fork_waits_for_it():
    """A fork beside dl_iterate_phdr() hangs its child, but too rarely for a run to show it."""
    users = run(
        "grep", "-rlE", r"^[^*]*dl_iterate_phdr\(", "--include=*.c", ".", cwd=SOURCE / "src"
    )
    assert [path for path in users.stdout.split() if "/sim/" not in path] == [
        "./driver/libraries.c"
    ]
