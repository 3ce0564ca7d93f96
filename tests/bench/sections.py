"""The parts of the allocator benchmark. Each measures, and gives a table and its targets."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable

from contest import Allocator, Contest, Figures
from results import Figure, Section, Target, number, table

MOST_RESERVED = 1.25
MOST_DRIVER_PERCENT = 0.6
MODELLED = "cost=published"


def everyone(contest: Contest) -> list[Allocator]:
    ordered = [contest.async_default, contest.async_raised]
    return [*contest.linked.values(), *contest.peers, *ordered, contest.plain]


def count(figures: Figures, name: str) -> str:
    """Only the simulated device counts calls."""
    return f"{figures[name].median:.2f}" if name in figures else ""


def against(ours: float, peer: Allocator, theirs: float, unit: str) -> str:
    return f"{theirs / ours:.2f}×: {number(ours)} {unit} against {number(theirs)} for {peer.name}"


def ratio(ours: Figure, theirs: Figure) -> Figure:
    """Round by round, as the two of a round saw the same noise."""
    return Figure([a / b for a, b in zip(ours.values, theirs.values, strict=True)])


def spread(ratios: Figure) -> str:
    return f"{ratios.median:.2f}× ({min(ratios.values):.2f} to {max(ratios.values):.2f})"


def calls(contest: Contest) -> Section:
    one, two = (contest.measure([contest.plain], "calls", n)[contest.plain] for n in (1, 2))
    names = {
        "record": ("cudaEventRecord", "93"),
        "query": ("cudaEventQuery", "74"),
        "id": ("cuCtxGetId", ""),
        "wait": ("cudaDeviceSynchronize, idle", "1,300"),
    }
    rows = [[call, one[key], two[key], published] for key, (call, published) in names.items()]
    return Section(table([["ns a call", "1 thread", "2 threads", "published for GPUs"], *rows]))


def pair(contest: Contest) -> Section:
    ours, automatic, rival = contest.linked["blocks"], contest.automatic(), contest.rival()
    no_driver = Allocator(f"{ours.name}, `cpu` back end", ours.argument, {"GPUHEAP_BACKEND": "cpu"})
    allocators = [automatic, contest.hooked(""), *everyone(contest), no_driver]
    runs = {threads: contest.measure(allocators, "pair", threads) for threads in (1, 2)}
    rows: list[list[object]] = [["ns a pair", "1 thread", "2 threads", "driver calls a pair"]]
    for each in allocators:
        one = runs[1][each]
        rows.append([each.name, one["ns"], runs[2][each]["ns"], count(one, "ns_all_calls")])

    ns = {n: {each: got["ns"].median for each, got in run.items()} for n, run in runs.items()}
    targets = [
        Target(
            f"hooked warm pair over 16 sizes, `--free auto`, {threads}",
            "faster than RMM's linked pair",
            against(ns[n][automatic], rival, ns[n][rival], "ns"),
            ns[n][automatic] < ns[n][rival],
        )
        for n, threads in ((1, "1 thread"), (2, "2 threads"))
    ]
    best = min(contest.peers, key=ns[1].__getitem__)
    figure = against(ns[1][ours], best, ns[1][best], "ns")
    met = ns[1][best] >= 2 * ns[1][ours]
    targets.append(Target("linked warm pair over 16 sizes", "2× the fastest peer", figure, met))
    return Section(table(rows), targets)


def replay_all(
    contest: Contest, allocators: list[Allocator], clock: str, **settings
) -> tuple[list[list[object]], dict[Allocator, Figure]]:
    """A row of milliseconds for each allocator, and its totals."""
    runs = [contest.measure(allocators, "replay", log, **settings) for log in contest.workloads]
    rows = [["ms", *(log.name.split(".")[0] for log in contest.workloads), "all"]]
    totals = {}
    for each in allocators:
        ms = [run[each][clock].scaled(run[each]["operations"].median / 1e6) for run in runs]
        totals[each] = Figure([sum(one) for one in zip(*(f.values for f in ms), strict=True)])
        rows.append([each.name, *(number(figure.median) for figure in ms), totals[each]])
    return rows, totals


def replay(contest: Contest) -> Section:
    return Section(table(replay_all(contest, [contest.automatic(), *everyone(contest)], "ns")[0]))


def modelled_calls(contest: Contest, pool: str) -> float:
    commands = ([contest.command, "replay", "--json", "--pool", pool, w] for w in contest.workloads)
    return sum(json.loads(subprocess.check_output(each))["driver_calls"] for each in commands)


def memory(contest: Contest) -> Section:
    allocators = everyone(contest)
    runs = [contest.measure(allocators, "memory", log, rounds=1) for log in contest.workloads]
    operations = sum(run[contest.plain]["operations"].median for run in runs)
    names = [log.name.split(".")[0] for log in contest.workloads]
    peaks = [["peak reserved, × live", *names, "geometric mean"]]
    driver = [["% of operations that reach the driver", *names, "all", "calls", "maps", "unmaps"]]
    means, shares = {}, {}
    for each in allocators:
        got = [{name: figure.median for name, figure in run[each].items()} for run in runs]
        ratios = [one["peak_reserved"] / one["peak_live"] for one in got]
        means[each] = statistics.geometric_mean(ratios)
        peaks.append([each.name, *(f"{ratio:.2f}" for ratio in [*ratios, means[each]])])
        if contest.simulated:
            kinds = ("memory", "map", "unmap")
            sums = [sum(one[f"total_{kind}_calls"] for one in got) for kind in kinds]
            shares[each] = 100 * sums[0] / operations
            parts = [100 * one["total_memory_calls"] / one["operations"] for one in got]
            percents = (f"{part:.2f}" for part in [*parts, shares[each]])
            driver.append([each.name, *percents, *(f"{total:,.0f}" for total in sums)])

    ours = contest.linked["blocks"]
    share = shares.get(ours) or 100 * modelled_calls(contest, "blocks") / operations
    mean = means[ours]
    targets = [
        Target(
            "`blocks`, peak reserved",
            f"{MOST_RESERVED}× live",
            f"{mean:.3f}×",
            mean <= MOST_RESERVED,
        ),
        Target(
            "`blocks`, operations that reach the driver",
            f"{MOST_DRIVER_PERCENT}%",
            f"{share:.2f}%" + ("" if contest.simulated else ", by `gpuheap replay`"),
            share <= MOST_DRIVER_PERCENT,
        ),
    ]
    return Section(table(peaks) + (f"\n\n{table(driver)}" if contest.simulated else ""), targets)


def modelled(contest: Contest) -> Section:
    """On a real GPU the same part runs, and nothing in it is modelled."""
    automatic, recording = contest.automatic(), contest.automatic(", recording", record="1")
    rival, raised = contest.rival(), contest.async_raised
    judged = [automatic, recording, contest.hooked(""), contest.linked["blocks"], rival, raised]
    # These decide no target, and some take many seconds a round.
    others = [contest.automatic(", arena", pool="arena")]
    others += [each for each in everyone(contest) if each not in judged]
    rows, totals = replay_all(contest, judged, "wall_ns", rounds=5, sim=MODELLED)
    more_rows, more_totals = replay_all(contest, others, "wall_ns", rounds=1, sim=MODELLED)
    rows += more_rows[1:]
    totals |= more_totals
    rows[0][0] = "ms, modelled"
    rows[0].append("as fast as no cache")
    for row, total in zip(rows[1:], totals.values(), strict=True):
        row.append(f"{totals[contest.plain].median / total.median:.1f}×")

    def target(measure: str, goal: str, ours: Allocator, peer: Allocator, most: float) -> Target:
        ratios = ratio(totals[ours], totals[peer])
        return Target(measure, goal, f"{spread(ratios)} that of {peer.name}", ratios.median <= most)

    hooked = "five workloads, modelled, hooked with `--free auto`"
    targets = [
        target(hooked, "no more than RMM's time", automatic, rival, 1),
        target("the same", "or than `cudaMallocAsync`'s", automatic, raised, 1),
        target("the same while recording", "at most 2× RMM's time", recording, rival, 2),
    ]
    return Section(table(rows), targets)


def live(contest: Contest) -> Section:
    allocators = [*contest.linked.values(), *contest.peers]
    sizes = (1000, 2000 if contest.quick else 1_000_000)
    few, many = (contest.measure(allocators, "live", size, rounds=3) for size in sizes)
    kinds = {"ns": "warm pair", "random": "replacing a random block"}
    rows = [["ns", *(f"{kind}, {size:,} live" for kind in kinds.values() for size in sizes)]]
    rows += [[a.name, *(run[a][key] for key in kinds for run in (few, many))] for a in allocators]
    return Section(table(rows))


def streams(contest: Contest) -> Section:
    allocators = [
        *everyone(contest),
        contest.hooked(""),
        contest.automatic(),
        contest.hooked(", `--free async`", free="async"),
        Allocator("no allocation at all", "fixed"),
    ]
    runs = [contest.measure(allocators, case) for case in ("streams", "handoff")]
    counts = ["event calls", "memory calls"]
    rows = [["ns a block", "four streams", *counts, "producer and consumer", *counts]]
    for each in allocators:
        rows.append([each.name])
        for threads, run in enumerate(runs, 1):
            got = {name: figure.scaled(threads) for name, figure in run[each].items()}
            made = (count(got, f"ns_{kind}_calls") for kind in ("event", "memory"))
            rows[-1] += [run[each]["ns"], *made]
    return Section(table(rows))


def busy(contest: Contest) -> Section:
    automatic = contest.automatic()
    allocators = [
        contest.plain,
        contest.hooked(""),
        automatic,
        contest.hooked(", `--free async`", free="async"),
        contest.rival(),
        contest.async_raised,
    ]
    runs = contest.measure(allocators, "busy", sim=f"{MODELLED},kernel_ns=100000")
    rows: list[list[object]] = [
        ["µs a step", "freeing", "allocating", "whole step", "memory calls"]
    ]
    for each, got in runs.items():
        times = (got[key].scaled(1e-3) for key in ("freeing", "allocating", "ns"))
        rows.append([each.name, *times, count(got, "ns_memory_calls")])
    ratios = ratio(runs[automatic]["ns"], runs[contest.plain]["ns"])
    measure = "busy device, modelled, `--free auto`"
    goal = "at most 0.55 of the step without a cache"
    return Section(table(rows), [Target(measure, goal, spread(ratios), ratios.median <= 0.55)])


def pitched(contest: Contest) -> Section:
    hooked = contest.hooked("")
    runs = contest.measure([contest.plain, hooked, contest.automatic()], "pitched", sim=MODELLED)
    gains = {each: ratio(runs[contest.plain]["ns"], got["ns"]) for each, got in runs.items()}
    rows: list[list[object]] = [["an image, modelled", "ns", "as fast as no cache", "memory calls"]]
    for each, got in runs.items():
        rows.append([each.name, got["ns"], spread(gains[each]), count(got, "ns_memory_calls")])
    gain = gains[hooked]
    measure = "pitched temporaries, modelled, hooked"
    return Section(table(rows), [Target(measure, "10× no cache", spread(gain), gain.median >= 10)])


def untouched(contest: Contest) -> Section:
    """A program that never uses CUDA, started with and without the preload."""
    folder = tempfile.mkdtemp(dir=contest.folder.name)
    plain = contest.env | {"LD_LIBRARY_PATH": str(contest.library.parent)}
    envs = {"alone": plain, "preloaded": plain | {"LD_PRELOAD": contest.library.name}}
    times = {name: Figure([]) for name in envs}
    for _ in range(contest.rounds):
        ns = {name: [] for name in envs}
        for _ in range(100):
            for name, env in envs.items():
                start = time.monotonic_ns()
                os.waitpid(os.posix_spawnp("true", ["true"], env), 0)
                ns[name].append(time.monotonic_ns() - start)
        for name, figure in times.items():
            figure.values.append(statistics.median(ns[name]) / 1e3)

    rows = [["", "µs to run `true`", "threads", "open files", "files written"]]
    for name, env in envs.items():
        listings = (
            subprocess.check_output(["ls", f"/proc/self/{part}"], env=env, cwd=folder)
            for part in ("task", "fd")
        )
        counts = [len(listing.split()) for listing in listings]
        rows.append([name, times[name], *counts, len(os.listdir(folder))])
    added = times["preloaded"].median - times["alone"].median
    clean = rows[1][2:] == rows[2][2:]
    figure = f"{added / 1e3:.2f} ms, " + ("and neither" if clean else "and a thread or file")
    goal = "under 1 ms added, no thread or file"
    target = Target("a program that never touches CUDA", goal, figure, added < 1000 and clean)
    return Section(table(rows), [target])


SECTIONS: dict[str, Callable[[Contest], Section]] = {
    section.__name__: section
    for section in (modelled, busy, pair, pitched, memory, calls, replay, live, streams, untouched)
}
