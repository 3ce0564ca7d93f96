"""What the tests of accounting, of --memory-limit and of --spill share."""

from harness import PROGRAMS, gpuheap, line_of

MIB = 2**20
FOLDER = PROGRAMS / "accounting"


def traced(program, case, *options, device="memory=1G", **keywords):
    """Runs one case of a program into trace.sqlite."""
    command = ["run", f"--simulate={device}", "--no-report", "-o", "trace.sqlite", *options]
    return gpuheap(*command, FOLDER / f"{program}.shared", case, **{"timeout": 120} | keywords)


def line(name, marker):
    return line_of(f"tests/programs/accounting/{name}", marker)


def only(items, **wanted):
    (item,) = [each for each in items if wanted.items() <= each.items()]
    return item
