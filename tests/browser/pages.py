"""Reading what a page shows."""

import json
import re
from pathlib import Path

from harness import query

# As in report/html/web/timeplot.js.
PLOT_LEFT, PLOT_RIGHT, PLOT_TOP = 66, 8, 22


def data_of(path="report.html"):
    return json.loads(re.search(r'id="data">(.*?)</script>', Path(path).read_text()).group(1))


def value(page, selector):
    """The exact number behind a rounded one."""
    return int(page.locator(selector).get_attribute("data-value"))


def rows(page, selector):
    """A table's rows: a site's place or other text, and exact numbers."""
    return page.locator(f"{selector} tbody tr").evaluate_all(
        """(rows) => rows.map((row) => [...row.cells].map((cell) =>
            cell.dataset.value ? Number(cell.dataset.value)
                : (cell.querySelector(".place") || cell).textContent))"""
    )


def choose(page, group, label):
    page.locator(group).get_by_label(label, exact=True).check()


def wait_for_paint(page):
    """Waits until the canvases have been redrawn."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def painted(page, canvas, color):
    """How many pixels of a canvas have one of the theme's colours, and the box around them."""
    wait_for_paint(page)
    return page.locator(canvas).evaluate(
        """(canvas, name) => {
            const hex = getComputedStyle(canvas).getPropertyValue("--" + name).trim();
            const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
            const { width, height } = canvas;
            const pen = new OffscreenCanvas(width, height).getContext("2d");
            pen.drawImage(canvas, 0, 0);
            const { data } = pen.getImageData(0, 0, width, height);
            const box = { count: 0, left: width, right: 0, top: height, bottom: 0 };
            for (let i = 0; i < width * height; i++) {
                if (wanted.some((part, k) => data[4 * i + k] !== part)) continue;
                const [x, y] = [i % width, Math.floor(i / width)];
                box.count++;
                box.left = Math.min(box.left, x);
                box.right = Math.max(box.right, x);
                box.top = Math.min(box.top, y);
                box.bottom = Math.max(box.bottom, y);
            }
            return box;
        }""",
        color,
    )


def spot(page, canvas, time, y=150):
    """Where a time of trace.sqlite is on a plot that shows all of it."""
    wait_for_paint(page)
    ((end,),) = query("SELECT CAST(value AS INTEGER) FROM meta WHERE key = 'end_ns'")
    width = page.locator(canvas).bounding_box()["width"] - PLOT_LEFT - PLOT_RIGHT
    return {"x": PLOT_LEFT + width * time / end, "y": y}


def live_by_line(time, memories=("device", "pitched"), device=0, trace="trace.sqlite"):
    """From SQL: {line: (bytes, blocks)} at a time, in a trace of traces.py."""
    found = query(
        f"""SELECT line, sum(bytes), count(*) FROM allocations JOIN stack_frames USING (stack_id)
            WHERE depth = 1 AND device = ?2 AND memory IN {tuple(memories) * 2}
              AND alloc_ns <= ?1 AND (free_ns IS NULL OR free_ns > ?1) GROUP BY line""",
        time,
        device,
        trace=trace,
    )
    return {line: (size, blocks) for line, size, blocks in found}


def live_curve(trace="trace.sqlite"):
    """From SQL: (time, live bytes) after each allocation and free of device 0."""
    return query(
        """SELECT time_ns, sum(CASE kind WHEN 'alloc' THEN bytes ELSE -bytes END) OVER (ORDER BY id)
           FROM events WHERE kind IN ('alloc', 'free') AND device = 0 AND memory != 'pinned'
           ORDER BY id""",
        trace=trace,
    )


def peak(trace="trace.sqlite"):
    return max(live_curve(trace), key=lambda point: point[1])
