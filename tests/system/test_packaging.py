"""Whole builds: the release tarball, a clone, other compilers and toolkits, and the packages."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, configured, query, run
from system.installation import (
    as_user,
    assert_does_its_main_job,
    build_leaky,
    in_git,
    needed,
    tracked,
)

MICROMAMBA = shutil.which("micromamba")

pytestmark = [pytest.mark.long, pytest.mark.timeout(3600)]
with_conda = pytest.mark.skipif(not MICROMAMBA, reason="needs micromamba")
as_root = pytest.mark.skipif(os.getuid() != 0, reason="cannot act as root")

JOBS = f"-j{os.environ.get('JOBS', os.cpu_count())}"
(CUDA,) = configured("CUDA_HOME")
CUDA_FLAGS = configured("CUDA_CPPFLAGS")


def script(name, *arguments):
    """Runs one of the scripts that print a path."""
    result = run(SOURCE / "scripts" / name, *arguments, env={"GPUHEAP_BUILD": BUILD})
    return Path(result.stdout.splitlines()[-1])


def clone(folder):
    """What a clone would hold, with the changes that are not committed yet."""
    for name in tracked():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SOURCE / name, Path(folder, name))
    return Path(folder).resolve()


def release_tarball():
    """Made in a build folder of its own, since `make dist` works in place."""
    Path("release").mkdir()
    run(os.path.relpath(SOURCE / "configure", "release"), f"--with-cuda={CUDA}", cwd="release")
    run("make", "dist", cwd="release")
    (tarball,) = Path("release").glob("gpuheap-*.tar.gz")
    return tarball.resolve()


@in_git
def test_distcheck_with_clang_against_cuda_12():
    source = clone("source")
    run("autoreconf", "-i", cwd=source)
    run("./configure", f"--with-cuda={script('toolkit', '12')}", cwd=source)
    flags = "DISTCHECK_CONFIGURE_FLAGS=CC=clang CXX=clang++ --enable-werror"
    result = run("make", JOBS, "distcheck", flags, cwd=source, env={"VERBOSE": 1})
    assert "PASS: tests/unit/pool_model" in result.stdout
    assert "ready for distribution" in result.stdout


@with_conda
def test_the_tarball_builds_for_cuda_12_without_root_check_or_autotools(home):
    # The toolkit's path may hold no space, and the user has to be able to read it.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        cuda, conda, absent = (Path(folder, name) for name in ("cuda", "conda", "absent"))
        shutil.copytree(script("toolkit", "12") / "include", cuda / "include")
        packages = ["-c", "conda-forge", "-f", SOURCE / "packaging/conda.txt"]
        run(MICROMAMBA, "create", "-y", "-p", conda, *packages)
        absent.mkdir()
        for tool in *Path("/usr/bin").glob("aclocal*"), *Path("/usr/bin").glob("auto[chm]*"):
            (absent / tool.name).symlink_to("/bin/false")
        micromamba = shutil.copy(MICROMAMBA, folder)

        as_user("tar", "xf", shutil.copy(release_tarball(), "gpuheap.tar.gz"))
        (source,) = home.glob("gpuheap-*")
        inside = [micromamba, "run", "-p", conda]
        options = {"cwd": source, "env": {"PATH": f"{absent}:/usr/bin:/bin"}}
        folders = [f"--prefix={home}/usr", f"--libdir={home}/usr/lib/a", f"--bindir={home}/tools"]
        configuring = as_user(*inside, "./configure", *folders, f"--with-cuda={cuda}", **options)
        assert re.search(r"^checking for check .* no$", configuring.stdout, re.M)
        as_user(*inside, "make", JOBS, "install", **options)
        shutil.rmtree(source)

        build_leaky(home / "usr/lib/a", [f"-I{cuda}/include"])
        assert "libcudart.so.12" in needed("leaky")
        assert_does_its_main_job(home / "tools/gpuheap")


@in_git
@pytest.mark.skipif(run("unshare", "-rm", "true", status=None).returncode, reason="cannot mount")
def test_a_clone_with_no_toolkit_runs_the_demo_on_the_wheels_and_installs(home, tmp_path):
    source = clone("a clone")
    hide = '{ [ ! -d /usr/local/cuda ] || mount -t tmpfs none /usr/local/cuda; } && exec "$@"'
    path = [folder for folder in os.get_exec_path() if not Path(folder, "nvcc").exists()]
    env = {"CUDA_HOME": "", "PATH": ":".join(path), "XDG_CACHE_HOME": tmp_path}
    hidden = ["unshare", "-rm", "sh", "-c", hide, "sh"]
    result = run(*hidden, source / "scripts/demo", env=env)
    assert "nvidia-cuda-nvcc" in result.stderr
    assert "from residual_norm at solver.cu:" in result.stderr
    assert (source / "build/demo/solver.html").exists()

    # The wheels' NVRTC works, though it is off the loader's path.
    build = source / "build"
    run(*hidden, "make", "tests/unit/array_compiler", cwd=build)
    env |= {"LD_LIBRARY_PATH": "", "GPUHEAP_BUILD": build}
    run(*hidden, build / "tests/unit/array_compiler", env=env)

    run("make", "install", f"prefix={home}/my tools", cwd=build)
    shutil.rmtree(source)
    build_leaky(home / "my tools/lib", CUDA_FLAGS)
    assert_does_its_main_job(home / "my tools/bin/gpuheap")


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs Debian or Ubuntu")
def test_the_debian_package(home):
    package = script("package-deb", home)
    depends = run("dpkg-deb", "-f", package, "Depends").stdout
    assert {"libunwind8", "libsqlite3-0"} <= set(re.findall(r"[\w.+-]+", depends))
    assert "cuda" not in depends and "nvidia" not in depends
    run("dpkg-deb", "-R", package, "root")
    assert Path("root/DEBIAN/shlibs").read_text().split()[::5] == ["libgpuheap"]
    assert Path("root/usr/share/man/man1/gpuheap-run.1.gz").exists()
    assert Path("root/usr/share/bash-completion/completions/gpuheap").exists()

    (library,) = home.glob("root/usr/lib/*/libgpuheap.so")
    build_leaky(library.parent, CUDA_FLAGS)
    assert_does_its_main_job(home / "root/usr/bin/gpuheap")


@as_root
@with_conda
def test_the_portable_tarball_runs_on_a_system_that_is_only_glibc_2_28(home):
    run("tar", "xf", script("package-portable", home))
    (unpacked,) = home.glob("gpuheap-*-x86_64")
    assert "libglib-2.0.so.0: " in (unpacked / "share/doc/gpuheap/third-party/LIST").read_text()
    unpacked = unpacked.rename(home / "my tools")
    conda = script("toolkit", "12").parent / "conda"
    build_leaky(unpacked / "lib", CUDA_FLAGS, conda / "bin/x86_64-conda-linux-gnu-cc")

    # The current folder becomes the root of that system.
    glibc = conda / "x86_64-conda-linux-gnu/sysroot/lib64"
    for folder in "lib64", "proc", "dev", "tmp":
        Path(folder).mkdir()
    Path("tmp").chmod(0o1777)
    for pattern in "ld-*", "lib[cm].so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0":
        for library in glibc.glob(pattern):
            shutil.copy(library, "lib64")
    enter = 'mount --rbind /proc proc && mount --rbind /dev dev && exec chroot "$@"'

    def inside(*command):
        user = "--userspec=65534:65534"
        return run("unshare", "-m", "sh", "-c", enter, "sh", user, ".", *command)

    assert "version 2.28" in inside("/lib64/libc.so.6").stdout
    assert_does_its_main_job("/my tools/bin/gpuheap", inside)
    assert ("stacks", "libunwind") in query("SELECT * FROM meta", trace="leaky.sqlite")


def assert_pip_installs(requirement, home):
    """Installs into a new virtual environment, and uses it in both ways and from Python."""
    run("/usr/bin/python3", "-m", "venv", "my env")
    run("my env/bin/pip", "install", requirement, env={"CUDA_HOME": ""})
    (native,) = home.glob("my env/lib/*/site-packages/gpuheap/native")
    assert (native / "lib/gpuheap/sim/sitecustomize.py").exists()
    Path("libraries/gpuheap/sim").mkdir(parents=True)
    Path("libraries/gpuheap/sim/libcudart.so").symlink_to(
        native / "lib/gpuheap/sim/libcudart.so.13"
    )
    build_leaky(home / "libraries", CUDA_FLAGS)
    assert_does_its_main_job(home / "my env/bin/gpuheap")

    python = home / "my env/bin/python"
    launch = [python, "-m", "gpuheap", "run", "--simulate"]
    Path("train.py").write_text(
        "import ctypes\n"
        "ctypes.CDLL('libcudart.so.13').cudaMalloc(ctypes.byref(ctypes.c_void_p()), 1 << 20)\n"
    )
    assert "train.py:2" in as_user(*launch, python, "train.py").stderr
    # Python's own changes to its process do not reach the program.
    look = ["sh", "-c", 'echo "$LC_CTYPE"; grep SigIgn /proc/self/status']
    bare = {"LC_ALL": "", "LC_CTYPE": "", "LANG": "C"}
    assert as_user(*launch, *look, env=bare).stdout == as_user(*look, env=bare).stdout


@with_conda
def test_the_wheel(home):
    wheel = script("package-wheel", home)
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    assert_pip_installs(wheel, home)


@in_git
def test_pip_installs_from_a_git_url(home):
    assert_pip_installs(f"git+file://{SOURCE}", home)
