// Each block as a band, as long as its life and as thick as its size, the oldest at the bottom.

import { byId, fill, h, showTip, swatch } from "./dom.js";
import { formatBytes, formatCount, formatTime, plural } from "./format.js";
import { LIVE_LAYER, bandsOf, highest } from "./memory.js";
import { blockColor, partsOnShow } from "./parts.js";
import { siteLink, siteOfStack, stackPlace } from "./sites.js";
import { change, state, watch } from "./state.js";
import { themeColor } from "./surface.js";
import { PLOT_TOP, TimePlot } from "./timeplot.js";

/** Of a band and its seam, and of the two where the block is not in use. */
const BAND_ALPHAS = [255, 110, 70, 160];

/** @type {TimePlot} */
let lifetimePlot;

/** The instant that each column of pixels shows. */
let columnInstants = new Float64Array();

/** The bands as last painted, and what they were painted from. */
const bandPicture = { canvas: h("canvas"), from: /** @type {unknown[]} */ ([]) };

/**
 * A colour as a pixel of an ImageData.
 * @param {string} color
 * @param {number} alpha
 */
function pixelOf(color, alpha) {
  const parts = [1, 3, 5].map((at) => parseInt(themeColor(color).slice(at, at + 2), 16));
  return new Uint32Array(Uint8Array.of(...parts, alpha).buffer)[0];
}

/**
 * Stacks the blocks that are alive in each column. A thick band ends in a faint seam, and any band
 * is pale before its first use and after its last.
 */
function paintBands() {
  const { plotHeight, scaleTop } = lifetimePlot;
  const bands = bandsOf(state.space);
  const width = columnInstants.length;
  const image = new ImageData(width, plotHeight);
  const pixels = new Uint32Array(image.data.buffer);
  /** @type {Record<string, number[]>} */
  const inks = {};
  /** @type {{end: number, rows: number, ink: number[], used: number[] | null}[]} */
  const alive = [];
  for (let x = 0, next = 0; x < width; x++) {
    const time = columnInstants[x];
    const [from, to] = [x, x + 1].map((edge) => lifetimePlot.timeAt(lifetimePlot.left + edge));
    for (; next < bands.length && bands[next].start <= time; next++) {
      const { end, bytes, used } = bands[next];
      const color = blockColor(bands[next]);
      const ink = (inks[color] = inks[color] || BAND_ALPHAS.map((alpha) => pixelOf(color, alpha)));
      if (end > time) alive.push({ end, rows: (bytes / scaleTop) * plotHeight, ink, used });
    }
    let [kept, level, row] = [0, 0.5, 1];
    for (const band of alive) {
      if (band.end <= time) continue;
      alive[kept++] = band;
      const shade = !band.used || (band.used[0] <= to && band.used[1] >= from) ? 0 : 2;
      for (level += band.rows; row <= level && row <= plotHeight; row++) {
        pixels[(plotHeight - row) * width + x] =
          band.ink[shade + Number(band.rows >= 4 && row + 1 > level)];
      }
    }
    alive.length = kept;
  }
  Object.assign(bandPicture.canvas, { width, height: plotHeight });
  /** @type {CanvasRenderingContext2D} */ (bandPicture.canvas.getContext("2d"))
    .putImageData(image, 0, 0);
}

function drawLifetimes() {
  const plot = lifetimePlot;
  const { high, crest } = plot.columns();
  const from = [state.space, state.view, state.site, state.axis, state.stacking, plot.width,
    themeColor("frame")];
  columnInstants = crest;
  plot.beginPlot(plot.width < 600 ? 180 : 240, highest(high[LIVE_LAYER]));
  if (state.space.blocks.omitted || state.process.foldedUntil) {
    plot.area(high[LIVE_LAYER], themeColor("others"));
    plot.area(high[LIVE_LAYER], plot.hatching("hatch"));
  }
  if (from.some((part, i) => part !== bandPicture.from[i])) paintBands();
  bandPicture.from = from;
  plot.pen.imageSmoothingEnabled = false;
  plot.pen.drawImage(bandPicture.canvas, plot.left, PLOT_TOP);
  plot.finishPlot();
}

/** @param {MouseEvent} pointer */
function bandUnder({ offsetX, offsetY }) {
  const plot = lifetimePlot;
  const time = columnInstants[Math.floor(offsetX - plot.left)];
  let level = (1 - (offsetY - PLOT_TOP) / plot.plotHeight) * plot.scaleTop;
  return level < 0 ? undefined : bandsOf(state.space).find((band) =>
    band.start <= time && time < band.end && (level -= band.bytes) < 0);
}

/** @param {MouseEvent} pointer */
function describeBand(pointer) {
  const band = bandUnder(pointer);
  if (!band) return;
  showTip(pointer, h("b", {}, formatBytes(band.bytes)), stackPlace(band.stack),
    `Allocated at ${formatTime(band.start)}, ` +
    (band.end < Infinity ? `freed ${formatTime(band.end - band.start)} later` : "not freed"),
    band.used && (band.used.length ?
      `In use from ${formatTime(band.used[0])} to ${formatTime(band.used[1])}` : "Never used"));
}

/** @param {MouseEvent} pointer */
function chooseBand(pointer) {
  const band = bandUnder(pointer);
  if (band) change({ site: siteOfStack(band.stack) });
}

export function startLifetimes() {
  lifetimePlot = new TimePlot(byId("lifetimes-plot"), drawLifetimes, describeBand, chooseBand);
  watch(["space", "stacking"], () => {
    const { stack, omitted } = state.space.blocks;
    const { parts, partOf } = partsOnShow();
    const bands = bandsOf(state.space);
    const present = new Set(bands.map(partOf));
    byId("lifetimes-count").textContent = `${state.space.name} · ` + (omitted ?
      `the ${formatCount(stack.length)} of ${plural(stack.length + omitted, "block")} that held ` +
      "the most for longest" : plural(stack.length, "block"));
    fill(byId("lifetimes-legend"),
      ...parts.map(({ title, color, site }, part) => present.has(part) &&
        (site < 0 ? h("span", { class: "key" }, swatch(color), title) : siteLink(site))),
      bands.some((band) => band.used) && h("span", { class: "key lead" },
        "Pale: before a block's first use, or after its last"),
      omitted + state.process.foldedUntil > 0 &&
        h("span", { class: "key" }, swatch("others"), "Blocks left out"));
  });
}
