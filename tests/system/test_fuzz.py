"""Builds the fuzzers of tests/fuzz with libFuzzer, ASan and UBSan, and runs each for a while."""

import shutil
import struct
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, configured, run

SOURCES = {
    "options": ["src/base/[lmo]*.c", "src/base/environment.c"],
    "spool": [
        "src/store/*.c",
        "src/base/message.c",
        "src/format/*.c",
        "tests/unit/store_producer.c",
    ],
}
SANITIZE = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]


def record(kind, layout, *values, text=b""):
    payload = struct.pack(layout, *values) + text
    payload += bytes(-len(payload) % 8)
    return bytes([kind, len(payload) // 8]) + payload


def event(number, kind, ref=0):
    return record(1, "<7QIIiB3x", number, number, 4096, 64, ref, 0, 1, 9, 1, 0, kind)


SPOOLS = [
    [event(1, 1), event(2, 2, ref=1), event(3, 8), event(4, 9, ref=3)],
    [record(2, "", text=b"key\0value\0"), record(9, "<3Q", 1, 2, 3)],
    [record(4, "<II64x", 1, 0, text=b"/bin/true\0"), record(5, "<IIQQ", 1, 1, 9000, 1)],
    [record(6, "<4QIiII", 1, 2, 0, 0, 5, 0, 3, 0, text=b"_Z1fv\0"), record(7, "<QQ", 1, 5)],
    [record(8, "<QQII", 1, 1, 1, 0, text=b"a\0"), record(3, "<Q16xi100x", 80, 0)],
]
SEEDS = {
    "options": [b"1.5GiB", b"8388607.999T", b"%e.%p.%h.%r.%q{HOME}%%", b"async", b"%e" * 600],
    "spool": [bytes(2) + b"".join(records) for records in SPOOLS],
}


def build(name):
    if not shutil.which("clang"):
        pytest.skip("needs clang")
    Path("empty.c").write_text("int LLVMFuzzerTestOneInput(void) { return 0; }")
    if run("clang", *SANITIZE, "empty.c", status=None).returncode:
        pytest.skip("needs clang's libFuzzer (libclang-rt-dev)")
    sources = [path for pattern in SOURCES[name] for path in SOURCE.glob(pattern)]
    libraries = [*configured("COMMAND_CFLAGS"), *configured("COMMAND_LIBS")]
    includes = [f"-I{folder}" for folder in (SOURCE, SOURCE / "src", BUILD, BUILD / "src")]
    harness = SOURCE / "tests" / "fuzz" / f"{name}.c"
    flags = ["-g", "-D_GNU_SOURCE", *SANITIZE, *includes]
    run("clang", *flags, harness, *sources, *libraries, "-o", "fuzzer")


@pytest.mark.parametrize("seconds", [2, pytest.param(120, marks=pytest.mark.long)])
@pytest.mark.parametrize("name", SOURCES)
def test_fuzzing_finds_nothing(name, seconds):
    build(name)
    Path("corpus").mkdir()
    for number, seed in enumerate(SEEDS[name]):
        Path("corpus", str(number)).write_bytes(seed)
    limits = [f"-max_total_time={seconds}", "-max_len=6000", "-timeout=60"]
    result = run("./fuzzer", "-seed=1", "-close_fd_mask=2", *limits, "corpus")
    assert "DONE" in result.stderr
