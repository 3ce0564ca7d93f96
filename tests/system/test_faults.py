"""The programs of examples/faults, from `gpuheap run` to the line that a finding names."""

import pytest
from harness import BUILD, gpuheap, line_of, query
from system.reports import summary

MIB = 1 << 20


def record(name, *options, status=0):
    program = BUILD / "examples" / "faults" / f"{name}.shared"
    if not program.exists():
        pytest.skip("needs nvcc")
    settings = ["--simulate=memory=2G", "--no-report", "-o", "trace.sqlite"]
    return gpuheap("run", *settings, *options, program, status=status)


def untimed_findings(result):
    """On a busy machine, any program may also be found to wait in its frees."""
    return [found for found in result["findings"] if found["kind"] != "free_wait"]


def assert_totals_agree_with_sql(result):
    ((count, leaked),) = query(
        "SELECT count(*), sum(iif(free_ns IS NULL, bytes, 0)) FROM allocations"
    )
    ((calls,),) = query(
        "SELECT count(*) FROM events WHERE kind LIKE 'driver_%' AND reason IS NOT 'context'"
    )
    ((peak,),) = query(
        """SELECT max(live) FROM (
               SELECT sum(iif(kind = 'alloc', bytes, -bytes)) OVER (ORDER BY id) AS live
               FROM events WHERE kind IN ('alloc', 'free'))"""
    )
    keys = ("allocations", "leaked_bytes", "driver_calls", "peak_live_bytes")
    assert [result[key] for key in keys] == [count, leaked, calls, peak]


@pytest.mark.parametrize("pool", ["blocks", "off"])
@pytest.mark.parametrize(
    "name, figures",
    [
        ("leak", {"count": 3, "saves_bytes": 12 * MIB}),
        ("growth", {"count": 200, "bytes_per_iteration": 2 * MIB}),
        ("churn", {"count": 5000}),
        ("forgotten_lock", {"count": 6, "saves_bytes": 48 * MIB}),
        ("out_of_memory", {"count": 1}),
    ],
)
def test_the_planted_line_is_named(name, figures, pool):
    brief = record(name, "--pool", pool, status=int(name == "out_of_memory")).stderr
    line = line_of(f"examples/faults/{name}.cu", "// fault")
    result = summary("trace.sqlite")
    (finding,) = untimed_findings(result)
    assert (finding["kind"], finding["site"]["line"]) == (name, line)
    assert figures.items() <= finding.items()
    for text in (brief, gpuheap("summary", "trace.sqlite").stdout):
        assert f"{name}.cu:{line}" in text and "simulated device" in text
    assert_totals_agree_with_sql(result)


def test_the_autopsy_names_what_filled_the_device():
    record("out_of_memory", status=1)
    autopsy = summary("trace.sqlite")["findings"][0]["autopsy"]
    (holder,) = autopsy["holders"]
    assert (autopsy["cause"], holder["blocks"]) == ("live_data", 9)
    assert holder["line"] == line_of("examples/faults/out_of_memory.cu", "// cause")


def test_a_clean_program_gets_no_finding():
    assert "no leaks" in record("clean").stderr
    result = summary("trace.sqlite")
    assert untimed_findings(result) == []
    assert ("looks healthy" in gpuheap("summary", "trace.sqlite").stdout) != any(result["findings"])
    gpuheap("check", "trace.sqlite")
    assert_totals_agree_with_sql(result)


def test_phases_get_their_peaks():
    record("phases")
    result = summary("trace.sqlite")
    assert untimed_findings(result) == []
    assert {p["name"]: (p["ranges"], p["peak_live_bytes"] // MIB) for p in result["phases"]} == {
        "load": (1, 64),
        "train": (1, 256),
        "step": (20, 80),
        "validate": (1, 256),
    }
