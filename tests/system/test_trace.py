"""The trace as a file: its views and its size limit."""

import re
from pathlib import Path

from harness import SOURCE, gpuheap, query, run
from system.steps import RUN, TRACE, Running, meta, steps, summary, wait_for


def test_only_allocations_that_reached_the_driver_join_to_cupti():
    run(*RUN, *steps("churn 100"))
    joined = query(
        "SELECT DISTINCT e.id FROM events e JOIN cupti_activity USING (correlation_id) "
        "WHERE e.kind = 'alloc' ORDER BY 1"
    )
    assert joined == query("SELECT id FROM allocations WHERE NOT cache_hit") != []


def test_a_long_run_stays_under_its_limit_and_can_be_read_meanwhile():
    script = "leak 5 say ready" + " listen churn 30000 leak 100" * 4
    with Running(*RUN, "--max-trace-size=1M", *steps(script)) as job:
        job.hear("ready")
        for part in range(4):
            wait_for(lambda done=part: summary()["allocations"] == 1 + done * 30001)
            assert Path(TRACE).stat().st_size <= 1 << 20
            job.go_on()
        job.finish()
    found = summary()
    assert Path(TRACE).stat().st_size <= 1 << 20
    assert int(meta("folded_until_ns")) > 0
    assert (found["allocations"], found["leaked_bytes"]) == (120005, 405)
    assert found["peak_live_bytes"] == 305 + 1000 + 6 * 4096


def test_the_queries_of_the_manual_run():
    run(*RUN, *steps("churn 20 leak 9"))
    examples = re.findall(r"```sql\n(.*?)```", (SOURCE / "docs/trace.md").read_text(), re.S)
    assert examples
    for sql in examples:
        assert query(sql), sql


def test_the_writer_refuses_what_is_no_spool():
    Path("notes").write_text("x" * 10000)
    assert "not a gpuheap spool" in gpuheap("write-trace", "notes", status=1).stderr
    assert Path("notes").read_text() == "x" * 10000
