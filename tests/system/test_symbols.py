"""From addresses to the user's lines: debug information of each form, and each language's names."""

import shutil
import socket
import sys
from pathlib import Path

import pytest
from harness import SOURCE, gpuheap, line_of, missing, preloaded, query, run
from system.steps import RUN, STEPS, TRACE, Running, steps, summary, wait_for

PLUGIN = "tests/programs/steps_plugin.cpp"
PLUGIN_FRAMES = [
    (function, str(SOURCE / PLUGIN), line_of(PLUGIN, marker))
    for function, marker in [
        ("grid::Buffer<double>::reserve", "innermost call"),
        ("grid::build", "middle call"),
        ("plugin_allocate", "outer call"),
    ]
]


def build_plugin(name, cells, compiler="c++", *more):
    flags = ["-O2", "-g", "-shared", "-fPIC", "-Wl,--build-id", f"-DCELLS={cells}"]
    run(compiler, *flags, *more, SOURCE / PLUGIN, "-o", name)


def frames(cells):
    """The functions, files and lines of the plugin's allocation, and the module of the first."""
    rows = query(
        "SELECT function, file, line, module FROM allocations JOIN stack_frames USING (stack_id) "
        "WHERE bytes = ? ORDER BY depth",
        8 * cells,
    )
    assert "main" in [row[0] for row in rows]
    return [(name and name.split("(")[0], *place) for name, *place, _ in rows], rows[0][3]


@pytest.mark.parametrize("compiler", ["c++", "clang++"])
def test_inlined_frames_of_unloaded_libraries_have_their_calls_lines(compiler):
    if not shutil.which(compiler):
        missing(compiler)
    for cells in 1, 2:
        build_plugin(f"{cells}.so", cells, compiler)
    run(*RUN, *steps("load ./1.so load ./2.so"))
    for cells in 1, 2:
        stack, module = frames(cells)
        assert (stack[:3], module) == (PLUGIN_FRAMES, str(Path(f"{cells}.so").resolve()))


def test_debug_dir_adds_symbols_by_build_id():
    Path("debug/deep").mkdir(parents=True)
    Path("other").mkdir()
    build_plugin("app.so", 1)
    build_plugin("other/app.so", 2)
    run("objcopy", "--only-keep-debug", "app.so", "debug/deep/any-name")
    run("strip", "app.so")
    shutil.copy("app.so", "debug")
    run(*RUN, *steps("load ./app.so"))
    stripped = frames(1)[0]
    assert stripped[0] == ("plugin_allocate", None, None)

    assert "build id" in gpuheap("summary", "--debug-dir", "other", TRACE).stderr
    assert frames(1)[0] == stripped
    for _ in range(2):
        assert "steps_plugin.cpp" in gpuheap("summary", "--debug-dir", "debug", TRACE).stdout
        assert frames(1)[0] == PLUGIN_FRAMES + stripped[1:]


def test_a_file_that_was_rebuilt_gives_no_wrong_lines():
    build_plugin("app.so", 1)
    # With its socket gone and no command beside it, the library leaves the spool for later.
    shutil.copy(preloaded()["LD_PRELOAD"], "libgpuheap.so")
    run(*steps("load ./app.so"), env=preloaded() | {"LD_PRELOAD": "./libgpuheap.so"})
    build_plugin("app.so", 2)
    assert summary()["leaked_bytes"] == 8
    assert frames(1)[0][0] == (None, None, None)


def test_no_debuginfod_server_is_asked():
    build_plugin("app.so", 1)
    run("strip", "app.so")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        settings = {"URLS": url, "TIMEOUT": 1, "CACHE_PATH": "cache"}
        run(*RUN, *steps("load ./app.so"), env={f"DEBUGINFOD_{k}": v for k, v in settings.items()})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def need(tool):
    if not shutil.which(tool):
        missing(tool)
    return tool


def sites():
    return query(
        "SELECT function, file, line FROM allocations JOIN sites USING (stack_id) ORDER BY id"
    )


def why_no_lines(module):
    (row,) = query("SELECT reason FROM missing_lines WHERE module LIKE ?", f"%/{module}")
    return row[0]


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("c++", "-gsplit-dwarf"),
        ("c++", "-gsplit-dwarf -gdwarf-4"),
        ("clang++", "-gsplit-dwarf"),
        ("c++", "-gz=zlib"),
        ("c++", "-Wl,--compress-debug-sections=zlib-gnu"),
    ],
)
def test_split_and_compressed_debug_information_gives_the_same_frames(compiler, flags):
    compile_only = ["-O2", "-g", "-fPIC", *flags.split(), "-c", SOURCE / PLUGIN]
    run(need(compiler), *compile_only, "-o", "app.o")
    run(compiler, "-shared", *flags.split(), "app.o", "-o", "app.so")
    run(*RUN, *steps("load ./app.so"))
    assert frames(1)[0][:3] == PLUGIN_FRAMES


@pytest.mark.parametrize("separate", [False, True])
def test_debug_sections_that_zstd_packed_are_read(separate):
    build_plugin("app.so", 1)
    if run("objcopy", "--compress-debug-sections=zstd", "app.so", status=None).returncode:
        missing("an objcopy with zstd")
    assert "ZSTD" in run("readelf", "-t", "app.so").stdout
    if separate:
        run("objcopy", "--only-keep-debug", "app.so", "app.debug")
        run("objcopy", "--strip-debug", "--add-gnu-debuglink=app.debug", "app.so")
    run(*RUN, *steps("load ./app.so"))
    assert frames(1)[0][:3] == PLUGIN_FRAMES


def test_a_line_of_a_header_is_not_given_to_the_users_function():
    Path("include/thrust").mkdir(parents=True)
    Path("include/thrust/get.h").write_text(
        "static inline int get(int (*f)(void *, long)) { long p; return f(&p, 8) + 1; }"
    )
    Path("app.c").write_text(
        '#include "include/thrust/get.h"\nint plugin_allocate(void *f) { return get(f) - 1; }'
    )
    run("cc", "-O2", "-g", "-gsplit-dwarf", "-fPIC", "-c", "app.c")
    run("cc", "-shared", "app.o", "-o", "app.so")
    run(*RUN, *steps("load ./app.so"))
    assert sites() == [("plugin_allocate", str(Path("app.c").resolve()), 2)]

    Path("app.dwo").unlink()
    Path(TRACE).unlink()
    run(*RUN, *steps("load ./app.so"))
    assert sites() == [("plugin_allocate", None, None)]
    assert ".dwo" in why_no_lines("app.so")


@pytest.mark.parametrize("flag, reason", [("-g0", "without -g"), ("-s", "stripped")])
def test_the_trace_says_why_a_module_has_no_lines(flag, reason):
    build_plugin("app.so", 1, "c++", flag)
    run(*RUN, *steps("load ./app.so"))
    assert reason in why_no_lines("app.so")
    assert summary()["notices"] == [f"No source lines for app.so: {why_no_lines('app.so')}."]


def test_a_program_whose_file_was_deleted_has_its_lines():
    shutil.copy(STEPS, "app")
    with Running(*RUN, "./app", *"say ready listen leak 8 listen".split()) as job:
        job.hear("ready")
        Path("app").unlink()
        job.go_on()
        wait_for(
            lambda: '"allocations": 1' in gpuheap("summary", "--json", TRACE, status=None).stdout
        )
        job.go_on()
        job.finish()
    ((_, file, line),) = sites()
    assert file.endswith("steps.c") and line


def test_more_libraries_than_descriptors_all_have_their_lines():
    build_plugin("app.so", 1, "c++", "-Wl,--build-id=none")
    for number in range(200):
        shutil.copy("app.so", f"{number}.so")
    script = " ".join(f"load ./{number}.so" for number in range(200))
    run("prlimit", "--nofile=128", *RUN, *steps(script))
    assert [line for *_, line in sites()] == [PLUGIN_FRAMES[1][2]] * 200


@pytest.mark.parametrize(
    "source, command, helper, caller",
    [
        ("steps_plugin.f90", "gfortran -g -shared -fPIC", "Get_Block", "solver::set_up"),
        (
            "steps_plugin.rs",
            "rustc -g --crate-type=cdylib",
            "Pool::get_block",
            "steps_plugin::set_up",
        ),
    ],
)
def test_names_of_other_languages_read_and_match_as_written(source, command, helper, caller):
    source = f"tests/programs/{source}"
    compiler, *flags = command.split()
    run(need(compiler), *flags, SOURCE / source, "-o", "app.so")
    run(*RUN, *steps("load ./app.so"))
    leaks = gpuheap("check", "--alloc-fn", helper, TRACE, status=3).stdout
    for marker in "first block", "second block":
        assert f"{caller} at {Path(source).name}:{line_of(source, marker)}\n" in leaks
    gpuheap("check", "--suppress", "set_up", TRACE)


NOTEBOOK = """
import sys
from ipykernel.compiler import XCachingCompiler
from IPython.core.interactiveshell import InteractiveShell

for compiler in XCachingCompiler, None:  # a kernel's names for cells, then the terminal's
    InteractiveShell.clear_instance()
    shell = InteractiveShell.instance(**({"compiler_class": compiler} if compiler else {}))
    for cell in sys.argv[1:]:
        shell.run_cell(cell, store_history=True).raise_error()
"""


def test_a_notebooks_cells_are_named_by_their_numbers():
    cells = [
        "from ctypes import *; cuda = CDLL('libcudart.so.13'); block = byref(c_void_p())",
        "def grow():\n    cuda.cudaMalloc(block, 512)",
        "size = 1024\n\ncuda.cudaMalloc(block, size)",
        "grow()",
    ]
    run(*RUN, sys.executable, "-c", NOTEBOOK, *cells, env={"IPYTHONDIR": Path("home").resolve()})
    assert sites() == [("<module>", "Cell In[3]", 3), ("grow", "Cell In[2]", 2)] * 2
    assert "grow at Cell In[2]:2" in gpuheap("summary", TRACE).stdout
