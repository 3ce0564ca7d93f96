"""What `make install` leaves: the command, the library, man pages and completion."""

import re
import shlex
from pathlib import Path

import pytest
from harness import BUILD, GPUHEAP, LIBRARY, SOURCE, configured, gpuheap, query, run
from system.installation import (
    as_user,
    assert_does_its_main_job,
    build_leaky,
    in_git,
    needed,
    tracked,
)

COMMANDS = re.findall(r"^  (\w+) ", gpuheap("--help").stdout, re.M)
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*")


def options_of(command):
    text = gpuheap(command, "--help").stdout
    return set(re.findall(r"^(?:  (?:-\w, )?|Usage: .*\[)(--[a-z-]+)", text, re.M))


@pytest.fixture
def prefix(home):
    run("make", "-C", BUILD, "install", f"prefix={home}/first place")
    return (home / "first place").rename(home / "moved here")


def test_a_moved_installation_does_its_main_job_without_root(prefix):
    build_leaky(prefix / "lib", configured("CUDA_CPPFLAGS"))
    found = assert_does_its_main_job(prefix / "bin/gpuheap")
    assert str(prefix / "lib/libgpuheap.so") in found
    assert str(SOURCE) not in found and str(BUILD) not in found


def test_a_bare_preload_finds_the_installed_writer(prefix):
    build_leaky(prefix / "lib", configured("CUDA_CPPFLAGS"))
    Path("lib").symlink_to(prefix / "lib")  # the loader's lists cannot hold a space
    paths = {"LD_PRELOAD": "lib/libgpuheap.so", "LD_LIBRARY_PATH": "lib/gpuheap/sim"}
    as_user("./leaky", env=paths | {"GPUHEAP_OUTPUT": "trace.sqlite"})
    assert query("SELECT count(*), count(free_ns) FROM allocations") == [(101, 100)]


def test_the_cmake_example_finds_it_through_pkg_config(prefix):
    example = prefix / "share/doc/gpuheap/examples/cmake"
    as_user("cmake", "-S", example, "-B", "example", f"-DCMAKE_PREFIX_PATH={prefix}")
    as_user("cmake", "--build", "example")
    result = as_user("example/reuse", env={"GPUHEAP_BACKEND": "cpu"})
    assert result.stdout == "the block was reused\n"


def test_uninstall_removes_every_file(home):
    run("make", "-C", BUILD, "install", f"DESTDIR={home}")
    assert list(home.rglob("libgpuheap.so"))
    run("make", "-C", BUILD, "uninstall", f"DESTDIR={home}")
    assert [path for path in home.rglob("*") if not path.is_dir()] == []


@in_git
def test_a_release_holds_every_file(tmp_path):
    run("make", "-C", BUILD, "distdir", f"distdir={tmp_path}/release")
    missing = {name for name in tracked() if not Path("release", name).exists()}
    assert missing == {".ci/run", ".gitignore"}


def test_the_library_exports_its_list_and_needs_only_the_c_library():
    listed = (SOURCE / "tests/system/exports.txt").read_text().split()
    exported = run("nm", "-D", "--defined-only", "-j", LIBRARY).stdout.split()
    assert sorted(exported) == sorted(listed)
    assert [name for name in needed(LIBRARY) if not GLIBC.fullmatch(name)] == []


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_a_man_page_says_all_that_the_help_does(command):
    page = BUILD / "packaging/man1" / f"gpuheap{command and '-'}{command}.1"
    shown = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=5000n", page)
    assert shown.stderr == ""
    text = gpuheap(*command.split(), "--help", env={"LC_ALL": "C.UTF-8"}).stdout
    prose = re.sub(r"^(Usage:|Example:|Start with:|[A-Z].*:$)", "", text, flags=re.M)
    assert set(prose.split()) <= {*shown.stdout.split(), *shown.stdout.replace(",", "").split()}
    assert {"NAME", "SYNOPSIS", "DESCRIPTION", "SEE ALSO"} <= set(shown.stdout.splitlines())


def complete(line):
    """What Tab offers at the end of a line. Bash's own file or folder names read as <KIND>."""
    words = [str(GPUHEAP), *line.replace("=", " = ").split(), *[""] * line.endswith(" ")]
    script = f"""
        . {shlex.quote(str(SOURCE / "packaging/gpuheap.bash"))}
        compopt() {{ [ "$2" = filenames ] || echo "<$2>"; }}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        $(complete -p gpuheap | cut -d' ' -f3) "${{COMP_WORDS[0]}}"
        echo "${{COMPREPLY[@]}}" """
    result = run("bash", "-c", script)
    assert result.stderr == ""
    return set(result.stdout.split())


@pytest.mark.parametrize(
    "line, offered",
    [
        ("su", "summary"),
        ("help di", "diff"),
        ("run --free ", "sync async auto"),
        ("run --fill=", "none zero poison"),
        ("run -o x --fill=p", "poison"),
        ("run --free sync --no-repo", "--no-report"),
        ("run --simulate=devices=2 --no-repo", "--no-report"),
        ("run --cache-limit ", ""),
        ("run --spool-dir ", "<dirnames>"),
        ("run -o ", "<default>"),
        ("run --no-report autoupda", "autoupdate"),
        ("run ./app --fi", "<default>"),
        ("run --no-record ./app --free ", "<default>"),
        ("export t.sqlite --format p", "perfetto pprof prometheus"),
        ("summary ", "<default>"),
        ("nonsense --", ""),
    ],
)
def test_completion(line, offered):
    assert complete(line) == set(offered.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_completion_offers_every_option(command):
    assert complete(f"{command} --") == options_of(command) != set()
