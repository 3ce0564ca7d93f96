"""The views that training needs: parts, axes, the busy part, segments, and use."""

import pytest
from browser.pages import PLOT_LEFT, PLOT_RIGHT, choose, data_of, painted, value
from browser.traces import MIB, MS, STACK, Trace, texts
from playwright.sync_api import expect

# The numbers of src/format/event.h.
SUBALLOC, SUBFREE, USE, STEP = 13, 14, 32, 48
FIRST_USE, LAST_USE = 41, 42
PYTORCH = 1

STEPS = 30
WIDTH = 1214 - PLOT_LEFT - PLOT_RIGHT
NATIVE = ("c10::cuda::allocate", "", 0, "/lib/torch/lib/libc10_cuda.so")
OPERATOR = ("at::native::fused_gelu", "", 0, "/lib/torch/lib/libtorch_cuda.so")


class Training(Trace):
    """A framework with one segment of 256 MiB."""

    def __init__(self):
        super().__init__(tick=20000, python="3.12")
        self.segment = self.alloc(256 * MIB, self.line("load", 5))

    def line(self, function, number):
        key = (function, number)
        if key not in self.stacks:
            self.stacks[key] = len(self.stacks) + 1
            own = [(function, "/src/train.py", number), ("<module>", "/src/train.py", 90)]
            frames = [NATIVE, OPERATOR, *((*frame, "<python>") for frame in own)]
            self.record(STACK, texts(self.stacks[key], *(f for frame in frames for f in frame)))
        return self.stacks[key]

    def tensor(self, offset, size, stack):
        address = (self.segment.reservation << 12) + offset * MIB
        return self.event(SUBALLOC, size * MIB, stack, self.segment.id, PYTORCH, address=address)

    def drop(self, tensor, size):
        self.event(SUBFREE, size * MIB, 0, tensor, PYTORCH)


@pytest.fixture
def training(open_report):
    """It starts for ten seconds and trains for a tenth of one. Later steps are slower."""
    trace = Training()
    trace.tensor(0, 64, trace.line("load", 5))
    trace.now += 10000 * MS
    for step in range(STEPS):
        trace.event(STEP)
        hidden = trace.tensor(80, 32, trace.line("forward", 12))
        logits = trace.tensor(160, 48 + (step == 20), trace.line("head", 14))
        trace.now += MS * (1 if step < STEPS // 2 else 5)
        trace.drop(logits, 48 + (step == 20))
        trace.drop(hidden, 32)
    return open_report(trace.write())


def test_training_fills_the_timeline_and_is_divided_by_site(training):
    page = training
    choose(page, "#stackings", "By site")
    parts = {"train.py:5": 64 * MIB, "train.py:12": 32 * MIB, "train.py:14": 49 * MIB}
    for place, size in parts.items():
        assert value(page, f'#timeline-legend [data-part="{place}"] b') == size
    head = painted(page, "#timeline-plot", "site-1")
    assert head["right"] - head["left"] > 0.9 * WIDTH
    assert painted(page, "#timeline-plot", "site-0")["top"] >= head["bottom"] > head["top"]

    page.get_by_text("All", exact=True).click()
    assert painted(page, "#timeline-plot", "site-1")["left"] > PLOT_LEFT + 0.95 * WIDTH
    page.get_by_text("Busy part").click()
    assert painted(page, "#timeline-plot", "site-1") == head

    # The peak is in step 21 of 30, when 44% of the training's time has gone.
    page.get_by_text("All", exact=True).click()
    for axis in ("Events", "Steps"):
        choose(page, "#axes", axis)
        mark = painted(page, "#timeline-plot", "text")
        assert 0.62 < ((mark["left"] + mark["right"]) / 2 - PLOT_LEFT) / WIDTH < 0.72, axis


def test_the_map_shows_the_gaps_in_a_segment_and_the_rest_is_hidden(training):
    page = training
    assert value(page, '[data-gaps="all"] b') == 256 * MIB
    assert value(page, '[data-gaps="between"] b') == (16 + 48 + 47) * MIB
    assert value(page, '[data-gaps="largest"] b') == 48 * MIB
    assert painted(page, "#map-plot", "gap")["count"] > 0
    page.locator("#map-plot").focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#map-detail")).to_contain_text("Held: 64.0 MiB")
    assert value(page, "#account-total span") == value(page, "#account-legend b") == 256 * MIB

    for absent in ("#cache-hits", "#leaked", "#leaks", "#plan"):
        expect(page.locator(absent)).to_be_hidden()
    expect(page.locator("#table-choice label")).to_have_text(["Sites", "Sizes"])
    expect(page.locator("#tables")).not_to_contain_text("Cache hits")

    expect(page.get_by_label("Python only")).to_be_checked()
    page.locator("#flame-search").fill("fused_gelu")
    assert value(page, "#flame-found span") == 145 * MIB


def test_every_block_of_the_peak_has_its_place_however_many_are_left_out(open_report):
    trace = Training()
    stack = trace.line("forward", 12)
    for _ in range(21000):
        trace.drop(trace.tensor(0, 100, stack), 100)
    for tensor in [trace.tensor(2 * i, 1, stack) for i in range(120)]:
        trace.drop(tensor, 1)
    page = open_report(trace.write())
    assert data_of()["processes"][0]["spaces"][1]["blocks"]["omitted"] > 0
    expect(page.locator('[data-gaps="unplaced"]')).to_have_count(0)
    assert value(page, '[data-gaps="between"] b') == 136 * MIB


def test_use_shades_the_lifetimes_and_gives_a_plan_with_both_lines(open_report):
    trace = Trace(tick=MS, track_use="on", use_checkpoint="exit")
    early = trace.alloc(100 * MIB, trace.stack(("load", 10), ("prepare", 70), ("main", 900)))
    used_at = trace.now = trace.now + 20 * MS
    trace.now += 20 * MS
    late = trace.alloc(60 * MIB, trace.site("solve", 20))
    trace.now += 40 * MS
    for block, first, last in ((early, MS * 3, used_at), (late, used_at + 23 * MS, trace.now)):
        trace.event(USE, 0, trace.site("fill", 11), block.id, first, reason=FIRST_USE)
        trace.event(USE, 0, trace.site("reduce", 12), block.id, last, reason=LAST_USE)
    trace.free(late)
    trace.free(early)
    page = open_report(trace.write())

    finding = page.locator('[data-kind="late_free"]')
    expect(finding.locator(".place")).to_have_text(["app.cu:10", "app.cu:12"])
    expect(finding.locator(".callers").first).to_contain_text("prepare app.cu:70")
    expect(page.locator("#plan-steps b")).to_have_text(["160 MiB", "100 MiB"])
    assert value(page, "#achievable") == 100 * MIB
    solid = painted(page, "#lifetimes-plot", "site-0")
    assert solid["count"] > 0
    assert (solid["right"] - PLOT_LEFT) / WIDTH == pytest.approx(used_at / trace.now, abs=0.02)
