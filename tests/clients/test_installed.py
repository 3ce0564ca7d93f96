"""The API's documentation and examples, against an installed copy."""

import os
import re
import textwrap

import pytest
from clients.launch import environment, python
from harness import BUILD, LIBRARY, SIM, SOURCE, configured, run

MANUAL = (SOURCE / "docs" / "api.md").read_text()
HEADER = (SOURCE / "src" / "gpuheap.h").read_text()
COMPILERS = {"c": ["cc", "-std=c11"], "c++": ["c++", "-std=c++11"]}


def documented(example):
    """The code and the output that follow the manual's link to an example."""
    pattern = rf"\(\.\./examples/api/{example}\.c\).*?```c\n(.*?)```\n\n```\n(.*?)```"
    return re.search(pattern, MANUAL, re.S).groups()


def build(example, language, flags):
    source = SOURCE / "examples" / "api" / f"{example}.c"
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", *configured("LDFLAGS")]
    run(*COMPILERS[language], *strict, "-x", language, source, "-x", "none", *flags, "-o", example)


def test_examples_run_against_an_installed_copy(tmp_path):
    stage = tmp_path / "stage"
    run("make", "-C", BUILD, f"DESTDIR={stage}", "install")
    (description,) = stage.rglob("gpuheap.pc")
    libdir = description.parent.parent
    search = {"PKG_CONFIG_PATH": description.parent}
    flags = run("pkg-config", "--cflags", "--libs", "gpuheap", env=search).stdout.split()
    cuda = [*configured("CUDA_CPPFLAGS"), SIM / "libcuda.so.1", SIM / "libnvrtc.so.13"]

    for example in ("expression", "view", "own_kernel"):
        code, output = documented(example)
        source = (SOURCE / "examples" / "api" / f"{example}.c").read_text()
        assert textwrap.indent(code, "    ") in source
        needs_cuda = example == "own_kernel"
        for language in COMPILERS:
            build(example, language, flags + (cuda if needs_cuda else []))
            for backend in ["cuda"] if needs_cuda else ["cpu", "cuda"]:
                env = environment(backend) | {"LD_LIBRARY_PATH": f"{libdir}:{SIM}"}
                assert run(f"./{example}", env=env).stdout == output

    (program,) = re.findall(r"python -c '(.*)'", MANUAL)
    env = environment("cpu") | {"AF_PATH": libdir / "gpuheap" / "arrayfire"}
    assert python("-c", program, env=env).stdout == "[2.0, 4.0, 6.0]\n"
    assert os.listdir(libdir / "gpuheap" / "arrayfire") == ["lib"]


def test_the_header_declares_exactly_what_is_exported():
    declared = set(re.findall(r"^\w[\w ]*[ *](gpuheap_\w+)\(", HEADER, re.M))
    # Those are private: the Python package comes with its own build of the library.
    package = "".join(path.read_text() for path in (SOURCE / "python/gpuheap").glob("*.py"))
    declared |= set(re.findall(r"\.(gpuheap_python_\w+)", package))
    assert set(re.findall(r" T (gpuheap_\w+)", run("nm", "-D", LIBRARY).stdout)) == declared


@pytest.mark.parametrize("name", ["lock", "unlock"])
def test_the_old_names_warn(name):
    source = f"#include <gpuheap.h>\nint main(void) {{ return gpuheap_{name}_device_ptr(0); }}"
    result = run("cc", "-fsyntax-only", f"-I{SOURCE}/src", "-xc", "-", input=source)
    assert f"deprecated: use gpuheap_{name}_array" in result.stderr
