"""`gpuheap import`, on snapshots that are written here. tests/clients has PyTorch's own."""

import gzip
import os
import pickle
import random
from pathlib import Path

import pytest
from harness import gpuheap, query
from system.steps import summary

MIB = 1 << 20
BASE = 0x7F0000000000
TENSORS = "SELECT address - ?, bytes, free_ns IS NOT NULL FROM suballocations ORDER BY id"


def frames(line, file="/project/train.py"):
    return [{"name": "step", "filename": file, "line": line}]


def entry(action, offset, size, line=1, **more):
    return {"action": action, "addr": BASE + offset, "size": size, "frames": frames(line)} | more


def freed(offset, size):
    return [entry("free_requested", offset, size), entry("free_completed", offset, size)]


def segment(offset, size, *blocks, **more):
    described = [
        {"address": BASE + at, "size": length, "state": "active_allocated", "frames": []}
        for at, length in blocks
    ]
    return {"device": 0, "address": BASE + offset, "total_size": size, "blocks": described} | more


def snapshot(segments, *histories):
    return {"segments": segments, "device_traces": list(histories)}


def sample():
    """A block from before the history stays, another goes, and a new one takes its place."""
    history = [*freed(4 * MIB, 3 * MIB), entry("alloc", 4 * MIB, 15 * MIB + 5, line=7)]
    return snapshot([segment(0, 20 * MIB, (0, 4 * MIB), (4 * MIB, 16 * MIB))], history)


SAMPLE_TENSORS = [(4 * MIB, 3 * MIB, 1), (0, 4 * MIB, 0), (4 * MIB, 16 * MIB, 0)]


def load(data, status=0):
    Path("memory.pickle").write_bytes(data if isinstance(data, bytes) else pickle.dumps(data))
    return gpuheap(
        "import", "memory.pickle", "-o", "trace.sqlite", status=status, timeout=60
    ).stderr


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_blocks_from_before_the_history_are_kept(protocol, pack):
    stderr = load(pack(pickle.dumps(sample(), protocol)))
    assert "3 tensors, 2 of them from before" in stderr
    assert query(TENSORS, BASE) == SAMPLE_TENSORS
    figures = summary()
    assert (figures["peak_tensor_bytes"], figures["findings"]) == (20 * MIB, [])
    assert [(s["function"], s["line"]) for s in figures["sites"] if s["tensors"]] == [
        ("step", 7),
        ("before the history began", None),
    ]


def test_a_history_of_completed_frees_alone():
    data = sample()
    del data["device_traces"][0][0]
    load(data)
    assert query(TENSORS, BASE) == SAMPLE_TENSORS


def test_segments_alone_as_an_old_release_gives_them():
    blocks = [
        {"size": MIB, "state": "inactive"},
        {"size": MIB, "state": "active_allocated", "history": [{"frames": frames(9)}]},
    ]
    assert "no history" in load([segment(0, 2 * MIB) | {"blocks": blocks}])
    assert query(TENSORS, BASE) == [(MIB, MIB, 0)]
    assert query("SELECT line FROM suballocations JOIN sites USING (stack_id)") == [(9,)]


def test_an_expandable_segment_is_unmapped_in_part():
    history = [entry("segment_map", 20 * MIB, 40 * MIB), entry("segment_unmap", 0, 40 * MIB)]
    load(snapshot([segment(40 * MIB, 20 * MIB, is_expandable=True)], history))
    assert query("SELECT address - ?, bytes, free_ns > 0 FROM allocations ORDER BY 1", BASE) == [
        (0, 20 * MIB, 1),
        (20 * MIB, 20 * MIB, 1),
        (40 * MIB, 20 * MIB, None),
    ]


def test_devices_are_merged_by_time_and_windows_paths_are_understood():
    library = frames(5, "D:\\env\\Lib\\site-packages\\torch\\nn\\functional.py")
    first = [entry("alloc", 0, 512, time_us=30, frames=library + frames(2, "D:\\project\\a.py"))]
    second = [entry("alloc", MIB, 512, time_us=10)]
    load(snapshot([], first, second))
    assert query(
        "SELECT device, alloc_ns / 1000, file FROM suballocations"
        " JOIN sites USING (stack_id) ORDER BY id"
    ) == [(1, 0, "/project/train.py"), (0, 20, "D:/project/a.py")]


def test_a_backward_pass_with_native_frames_gets_the_line_that_began_it():
    def native(*pairs):
        return [{"name": name, "filename": file, "line": 869538} for name, file in pairs]

    start = [
        {"name": "backward", "filename": "/site-packages/torch/autograd/__init__.py", "line": 3}
    ]
    start += frames(12) + native(("", "libc.so.6"), ("_start", "/usr/bin/python3"))
    node = native(
        ("torch::autograd::generated::MulBackward0::apply(std::vector<at::Tensor>&&)", "??"),
        ("torch::autograd::Engine::thread_main()", "engine.cpp"),
        ("std::function<void ()>::operator()", "/usr/include/c++/12/functional"),
        ("", "/lib/libstdc++.so.6"),
    )
    load(snapshot([], [entry("alloc", 0, 4, frames=start), entry("alloc", MIB, MIB, frames=node)]))
    assert "100% from MulBackward0 under step at train.py:12" in gpuheap(
        "summary", "trace.sqlite"
    ).stdout.replace(">99%", "100%")


def test_a_failure_gets_an_autopsy():
    pinned = [segment(i * 100 * MIB, 100 * MIB, (i * 100 * MIB, 2 * MIB)) for i in range(9)]
    failure = {"action": "oom", "size": 200 * MIB, "device_free": 50 * MIB, "frames": frames(4)}
    load(snapshot(pinned, [failure]))
    (finding,) = summary()["findings"]
    assert (finding["site"]["line"], finding["autopsy"]["cause"]) == (4, "fragmentation")


def test_it_names_the_trace_after_the_snapshot_and_replaces_nothing():
    Path("run.pickle.gz").write_bytes(gzip.compress(pickle.dumps(sample())))
    Path("run.sqlite").write_text("mine")
    assert "run.1.sqlite" in gpuheap("import", "run.pickle.gz").stderr
    assert Path("run.sqlite").read_text() == "mine"
    gpuheap("report", "run.1.sqlite", "-o", "run.html")
    assert "train.py" in Path("run.html").read_text()


class Program:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def repeated_segment():
    return snapshot([segment(0, MIB, (0, 512))] * 2)


@pytest.mark.parametrize(
    "data, why",
    [
        (b"", "it is empty"),
        (b"Thread,Time\n", "not a pickle"),
        (b"PK\3\4", "zip archive"),
        (pickle.dumps(sample())[:-9], "cut short"),
        (gzip.compress(pickle.dumps(sample()))[:-30], "cut short"),
        (pickle.dumps(Program(), 2), "none of it was run"),
        (pickle.dumps(sample() | {"extra": Program()}), "none of it was run"),
        ({"weights": [1.5]}, "not a snapshot"),
        ([1, 2], "not a snapshot"),
        (snapshot([]), "neither segments nor a history"),
        (snapshot([], [entry("alloc", 0, -1)]), "no valid device, address or size"),
        (snapshot([], [{"addr": 1}]), "no action"),
        (repeated_segment(), "same list in two places"),
        (b"\x80\4" + b"]" * 100_000 + b"a" * 99_999 + b".", "nested more than 32 deep"),
        (b"\x80\4" + b"(" * 100_000, "nested more than 32 deep"),
        (b"\x80\4N" + b"\x85" * 100_000 + b".", "nested more than 32 deep"),
        (b"\x80\4]r\xff\xff\xff\x7f.", "damaged"),
        (b"\x80\4X\xff\xff\xff\x7fab", "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_in_a_line(data, why):
    (line,) = load(data, status=1).splitlines()
    assert line.startswith("gpuheap: cannot import memory.pickle: ") and why in line
    assert os.listdir() == ["memory.pickle"]


def test_missing_files_and_bad_usage():
    assert "No such file" in gpuheap("import", "absent.pickle", status=1).stderr
    assert "Is a directory" in gpuheap("import", ".", "-o", "t.sqlite", status=1).stderr
    assert "cannot create" in gpuheap("import", "a", "-o", "no/t.sqlite", status=1).stderr
    assert "one snapshot" in gpuheap("import", status=2).stderr
    assert os.listdir() == []


def test_a_changed_byte_never_crashes_it():
    whole, chance = pickle.dumps(sample()), random.Random(1)
    for _ in range(60):
        data = bytearray(whole)
        data[chance.randrange(len(data))] = chance.randrange(256)
        Path("memory.pickle").write_bytes(data)
        result = gpuheap("import", "memory.pickle", "-o", "trace.sqlite", status=None, timeout=60)
        assert result.returncode == (not Path("trace.sqlite").exists()), result.stderr
        Path("trace.sqlite").unlink(missing_ok=True)
