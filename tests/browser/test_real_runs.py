"""From `gpuheap run` to the planted line of each example, with nothing but the page."""

import contextlib
import sqlite3
import sys

import pytest
from browser.pages import rows, value
from browser.traces import MIB
from harness import BUILD, SOURCE, gpuheap, line_of, query, simulated
from playwright.sync_api import expect
from system.steps import Running, steps


@pytest.fixture
def open_run(open_file):
    def open_it(name, *options):
        program = BUILD / "examples" / "faults" / f"{name}.shared"
        if not program.exists():
            pytest.skip("needs nvcc")
        arguments = ("--simulate=memory=2G", "-o", "trace.sqlite", *options, program)
        gpuheap("run", *arguments, status=int(name == "out_of_memory"))
        return open_file("trace.html")

    return open_it


@pytest.mark.parametrize("name", ["leak", "growth", "churn", "forgotten_lock", "out_of_memory"])
def test_the_first_screen_shows_the_planted_line(name, open_run):
    page = open_run(name)
    place = f"{name}.cu:{line_of(f'examples/faults/{name}.cu', '// fault')}"
    finding = page.locator(f'.finding[data-kind="{name}"]')
    expect(page.locator("#simulated")).to_be_in_viewport()
    expect(finding.locator("code").first).to_be_in_viewport()
    expect(finding.locator("code").first).to_contain_text("// fault")
    finding.get_by_text("Evidence").click()
    expect(page.locator("#detail-title")).to_have_text(place)
    ((count, unfreed),) = query(
        "SELECT count(*), sum(iif(free_ns IS NULL, bytes, 0)) FROM allocations"
    )
    assert value(page, "#allocations") == count
    if name == "out_of_memory":  # what was live at the failure is no leak
        expect(page.locator("#leaked")).to_have_count(0)
    else:
        assert value(page, "#leaked") == unfreed


def test_another_process_is_on_the_timeline_and_in_the_autopsy(open_file):
    device = "memory=1G,share=capacity"
    with Running(*steps(f"leak {600 * MIB} say ready listen"), env=simulated(device)) as other:
        other.hear("ready")
        program = steps(f"leak {100 * MIB} leak {400 * MIB}")
        gpuheap("run", f"--simulate={device}", "-o", "trace.sqlite", *program, status=99)
    page = open_file("trace.html")
    expect(page.locator(".autopsy .tag")).to_have_text("Another process")
    page.get_by_text("Show this moment").click()
    assert value(page, "#device-total") == 700 * MIB


def test_nvtx_ranges_become_phases(open_run):
    page = open_run("phases", "--cupti", "all")
    page.get_by_label("Phases").check()
    ranges = query("SELECT name, count(*) FROM ranges GROUP BY name")
    assert ranges and {row[0]: row[5] for row in rows(page, "#tables")} == dict(ranges)


def test_a_python_line_is_shown_with_its_source_and_the_notices(open_file):
    client = SOURCE / "tests" / "clients" / "bindings_client.py"
    gpuheap("run", "--simulate", "-o", "trace.sqlite", sys.executable, client)
    page = open_file("trace.html")
    finding = page.locator('.finding[data-kind="leak"]')
    expect(finding.locator("code")).to_contain_text("# leaked")
    finding.get_by_text("Evidence").click()
    place = f"bindings_client.py:{line_of(client, '# leaked')}"
    expect(page.locator("#detail-title")).to_have_text(place)
    expect(page.locator("#notices")).to_be_empty()

    with contextlib.closing(sqlite3.connect("trace.sqlite")) as db, db:
        db.execute("UPDATE properties SET value = '0' WHERE key = 'python_frames'")
    gpuheap("report", "trace.sqlite", "-o", "notice.html")
    expect(open_file("notice.html").locator("#notices p")).to_contain_text("native frames only")
