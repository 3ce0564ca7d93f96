"""Each view of a report, used as a reader would, against SQL."""

import re
from pathlib import Path

import pytest
from browser.pages import (
    PLOT_TOP,
    choose,
    live_by_line,
    painted,
    peak,
    rows,
    spot,
    value,
    wait_for_paint,
)
from browser.traces import BAD_FREE, CONTEXT_BYTES, DOUBLE, GIB, MIB, MS, Trace, busy_program
from harness import query
from playwright.sync_api import expect


@pytest.fixture
def trace():
    source = Path("app.cu").resolve()
    source.write_text("".join(f"    statement_{line}();\n" for line in range(1, 100)))
    return busy_program(str(source))


@pytest.fixture
def page(trace, open_report):
    return open_report(trace.write())


def one(sql):
    return query(sql)[0][0]


def test_it_opens_on_findings_with_their_source_lines(page):
    leak = page.locator('[data-kind="leak"]')
    expect(leak).to_be_in_viewport()
    expect(leak).to_contain_text("app.cu:30")
    expect(leak.locator("code")).to_have_text("statement_30();")
    expect(page.locator('[data-kind="forgotten_lock"] .place').first).to_have_text("app.cu:50")
    for absent in ("#simulated", "#processes", "#autopsies"):
        expect(page.locator(absent)).to_be_hidden()

    device = "FROM allocations WHERE memory != 'pinned'"
    assert value(page, "#peak-live") == peak()[1]
    assert value(page, "#leaked") == one(f"SELECT sum(bytes) {device} AND free_ns IS NULL")
    assert value(page, "#allocations") == one(f"SELECT count(*) {device}")
    assert value(page, "#cache-hits") == one(f"SELECT sum(cache_hit) {device}")
    owners = {f"app.cu:{line}": amount for line, amount in live_by_line(peak()[0]).items()}
    assert {row[0]: (row[1], row[2]) for row in rows(page, "#owners")} == owners
    assert [row[:3] for row in rows(page, "#leaks")] == [["app.cu:30", 120 * MIB, 40]]


def test_repeats_of_a_finding_do_not_bury_other_kinds(trace, open_report):
    for line in range(1, 5):
        trace.alloc(GIB, trace.site("hoard", line))
    page = open_report(trace.write())
    expect(page.locator('[data-kind="leak"]:visible')).to_have_count(3)
    expect(page.locator('[data-kind="forgotten_lock"]')).to_be_in_viewport()
    page.click("#findings-more")
    expect(page.locator('[data-kind="leak"]:visible')).to_have_count(5)


def test_evidence_leads_to_the_view_and_the_site(page):
    page.get_by_label("Evidence: Leak").click()
    expect(page.locator("#flame-plot")).to_be_in_viewport()
    assert value(page, "#flame-total span") == 120 * MIB
    expect(page.locator("#detail .source .own code")).to_have_text("statement_30();")
    expect(page.locator("#detail .frame.own")).to_contain_text("save_history")
    expect(page.locator("#timeline-legend")).to_contain_text("app.cu:30")
    page.keyboard.press("Escape")
    expect(page.locator("#detail")).to_be_hidden()

    page.get_by_label("Evidence: Forgotten lock").click()
    expect(page.locator("#table-body")).to_be_in_viewport()
    assert rows(page, "#tables")[0][:4] == ["app.cu:50", 120 * MIB, 4, 4]


def test_the_timeline_explains_all_that_the_device_holds(page):
    time = one("SELECT max(start_ns) + 1000000 FROM cupti_activity WHERE name LIKE 'forward%'")
    live = sum(size for size, _ in live_by_line(time).values())
    reserved = one(
        f"""SELECT sum(CASE kind WHEN 'driver_alloc' THEN bytes ELSE -bytes END) FROM events
            WHERE kind LIKE 'driver%' AND device = 0 AND memory != 'pinned' AND time_ns < {time}"""
    )
    page.hover("#timeline-plot", position=spot(page, "#timeline-plot", time))
    names = ("live", "outside", "rounding", "locked", "cached", "others")
    layers = {name: value(page, f'#tip [data-layer="{name}"] b') for name in names}
    assert layers["live"] + layers["outside"] == live
    assert (layers["outside"], layers["locked"]) == (48 * MIB, 120 * MIB)
    assert sum(layers.values()) == reserved + CONTEXT_BYTES
    for name in names:
        assert painted(page, "#timeline-plot", name)["count"] > 500, name
    choose(page, "#layers", "Live")
    assert painted(page, "#timeline-plot", "others")["count"] == 0


def test_a_chosen_moment_drives_the_flame_graph_and_the_map(page):
    time = one("SELECT min(time_ns) FROM events WHERE kind = 'lock'") + MS // 4
    page.click("#timeline-plot", position=spot(page, "#timeline-plot", time))
    live = live_by_line(time).values()
    assert value(page, "#flame-total span") == sum(size for size, _ in live)
    assert value(page, '#map-legend [data-state="held-locked"] b') == 30 * MIB
    page.keyboard.press("ArrowRight")
    assert value(page, '#map-legend [data-state="locked"] b') == 30 * MIB
    page.keyboard.press("ArrowRight")
    assert value(page, '#map-legend [data-state="cached"] b') == 50 * MIB
    for color in ("live", "locked", "cached"):
        assert painted(page, "#map-plot", color)["count"] > 1000
    page.keyboard.press("p")
    assert value(page, "#flame-total span") == peak()[1]
    page.click("#map-plot", position={"x": 20, "y": 100})
    expect(page.locator("#detail-title")).to_have_text("app.cu:40")


def test_zooming_by_mouse_and_keyboard(page):
    span = page.locator("#timeline-span")
    page.locator("#timeline-plot").scroll_into_view_if_needed()
    page.drag_and_drop(
        "#timeline-plot",
        "#timeline-plot",
        source_position=spot(page, "#timeline-plot", 20 * MS),
        target_position=spot(page, "#timeline-plot", 60 * MS),
    )
    expect(span).to_have_text(re.compile(r"Showing (39\.\d|40\.\d) ms of"))
    assert painted(page, "#lifetimes-plot", "site-0")["count"] == 0, "the spike is out of sight"
    page.keyboard.press("0")
    expect(span).to_be_empty()
    for _ in range(8):
        page.keyboard.press("+")
    assert painted(page, "#lifetimes-plot", "site-0")["count"] > 2000, "it zooms in on the peak"
    page.click("#zoom-all")
    expect(span).to_be_empty()


def test_lanes_name_phases_kernels_and_events(page):
    def tip(lane, time):
        y = PLOT_TOP + 230 + 26 + lane * 20 + 8
        page.hover("#timeline-plot", position=spot(page, "#timeline-plot", time, y))
        return page.locator("#tip")

    kernel = one("SELECT min(start_ns) + 1000000 FROM cupti_activity WHERE kind = 'kernel'")
    expect(tip(0, 5 * MS)).to_contain_text("load")
    expect(tip(1, kernel)).to_contain_text("step")
    expect(tip(2, kernel)).to_contain_text("forward(float*)")
    expect(tip(3, 5 * MS)).to_contain_text("64.0 MiB")
    expect(tip(4, one("SELECT time_ns FROM events WHERE kind = 'eval'"))).to_contain_text("1 eval")
    expect(tip(5, one("SELECT time_ns FROM events WHERE kind = 'gc'"))).to_contain_text("700 MiB")


def test_each_device_and_kind_of_memory_has_its_own_views(page):
    for space, line, size in (("GPU 1", 16, 32 * MIB), ("Pinned", 12, 64 * MIB)):
        choose(page, "#spaces", space)
        assert value(page, "#flame-total span") == size
        assert [row[:2] for row in rows(page, "#owners")] == [[f"app.cu:{line}", size]]


def test_the_flame_graph_searches_inverts_folds_and_zooms(page):
    def walk(*keys):
        page.focus("#flame-plot")
        for key in ("Home", *keys):
            page.keyboard.press(key)
        return page.locator("#flame-detail b")

    page.fill("#flame-search", "ACTIV")
    assert value(page, "#flame-found span") == 80 * MIB
    assert painted(page, "#flame-plot", "match")["count"] > 500
    page.fill("#flame-search", "")
    expect(walk("ArrowDown")).to_have_text("main")
    expect(walk("ArrowDown", "ArrowDown", "ArrowRight")).to_have_text("load_weights")
    page.keyboard.press("Enter")
    expect(page.locator("#detail-title")).to_have_text("app.cu:10")
    page.keyboard.press("Escape")
    zoomed = painted(page, "#flame-plot", "site-2")
    assert zoomed["right"] - zoomed["left"] > 1100
    page.check("#flame-invert")
    expect(walk("ArrowDown")).to_have_text("checkpoint")
    page.uncheck("#flame-fold")
    expect(walk("ArrowDown")).to_have_text("cudaMalloc")

    device = "FROM allocations WHERE memory != 'pinned' AND device = 0"
    choose(page, "#flame-modes", "Churn in bytes")
    assert value(page, "#flame-total span") == one(f"SELECT sum(bytes) {device}")
    choose(page, "#flame-modes", "Churn in calls")
    assert value(page, "#flame-total span") == one(f"SELECT count(*) {device}")


def test_lifetimes_are_bands_in_their_sites_colours(page):
    weights = painted(page, "#lifetimes-plot", "site-2")
    assert weights["right"] - weights["left"] > 1000
    assert (weights["bottom"] - weights["top"]) / 240 == pytest.approx(
        400 * MIB / (peak()[1] * 1.04), abs=0.01
    )
    page.hover("#lifetimes-plot", position={"x": 500, "y": weights["bottom"] - 5})
    expect(page.locator("#tip")).to_contain_text("100 MiBapp.cu:10")
    page.click("#lifetimes-plot", position={"x": 500, "y": weights["bottom"] - 5})
    expect(page.locator("#detail-title")).to_have_text("app.cu:10")


def test_tables_agree_with_sql_and_sort(page):
    sites = query(
        """SELECT 'app.cu:' || line, count(*), sum(bytes) FROM allocations
           JOIN stack_frames USING (stack_id) WHERE depth = 1 GROUP BY line ORDER BY line"""
    )
    page.locator("#tables").get_by_role("button", name="Site", exact=True).click()
    assert [(row[0], row[3], row[4]) for row in rows(page, "#tables")] == sites
    page.locator("#tables").get_by_role("button", name="Allocated").click()
    assert [row[4] for row in rows(page, "#tables")] == sorted((s[2] for s in sites), reverse=True)

    choose(page, "#table-choice", "Sizes")
    assert [row[:2] for row in rows(page, "#tables")] == [
        [3 * MIB, 40],
        [30 * MIB, 40],
        [50 * MIB, 41],
        [100 * MIB + 4321, 4],
        [700 * MIB, 1],
    ]
    choose(page, "#table-choice", "GCs")
    assert [row[:4] for row in rows(page, "#tables")] == [["app.cu:42", 1, 700 * MIB, 1]]
    choose(page, "#table-choice", "Evals")
    assert [row[:4] for row in rows(page, "#tables")] == [["app.cu:50", 4, 120 * MIB, 20]]
    choose(page, "#table-choice", "Phases")
    assert {row[0]: row[4] for row in rows(page, "#tables")} == {
        "load": 0,
        "train": 0,
        "step": 120 * MIB,
    }
    choose(page, "#table-choice", "Kernels and copies")
    assert [tuple(row[:3]) for row in rows(page, "#tables")] == query(
        "SELECT name, sum(end_ns - start_ns), count(*) FROM cupti_activity GROUP BY 1 "
        "ORDER BY 2 DESC"
    )


def test_an_autopsy_shows_the_request_the_holders_and_the_cause(open_report):
    trace = Trace(capacity=4 * GIB)
    trace.sample()
    trace.free(trace.alloc(200 * MIB, trace.site("scratch", 5)))
    trace.alloc(3 * GIB, trace.site("hoard", 10))
    trace.run_out(GIB, trace.site("victim", 20))
    trace.now += 3000
    trace.alloc(100 * MIB, trace.site("later", 30))
    page = open_report(trace.write())
    page.get_by_label("Evidence: Out of memory").click()
    autopsy = page.locator('.autopsy[data-cause="live_data"]')
    expect(autopsy).to_be_in_viewport()
    expect(autopsy.locator("summary").first).to_contain_text("1.00 GiB on GPU 0")
    expect(autopsy.locator(".frame.own")).to_contain_text("victim")
    expect(autopsy).to_contain_text("Recovered by gc200 MiB")
    assert rows(page, ".holders") == [["app.cu:10", 3 * GIB, 1]]
    page.get_by_text("Show this moment").click()
    assert value(page, '#map-legend [data-state="live"] b') == 3 * GIB
    expect(page.locator('#map-legend [data-state="cached"]')).to_have_count(0)
    assert painted(page, "#timeline-plot", "error")["top"] <= PLOT_TOP


def test_bad_frees_and_lost_events_are_shown(open_report):
    trace = Trace()
    trace.free(trace.alloc(MIB, trace.site("make", 5)))
    trace.event(BAD_FREE, stack=trace.site("twice", 7), reason=DOUBLE)
    trace.lose(25, 4000)
    trace.free(trace.alloc(MIB, trace.site("make", 5)))
    page = open_report(trace.write())
    page.get_by_label("Evidence: Bad free").click()
    assert rows(page, "#tables") == [["app.cu:7", 1, 4000, "double"]]
    assert painted(page, "#timeline-plot", "warning")["count"] > 1000


def test_a_healthy_run_says_so_and_a_simulated_one_too(open_report):
    trace = Trace(simulated="devices=1")
    trace.free(trace.alloc(MIB, trace.site("work", 5)))
    page = open_report(trace.write())
    expect(page.locator("#verdict.healthy")).to_contain_text("No problems")
    expect(page.locator("#leaks")).to_contain_text("Everything was freed")
    expect(page.locator("#omissions")).to_have_text("Nothing was left out.")
    assert page.locator("#simulated").bounding_box()["y"] == 0


def test_blocks_of_a_killed_program_are_not_called_leaks(open_report):
    trace = Trace(ended="signal SIGKILL")
    trace.alloc(MIB, trace.site("work", 5))
    page = open_report(trace.write())
    expect(page.locator("#leaks-title")).to_have_text("Not freed")
    expect(page.locator("#verdict.healthy")).to_have_count(0)
    expect(page.get_by_text("Leaked")).to_have_count(0)


def test_a_trace_with_no_event_gives_a_page_that_works(open_report):
    page = open_report(Trace().write())
    expect(page.locator("#verdict.healthy")).to_have_count(0)
    page.click("#timeline-plot")
    for key in ("+", "-", "ArrowLeft", "End", "Shift+ArrowRight"):
        page.keyboard.press(key)
    for choice in page.locator("#table-choice input").all():
        choice.check()
        expect(page.locator("#table-body .empty")).to_be_visible()


def test_a_time_range_starts_with_what_was_alive(trace, open_report):
    page = open_report(trace.write(), "--since", "20ms", "--until", "60ms")
    expect(page.locator("#subtitle")).to_contain_text("only 20.0 ms to 60.0 ms")
    page.focus("#timeline-plot")
    for key, time in (("Home", 20 * MS), ("End", 60 * MS)):
        page.keyboard.press(key)
        assert value(page, "#flame-total span") == sum(s for s, _ in live_by_line(time).values())


def test_the_theme_follows_the_system_and_the_switch(trace, open_report):
    page = open_report(trace.write(), color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    dark, area = page.evaluate(background), painted(page, "#timeline-plot", "live")["count"]
    page.click("#theme")
    assert page.evaluate(background) != dark
    assert painted(page, "#timeline-plot", "live")["count"] == pytest.approx(area, rel=0.02)
    assert area > 10000


def test_a_narrow_window_never_scrolls_sideways(trace, open_report):
    trace.run_out(8 * GIB, trace.site("grow", 80))
    page = open_report(trace.write(), width=360)
    page.get_by_label("Evidence: Leak").click()
    wait_for_paint(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_keyboard_reaches_every_view_and_comes_back_from_a_site(page):
    reached = set()
    for _ in range(100):
        page.keyboard.press("Tab")
        reached.add(page.evaluate("document.activeElement.closest('section')?.id"))
    assert reached >= {"findings", "timeline", "owners", "flame", "lifetimes", "map", "tables"}
    link = page.locator("#leaks .site")
    link.press("Enter")
    expect(page.locator("#detail")).to_be_focused()
    page.keyboard.press("Escape")
    expect(link).to_be_focused()


def test_the_findings_can_be_read_without_scripts(trace, open_report):
    page = open_report(trace.write(), java_script_enabled=False)
    expect(page.locator("noscript pre")).to_be_visible()
    assert "save_history at app.cu:30" in page.locator("noscript pre").inner_text()
