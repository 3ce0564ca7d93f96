"""The plan of --track-use is true: a program that follows it reaches the peak that it predicts."""

import json
import os
import random
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from harness import BUILD, SIM, SOURCE, configured, gpuheap, line_of, missing, query, run

MIB = 1 << 20
GIB = 1 << 30


@dataclass(eq=False)
class Line:
    """One line of a program: a macro of kit.h on some blocks, or else plain text."""

    verb: str
    blocks: tuple = ()


@dataclass
class Program:
    sizes: list = field(default_factory=list)  # of each block, in MiB
    lines: list = field(default_factory=list)

    def add(self, verb, *blocks):
        self.lines.append(Line(verb, blocks))

    def alloc(self, size):
        self.sizes.append(size)
        self.add("ALLOC", len(self.sizes) - 1)
        return len(self.sizes) - 1

    def text(self, line):
        words = [f"b[{block}]" for block in line.blocks]
        if line.verb in ("ALLOC", "FILL"):
            words.append(f"{self.sizes[line.blocks[0]]} * MIB")
        return f"{line.verb}({', '.join(words)});" if words else line.verb


def build(programs, name="programs"):
    """Compiles them into one file, and returns the Line at each of its line numbers."""
    source, numbered = ['#include "tests/programs/use/kit.h"', "static CUdeviceptr b[64];"], {}
    for index, program in enumerate(programs):
        source.append(f"static void program_{index}(void) {{")
        for line in program.lines:
            source.append(program.text(line))
            numbered[len(source)] = line
        source.append("}")
    names = ", ".join(f"program_{index}" for index in range(len(programs)))
    source.append(f"int main(int count, char **words) {{ void (*all[])(void) = {{{names}}};")
    source.append("kit_start(); all[atoi(words[count - 1])](); }")
    Path(f"{name}.c").write_text("\n".join(source) + "\n")
    flags = ["-g", f"-I{SOURCE}", *configured("CUDA_CPPFLAGS"), f"-L{SIM}"]
    run("cc", *flags, f"{name}.c", "-o", name, "-lcuda")
    return numbered


def judge(*command, device="memory=16G", status=0, options=("--track-use",)):
    arguments = [f"--simulate={device}", "-o", "trace.sqlite", "--no-report", *options]
    Path("trace.sqlite").unlink(missing_ok=True)
    gpuheap("run", *arguments, *command, status=status)
    return json.loads(gpuheap("summary", "--json", "trace.sqlite").stdout)


def summary_text(*options):
    return " ".join(gpuheap("summary", *options, "trace.sqlite").stdout.split())


def kinds(summary):
    return sorted(finding["kind"] for finding in summary["findings"])


def wander(program, chance, count):
    """Adds random lines, which free all that they allocate."""
    live = []
    for _ in range(count):
        roll = chance.random()
        if roll < 0.3 or not live:
            live.append(program.alloc(chance.randint(2, 40)))
        elif roll < 0.7:
            program.add("LAUNCH", chance.choice(live), chance.choice(live))
        elif roll < 0.88:
            program.add("FILL", chance.choice(live))
        else:
            program.add("FREE", live.pop(chance.randrange(len(live))))
        if count > 10 and chance.random() < 0.04:
            program.add("for (int i = 0; i < 3; i++) {")
            wander(program, chance, 8)
            program.add("}")
    for block in live:
        program.add("FREE", block)
    return program


def follow(program, steps, numbered):
    """Edits the program as the steps say, knowing nothing but their kinds and lines."""
    lines = program.lines

    def remove(verb, block, original=frozenset(lines)):
        lines[:] = [x for x in lines if x not in original or (x.verb, x.blocks) != (verb, (block,))]

    for step in steps:
        (block,) = numbered[step["site"]["line"]].blocks
        before, after = (step[key] and numbered[step[key]["line"]] for key in ("after", "before"))
        if step["kind"] in ("unused", "early_alloc", "dead_write"):
            remove("ALLOC", block)
        if step["kind"] in ("unused", "late_free"):
            remove("FREE", block)
        if step["kind"] in ("late_free", "idle"):
            lines.insert(lines.index(before) + 1, Line("FREE", (block,)))
        if step["kind"] in ("early_alloc", "dead_write", "idle"):
            lines.insert(lines.index(after), Line("ALLOC", (block,)))
        if step["kind"] == "dead_write":
            lines.remove(before)
        if step["kind"] == "early_alloc" and before:
            lines.remove(before)
            lines.insert(lines.index(after), before)


def prove(seeds):
    programs = [wander(Program(), random.Random(seed), 30) for seed in seeds]
    numbered = build(programs)
    plans = [judge("./programs", index)["plans"][0] for index in range(len(programs))]
    edited, predictions = [], []
    for program, plan in zip(programs, plans, strict=True):
        for count in {1, len(plan["steps"])} if plan["steps"] else ():
            edited.append(Program(program.sizes, list(program.lines)))
            follow(edited[-1], plan["steps"][:count], numbered)
            predictions.append(plan["steps"][count - 1]["peak_after_bytes"])
    build(edited, "edited")
    peaks = [judge("./edited", i, options=())["peak_live_bytes"] for i in range(len(edited))]
    assert peaks == predictions
    return {step["kind"] for plan in plans for step in plan["steps"]}


def test_seeded_programs_reach_the_predicted_peak():
    assert prove(range(12)) == {"unused", "early_alloc", "late_free", "idle", "dead_write"}


@pytest.mark.long
def test_many_seeded_programs_reach_the_predicted_peak():
    prove(range(100, 220))


def written(*lines):
    """Builds a program from lines such as "ALLOC 8" for the next block, and "LAUNCH 0 1"."""
    program = Program()
    for verb, *numbers in (line.split() if line[0].isupper() else [line] for line in lines):
        if verb == "ALLOC":
            program.alloc(int(numbers[0]))
        else:
            program.add(verb, *map(int, numbers))
    build([program])
    return "./programs", 0


def test_a_tight_program_gets_no_finding():
    step = ["ALLOC 16", "LAUNCH 0 2", "LAUNCH 1 2", "LAUNCH 0 1", "LAUNCH 2 0", "FREE 2"]
    start = ["ALLOC 64", "FILL 0", "ALLOC 64", "FILL 1", "for (int i = 0; i < 3; i++) {"]
    found = judge(*written(*start, *step, "}", "FREE 0", "FREE 1"))
    assert found["findings"] == []
    assert found["achievable_peak_bytes"] == found["peak_live_bytes"] == 144 * MIB


def test_a_loop_is_one_finding_and_launches_add_nothing_to_the_trace():
    def loop(launches):
        inner = [f"for (int k = 0; k < {launches}; k++)", "LAUNCH 1 1"]
        body = ["ALLOC 32", "LAUNCH 0 0", "ALLOC 48", *inner, "FREE 0", "FREE 1"]
        found = judge(*written("for (int i = 0; i < 20; i++) {", *body, "}"))
        return found, query("SELECT count(*) FROM events WHERE kind = 'use'")

    (found, few), (_, many) = loop(2), loop(2000)
    (finding,) = found["findings"]
    assert (finding["kind"], finding["count"]) == ("late_free", 20)
    assert finding["saves_bytes"] == 32 * MIB
    assert few == many == [(80,)]


def test_inputs_that_are_all_filled_at_the_start_can_wait_for_their_kernels():
    start = [*["ALLOC 16"] * 4, "FILL 0", "FILL 1", "FILL 2", "FILL 3"]
    frees = [f"FREE {block}" for block in range(4)]
    (plan,) = judge(*written(*start, "LAUNCH 0 1", "LAUNCH 2 3", *frees))["plans"]
    assert plan["steps"][-1]["peak_after_bytes"] == 32 * MIB
    assert summary_text().count("and move its filling at") == 4  # two findings and their steps


def test_a_peak_that_comes_twice_takes_two_steps():
    first = ["ALLOC 30", "ALLOC 40", "LAUNCH 1 1", "FREE 0", "FREE 1"]
    second = ["ALLOC 30", "ALLOC 40", "LAUNCH 3 3", "FREE 2", "FREE 3"]
    found = judge(*written(*first, *second))
    assert [step["peak_after_bytes"] for step in found["plans"][0]["steps"]] == [70 * MIB, 40 * MIB]
    assert kinds(found) == ["unused", "unused"]


@pytest.mark.parametrize(
    ("between", "dead"),
    [
        ("FILL 0", True),
        ("cuMemsetD8(b[0], 1, 4 * MIB); cuMemsetD8(b[0] + 4 * MIB, 1, 4 * MIB);", True),
        ("cuMemsetD8(b[0], 1, 8 * MIB - 1);", False),
        ("cuMemsetD2D8(b[0], MIB, 1, MIB - 8, 8);", False),
        ("cuMemsetD8Async(b[0], 1, 8 * MIB, kit.stream);", False),
        ("cuMemcpyDtoH(&(char){0}, b[0], 1); cuMemsetD8(b[0], 1, 8 * MIB);", False),
    ],
)
def test_a_write_is_dead_only_if_all_of_it_is_written_over_unread(between, dead):
    found = judge(*written("ALLOC 8", "FILL 0", between, "LAUNCH 0 0", "FREE 0"))
    assert kinds(found) == ["dead_write"] * dead


@pytest.mark.parametrize(
    ("asked", "ending", "verdict"),
    [
        (300, "exit(1);", "That would have been enough for the request that failed, unless"),
        (300, "abort();", "That would have been enough for the request that failed, unless"),
        (300, "exit(0);", "That would have been enough for the request that failed, unless"),
        (900, "exit(1);", "That would not have been enough"),
    ],
)
def test_after_an_out_of_memory_it_says_whether_the_plan_would_do(asked, ending, verdict):
    """The first block could go. The second has escaped, and must stay."""
    start = ["ALLOC 500", "ALLOC 300", "cuMemcpyHtoD(b[0], &b[1], 8);", "LAUNCH 0 0"]
    program = written(*start, f"if (cuMemAlloc(&b[9], {asked} * MIB)) {ending}")
    found = judge(*program, device="memory=1G", status=None)
    assert found["plans"][0]["enough"] == (asked == 300)
    assert verdict in summary_text() and "the run failed at" not in summary_text()
    assert "unless the rest of the run, which was not seen, needs it" in summary_text()

    judge(*program, device="memory=1G", status=None, options=())
    assert "run again with --track-use" in summary_text()


@pytest.mark.parametrize("ending", ["abort();", "exit(3);"])
def test_blocks_of_a_program_that_was_cut_short_are_not_judged(ending):
    program = written("ALLOC 64", "ALLOC 8", "LAUNCH 1 1", ending)
    found = judge(*program, status=None)
    assert (found["findings"], found["plans"][0]["unjudged_bytes"]) == ([], 72 * MIB)


def test_a_part_of_a_run_is_not_judged():
    assert kinds(judge(*written("ALLOC 64", "FREE 0"))) == ["unused"]
    assert "takes the whole run" in summary_text("--since", "1us")


def test_the_example_goes_from_nine_to_three_by_its_summary():
    source = "examples/faults/wasteful.cu"
    program = BUILD / "examples" / "faults" / "wasteful.shared"
    if not program.exists():
        missing("nvcc")
    plain = judge(program, options=())
    assert (plain["peak_live_bytes"], plain["achievable_peak_bytes"]) == (9 * GIB, None)
    assert "run again with --track-use" in summary_text()

    found = judge(program)
    assert found["achievable_peak_bytes"] == 3 * GIB
    steps = [
        (step["kind"], step["site"]["line"], step["after"] and step["after"]["line"])
        for step in found["plans"][0]["steps"]
    ]
    assert steps == [
        ("unused", line_of(source, "(&spare"), None),
        ("late_free", line_of(source, "(&samples"), line_of(source, "reduce<<<")),
    ]
    assert found["plans"][0]["steps"][-1]["peak_after_bytes"] == 3 * GIB


def test_the_simulated_device_finds_cuobjdump_where_pip_puts_it(monkeypatch):
    program = BUILD / "examples" / "faults" / "wasteful.shared"
    if not program.exists():
        missing("nvcc")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable))
    assert judge(program)["achievable_peak_bytes"] == 3 * GIB


def test_a_run_that_did_no_work_is_not_promised_a_peak_of_nothing():
    judge(*written("ALLOC 64", "FREE 0"))
    assert "did no work there" in summary_text() and "would be 0 B" not in summary_text()


def test_a_peak_that_could_not_be_judged_is_not_healthy():
    start = ["ALLOC 8", "ALLOC 300", "cuMemcpyHtoD(b[0], &b[1], 8);", "LAUNCH 0 0"]
    assert judge(*written(*start, "FREE 0", "FREE 1"))["findings"] == []
    assert "could be lower is not known" in summary_text() and "healthy" not in summary_text()


def test_a_plan_is_not_set_beside_a_floor_that_it_goes_below():
    middle = ["ALLOC 32", "ALLOC 64", "LAUNCH 2 2", "FREE 2", "FREE 1"]
    found = judge(*written("ALLOC 64", "LAUNCH 0 0", *middle, "LAUNCH 0 0", "FREE 0"))
    assert (kinds(found), found["achievable_peak_bytes"]) == (["idle", "unused"], 128 * MIB)
    assert "to 64.0 MiB" in summary_text() and "it would be 128 MiB" not in summary_text()


def test_advice_at_a_line_in_a_loop_says_which_turn():
    loop = ["for (int i = 0; i < 5; i++)", "LAUNCH 0 0"]
    judge(*written("ALLOC 32", *loop, "ALLOC 48", "LAUNCH 1 1", "FREE 0", "FREE 1"))
    assert "after its last use, the last of several at" in summary_text()

    # The trace keeps no sign that this line was reached more than once.
    judge(
        *written("ALLOC 32", "cuMemcpyDtoH(&(char){0}, b[0], 1);", *loop, "ALLOC 48", "LAUNCH 1 1")
    )
    assert "If a loop brings it to that line again, wait for the last turn." in summary_text()


def test_only_the_blocks_that_were_held_at_the_peak_are_said_to_be():
    body = ["ALLOC 32", "LAUNCH 0 0", "ALLOC 48", "LAUNCH 1 1", "FREE 0", "FREE 1"]
    judge(*written("for (int i = 0; i < 20; i++) {", *body, "}"))
    assert "and 1 of them was still held at the peak" in summary_text()
