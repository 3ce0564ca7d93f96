"""Totals, time ranges and many processes, on traces whose every event is known."""

import contextlib
import itertools
import json
import os
import pty
import random
import re
import subprocess
from pathlib import Path

import pytest
from browser.traces import EVAL, FREE, GIB, MANAGED, MIB, MS, PINNED, PITCHED, busy_program
from harness import GPUHEAP, gpuheap, query, run
from system.reports import CONTEXT, SECOND, Trace, findings, summary
from system.steps import RUN, STEPS

ON_DEVICE = "memory NOT IN ('pinned', 'managed')"


def random_trace(seed, steps=3000, **options):
    rng = random.Random(seed)
    trace, live = Trace(devices=2, **options), []
    for _ in range(steps):
        trace.now += rng.randrange(MS)
        if live and rng.random() < 0.3 + len(live) / 200:
            trace.free(live.pop(rng.randrange(len(live))))
        elif rng.random() < 0.01:
            trace.gc(0)
        else:
            site = trace.site("work", rng.randrange(1, 9))
            memory = rng.choice([0, 0, 0, PINNED, MANAGED, PITCHED])
            live.append(trace.alloc(rng.randrange(1, 8 * MIB), site, rng.randrange(2), memory))
    return trace


def sql_peak(up, down, since=0, until=2**62):
    """The highest level on any device within the times, with that device and event."""
    return query(
        f"""SELECT level, device, id FROM (
                SELECT id, device, time_ns, lead(time_ns, 1, 1e18) OVER by_device AS next_ns,
                       sum(iif(kind = ?1, bytes, -bytes)) OVER by_device AS level
                FROM events WHERE kind IN (?1, ?2) AND {ON_DEVICE}
                WINDOW by_device AS (PARTITION BY device ORDER BY id))
            WHERE next_ns >= ?3 AND time_ns <= ?4 ORDER BY level DESC, id LIMIT 1""",
        *(up, down, since, until),
    )[0]


@pytest.mark.parametrize("since, until", [(0, 100_000), (400, 900), (1200, 100_000)])
def test_totals_agree_with_sql(since, until):
    result = summary(random_trace(since).write(), f"--since={since}ms", f"--until={until}ms")
    times = (since * MS, until * MS)
    ((count, hits, leaked),) = query(
        f"""SELECT count(*), sum(cache_hit), sum(iif(free_ns IS NULL, bytes, 0)) FROM allocations
            WHERE {ON_DEVICE} AND alloc_ns BETWEEN ? AND ?""",
        *times,
    )
    ((calls,),) = query(
        f"""SELECT count(*) FROM events
            WHERE kind LIKE 'driver_%' AND {ON_DEVICE} AND time_ns BETWEEN ? AND ?""",
        *times,
    )
    assert result["allocations"] == count > 100
    assert result["cache_hits"] == hits
    assert result["leaked_bytes"] == leaked
    assert result["driver_calls"] == calls
    assert result["peak_live_bytes"] == sql_peak("alloc", "free", *times)[0]
    assert result["peak_reserved_bytes"] == sql_peak("driver_alloc", "driver_free", *times)[0]
    assert (result["ended"], result["lost_events"]) == ("exit 0", 0)


def test_the_peaks_owners_agree_with_sql():
    result = summary(random_trace(1).write())
    _, device, event = sql_peak("alloc", "free")
    expected = query(
        f"""SELECT line, sum(bytes) FROM allocations JOIN stack_frames USING (stack_id)
            WHERE depth = 1 AND device = ?1 AND {ON_DEVICE} AND id <= ?2
              AND coalesce(free_ns, 1e18) > (SELECT time_ns FROM events WHERE id = ?2)
            GROUP BY line""",
        *(device, event),
    )
    sites = [site for site in result["sites"] if site["memory"] == "device"]
    assert {s["line"]: s["at_peak_bytes"] for s in sites if s["at_peak_bytes"]} == dict(expected)


def test_a_folded_trace_gives_the_same_totals():
    whole = summary(random_trace(2, 40_000).write("whole.sqlite"))
    folded = summary(random_trace(2, 40_000).write("folded.sqlite", MIB))
    assert folded["processes"][0]["folded_until_ns"] > 10 * SECOND
    for key in whole.keys() - {"processes", "findings", "accounts"}:
        assert folded[key] == whole[key], key
    totals = [
        [(a["total_bytes"], a["folded"]) for a in each["accounts"]] for each in (whole, folded)
    ]
    assert totals[1] == [(total, True) for total, _ in totals[0]]
    assert "folded into totals" in gpuheap("summary", "folded.sqlite").stdout
    early = ("--since=2s", "--until=6s")
    exact, rough = summary("whole.sqlite", *early), summary("folded.sqlite", *early)
    for key in ("allocations", "peak_live_bytes"):
        assert rough[key] == pytest.approx(exact[key], rel=0.15)


def test_locks_collections_and_evals_are_counted():
    def rows(path):
        text = gpuheap("summary", path).stdout
        return dict(re.findall(r"^  (locks|unlocks|collections|evals) +([\d,]+)$", text, re.M))

    def counts(*arguments):
        result = summary(*arguments)
        return [result[key] for key in ("locks", "unlocks", "collections", "evals")]

    trace = Trace()
    site = trace.site("step", 5)
    block = trace.alloc(MIB, site)
    assert rows(trace.write("none.sqlite")) == {} and counts("none.sqlite") == [0, 0, 0, 0]
    for step in range(8000):
        trace.at(step * MS + MS // 2).lock(block, site)
        trace.unlock(block, site)
        trace.event(EVAL, MIB, site)
        trace.event(EVAL, MIB, site)
        if step % 4 == 0:
            trace.gc(site)
    trace.lock(block, site)
    whole, folded = trace.write("whole.sqlite"), trace.write("folded.sqlite", MIB // 2)

    assert summary(folded)["processes"][0]["folded_until_ns"] > SECOND
    assert counts(whole) == counts(folded) == [8001, 8000, 2000, 16000]
    other = Trace(pid=7)
    other.gc(0)
    assert counts(whole, other.write("other.sqlite")) == [8001, 8000, 2001, 16000]
    assert counts(whole, "--since=1s", "--until=2s") == [1000, 1000, 250, 2000]
    assert counts(folded, "--since=7900ms") == [101, 100, 25, 200]
    shown = {"locks": "8,001", "unlocks": "8,000", "collections": "2,000", "evals": "16,000"}
    assert rows(whole) == shown


@pytest.mark.parametrize("since, until", [("1s", "1.000001s"), ("15s", "25s")])
def test_a_folded_range_keeps_what_was_live_throughout(since, until):
    trace = Trace(tick=MS // 10)
    block = trace.alloc(50 * MIB, trace.site("load", 5))
    for start, steps in (0, 10_000), (40, 40_000):
        trace.at(start * SECOND)
        for _ in range(steps):
            trace.temporary(512, trace.site("step", 6))
        if not start:
            trace.at(39 * SECOND).free(block)
            trace.temporary(GIB, trace.site("spike", 7))
    path = trace.write(max_bytes=MIB)
    result = summary(path, "--since", since, "--until", until)
    assert result["processes"][0]["folded_until_ns"] > 40 * SECOND
    assert 50 * MIB <= result["peak_live_bytes"] <= 50 * MIB + 512
    refusal = gpuheap("top", path, "--until", until, status=1)
    assert "were folded" in refusal.stderr and not refusal.stdout


def test_times_count_back_from_the_end():
    trace = Trace()
    for second in range(1, 11):
        trace.at(second * SECOND).temporary(second * MIB, trace.site("step", 5))
    result = summary(trace.write(), "--since", "-4.5s", "--until", "-1.5s")
    assert (result["allocations"], result["peak_live_bytes"]) == (3, 8 * MIB)
    refusal = gpuheap("summary", "trace.sqlite", "--since=1h", status=1)
    assert "the run lasted 10.0 s" in refusal.stderr


@pytest.mark.parametrize("goes_on", [False, True])
def test_a_reset_hides_a_leak_only_if_the_program_goes_on(goes_on):
    trace = Trace()
    block = trace.alloc(MIB, trace.site("load", 5))
    trace.event(FREE, MIB, 0, block.id, reason=CONTEXT)
    if goes_on:
        trace.temporary(64, trace.site("again", 6))
    assert summary(trace.write())["leaked_bytes"] == (0 if goes_on else MIB)


def test_memory_is_attributed_to_phases():
    result = summary(busy_program().write())
    phases = {phase["name"]: phase for phase in result["phases"]}
    assert (phases["step"]["ranges"], phases["step"]["allocations"]) == (40, 121)
    assert phases["step"]["unfreed_bytes"] == 120 * MIB
    assert phases["train"]["allocations"] == 0
    assert phases["train"]["peak_live_bytes"] == result["peak_live_bytes"]
    assert phases["load"]["peak_live_bytes"] == 448 * MIB + 4 * 4321
    ((train_ns,),) = query("SELECT end_ns - start_ns FROM ranges WHERE name = 'train'")
    assert phases["train"]["duration_ns"] == train_ns
    assert 'in the phase "step"' in gpuheap("summary", "trace.sqlite").stdout


def test_numbered_ranges_do_not_make_endless_phases():
    trace = Trace()
    for step in range(1000):
        phase = trace.push(f"step {step}")
        trace.temporary(64, trace.site("step", 5))
        trace.pop(phase)
    phases = summary(trace.write())["phases"]
    assert (len(phases), phases[-1]["name"], phases[-1]["allocations"]) == (201, "step #", 800)


def worker(rank, start, size=GIB, extra=0):
    """Holds `size` from 1 s to 3 s after its start, and leaks 1 MiB."""
    trace = Trace(rank=rank, pid=100 + rank, start_unix_ns=4 * 10**18 + start * SECOND)
    trace.alloc(MIB, trace.site("handle", 3))
    blocks = [trace.at(SECOND).alloc(size, trace.site("shard", 5))]
    blocks += [trace.alloc(extra, trace.site("gather", 7))] if extra else []
    for block in blocks:
        trace.at(3 * SECOND).free(block)
    return trace.write(f"rank{rank}.sqlite")


@pytest.mark.parametrize("starts, together", [((0, 10, 20), 1), ((0, 1, 20), 2), ((1, 0, 1), 3)])
def test_a_shared_gpus_peak_follows_the_wall_clock(starts, together):
    result = summary(*[worker(rank, start) for rank, start in enumerate(starts)])
    (gpu,) = result["gpus"]
    assert result["peak_live_bytes"] == gpu["peak_live_bytes"] == together * (GIB + MIB)
    assert result["leaked_bytes"] == 3 * MIB
    assert [(f["kind"], f["count"]) for f in result["findings"]] == [("leak", 3)]


def test_a_shared_gpus_peak_agrees_with_a_merge_of_all_events():
    starts = [4 * 10**18 + rank * 77_000_003 for rank in range(5)]
    paths = [
        random_trace(rank, 800, pid=rank, start_unix_ns=start).write(f"{rank}.sqlite")
        for rank, start in enumerate(starts)
    ]
    for gpu in summary(*paths)["gpus"]:
        changes = []
        for path, start in zip(paths, starts, strict=True):
            own = query(
                f"""SELECT ?1 + time_ns, iif(kind = 'alloc', bytes, -bytes) FROM events
                    WHERE kind IN ('alloc', 'free') AND device = ?2 AND {ON_DEVICE}""",
                *(start, gpu["device"]),
                trace=path,
            )
            ((end,),) = query("SELECT max(time_ns) FROM events", trace=path)
            changes += [*own, (start + end + 1, -sum(change for _, change in own))]
        assert gpu["peak_live_bytes"] == max(itertools.accumulate(c for _, c in sorted(changes)))


def test_the_outlier_is_named_with_its_site():
    paths = [worker(rank, 10 * rank, extra=(rank == 2) * GIB) for rank in range(4)]
    assert findings(*paths)[0] == ("outlier", 7)
    assert [process["outlier"] for process in summary(*paths)["processes"]] == [0, 0, 1, 0]
    text = gpuheap("summary", *paths).stdout
    assert "Outlier: rank 2" in text and all(f"rank {rank} " in text for rank in range(4))
    assert "same process" in gpuheap("summary", paths[0], paths[0], status=1).stderr


def test_any_name_stays_text():
    name = b'</script>"\\\x1b[2J\n\xff;%s%n,\xe2\x80\xae'
    trace = Trace(program=name, host=name, rank=name)
    phase = trace.push(name)
    trace.alloc(MIB, trace.site(name, 5, file=name))
    trace.pop(phase)
    path = trace.write("\udcff.sqlite")
    assert summary(path)["sites"][0]["function"] == '</script>"\\\ufffd[2J\ufffd\ufffd;%s%n,\ufffd'
    assert json.loads(gpuheap("diff", "--json", path, path).stdout)["sites_unchanged"] == 1
    for command in (["summary"], ["check"], ["top"], ["export", "--format=folded"]):
        text = gpuheap(*command, path, status=None).stdout
        assert "%s%n" in text and text.replace("\n", "").isprintable()


def test_the_simulator_is_named():
    path = busy_program(simulated="devices=2").write()
    assert summary(path)["simulated"] is True
    for command in (["summary"], ["check"], ["top"], ["diff", path], ["export", "--format=folded"]):
        assert "simulated device" in gpuheap(*command, path, status=None).stdout


@pytest.mark.long
def test_long_work_shows_progress_on_a_terminal_and_clears_it():
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    seen = b""
    for millions in 1, 4, 16:  # how much work is long depends on the machine
        trace = f"{millions}.sqlite"
        run(*RUN, "-o", trace, STEPS, "churn", millions * 10**6)
        subprocess.run([GPUHEAP, "summary", trace], stdout=subprocess.DEVNULL, stderr=terminal)
        with contextlib.suppress(BlockingIOError):
            seen = os.read(screen, 65536)
            break
    os.close(screen)
    os.close(terminal)
    assert re.fullmatch(rb"(\rgpuheap: reading events, +\d+%)+\r\x1b\[K", seen)
    assert gpuheap("summary", trace).stderr == ""


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_help_reads_the_same_in_any_locale(locale):
    text = gpuheap("summary", "--help", env={"LC_ALL": locale}).stdout
    assert "gpuheap summary [OPTION...] TRACE..." in text


def test_a_trace_without_events():
    path = Trace().write()
    assert summary(path)["allocations"] == 0
    assert "No allocation was recorded" in gpuheap("summary", path).stdout
    for command in (["check"], ["top"], ["diff", path], ["export", "--format=pprof"]):
        gpuheap(*command, path)


@pytest.mark.parametrize(
    "command", [["summary"], ["check"], ["top"], ["diff", "a"], ["export", "--format=rmm"]]
)
def test_help_and_errors(command):
    assert "Example: gpuheap " + command[0] in gpuheap(command[0], "--help").stdout
    Path("a").write_text("no trace")
    for arguments, status, cause in [
        ([], 2, "was given"),
        (["a", "--frob"], 2, "--frob"),
        (["a", "--since=soon"], 2, "'soon' is not a time"),
        (["a", "--since=2s", "--until=1s"], 2, "later than"),
        (["a", "--debug-dir=nowhere"], 2, "'nowhere' is not a folder"),
        (["a"], 1, "a"),
    ]:
        result = gpuheap(*command, *arguments, status=status)
        assert result.stdout == "" and result.stderr.count("\n") == 1 and cause in result.stderr
