"""Exports, read back with the tools that they are for."""

import collections
import csv
import re
import shutil
from pathlib import Path

import pytest
from browser.traces import ALLOC, FREE, MIB, VIRTUAL, busy_program
from harness import gpuheap, query, run
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as perfetto
from system.reports import Trace, summary


def export(*arguments, **options):
    return gpuheap("export", "trace.sqlite", *arguments, **options)


def pprof(*arguments):
    if not shutil.which("pprof") and not shutil.which("go"):
        pytest.skip("needs pprof, or Go")
    return run(*(["pprof"] if shutil.which("pprof") else ["go", "tool", "pprof"]), *arguments)


def test_folded_stacks_add_up():
    result = summary(busy_program().write())
    allocated = sum(s["allocated_bytes"] for s in result["sites"] if s["memory"] == "device")
    for metric, total in [("peak", result["peak_live_bytes"]), ("allocated", allocated)]:
        lines = export("--format=folded", "--metric", metric).stdout.splitlines()
        assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) == total
    assert export("--format=folded", "--metric=leaked").stdout == (
        f"main at app.cu:900;save_history at app.cu:30;cudaMalloc in libcudart.so.13 {120 * MIB}\n"
    )


@pytest.mark.parametrize("since", ["0", "80ms"])
def test_rmm_rows_pair_up_and_reach_the_peak(since):
    trace = busy_program()
    trace.run_out(9000 * MIB, 0)
    trace.write()
    text = export("--format=rmm", "--since", since).stdout
    assert text.startswith("Thread,Time,Action,Pointer,Size,Stream\n")
    *rows, failure = csv.DictReader(text.splitlines())
    assert (failure["Action"], failure["Pointer"]) == ("allocate failure", "(nil)")
    assert all(re.fullmatch(r"\d\d:\d\d:\d\d\.\d{6}", row["Time"]) for row in rows)
    live = collections.Counter()
    for row in rows:
        live[int(row["Size"])] += {"allocate": 1, "free": -1}[row["Action"]]
        assert min(live.values()) >= 0
    assert +live == {3 * MIB: 40}


def test_rmm_rows_keep_apart_blocks_whose_free_an_old_trace_recorded_late():
    trace = Trace()
    first, second = (trace.event(ALLOC, size, address=0x7000) for size in (100, 200))
    trace.event(FREE, 100, ref=first)
    trace.event(FREE, 200, ref=second)
    trace.write()
    log = export("--format=rmm").stdout
    rows = [(row["Pointer"], row["Size"]) for row in csv.DictReader(log.splitlines())]
    assert rows[0] == ("0x7000", "100") and rows[1][0] != "0x7000" and rows[2:] == rows[:2]
    assert "2 allocations" in gpuheap("replay", "-", input=log).stdout


def test_rmm_rows_keep_apart_two_mappings_of_one_handle_value():
    trace = Trace()
    for _ in range(2):
        trace.event(ALLOC, 2 * MIB, memory=VIRTUAL, address=1)
    trace.write()
    export("--format=rmm", "-o", "log.csv")
    assert "at most 4.00 MiB live" in gpuheap("replay", "log.csv").stdout


def test_pprof_reads_the_profile():
    peak = summary(busy_program(simulated="1").write())["peak_live_bytes"]
    export("--format=pprof", "-o", "heap.pb.gz")
    top = pprof("-top", "-lines", "-unit=B", "heap.pb.gz").stdout
    assert f"of {peak}B total" in top and "simulated device" in top
    assert re.search(rf"^ *{700 * MIB}B .* checkpoint /src/app.cu:40$", top, re.M)
    leaks = pprof("-top", "-sample_index=inuse_objects", "heap.pb.gz").stdout
    assert re.search(r"^ *40 +100% .* save_history$", leaks, re.M)


def test_perfettos_bindings_read_the_trace():
    peak = summary(busy_program().write())["peak_live_bytes"]
    export("--format=perfetto", "-o", "app.pftrace")
    trace = perfetto.Trace.FromString(Path("app.pftrace").read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size
    tracks, events = {}, collections.defaultdict(list)
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id
        if packet.HasField("track_descriptor"):
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        else:
            track = tracks[packet.track_event.track_uuid]
            events[track.name or track.thread.tid].append((packet.timestamp, packet.track_event))
    assert tracks[1].process.process_name == "app"
    assert max(event.counter_value for _, event in events["device 0 live"]) == peak

    slices, opened = [], []
    for name in (1, "device 0 work"):
        for time, event in sorted(events[name], key=lambda pair: pair[0]):
            if event.type == event.TYPE_SLICE_BEGIN:
                opened.append((event.name, time))
            elif event.type == event.TYPE_SLICE_END:
                slices.append((*opened.pop(), time))
    assert sorted(slices) == query(
        """SELECT name, start_ns, end_ns FROM ranges
           UNION ALL SELECT name, start_ns, end_ns FROM cupti_activity ORDER BY 1, 2"""
    )
    allocs = [event for _, event in events[1] if event.name == "alloc"]
    assert [(len(allocs),)] == query("SELECT count(*) FROM allocations")
    assert allocs[0].debug_annotations[1].string_value == "load_weights at app.cu:10"


def test_export_refuses():
    Trace().write()
    before = Path("trace.sqlite").read_bytes()
    for arguments, status, cause in [
        ([], 2, "needs --format"),
        (["--format=svg"], 2, "'svg'"),
        (["--format=pprof", "--metric=age"], 2, "'age'"),
        (["--format=rmm", "--metric=peak"], 2, "applies only"),
        (["--format=rmm", "-o", "./trace.sqlite"], 1, "is a trace"),
        (["--format=rmm", "-o", "no/such.csv"], 1, "cannot write no/such.csv"),
    ]:
        assert cause in export(*arguments, status=status).stderr
    assert Path("trace.sqlite").read_bytes() == before
