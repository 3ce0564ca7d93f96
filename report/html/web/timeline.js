// Memory over time in layers, with lanes of phases, kernels, copies and events under it.

import { byId, choices, fill, h, showTip, swatch } from "./dom.js";
import { formatBytes, formatInstant, formatTime, plural } from "./format.js";
import {
  DEVICE_LAYER, LAYERS, LIVE_LAYER, RESERVED_LAYER, columnsOf, highest, historyOf, layersOf,
  pointsOf,
} from "./memory.js";
import { siteOfStack, sitePlace } from "./sites.js";
import { chooseSpace, state, watch } from "./state.js";
import { themeColor } from "./surface.js";
import { AXIS_HEIGHT, PLOT_TOP, TimePlot, choosePeak, zoomBy, zoomOut } from "./timeplot.js";

const LANE_HEIGHT = 20;

/**
 * The spans of a `named` lane carry their names. A mark with a `pin` also crosses the plot.
 * @type {Record<string, {title: string, noun: string, color: string, named?: true, pin?: string}>}
 */
const LANE_KINDS = {
  phase: { title: "Phases", noun: "range", color: "phase", named: true },
  kernel: { title: "Kernels", noun: "kernel", color: "site-2", named: true },
  copy: { title: "Copies", noun: "transfer", color: "site-1", named: true },
  eval: { title: "Evals", noun: "eval", color: "outside" },
  gc: { title: "GCs", noun: "collection", color: "muted" },
  bad_free: { title: "Bad frees", noun: "bad free", color: "error" },
  lost: { title: "Lost", noun: "gap", color: "warning" },
  oom: { title: "Failures", noun: "failed request", color: "error", pin: "Out of memory" },
};

/** The index of the topmost layer that is drawn. */
let topLayer = RESERVED_LAYER;

/** @type {TimePlot} */
let timelinePlot;

/** @type {ReturnType<typeof columnsOf>} */
let timelineColumns;

/** @param {number} layer */
function mostOf(layer) {
  return highest(pointsOf(state.space).high[layer]);
}

/** @param {number} layer */
function layerExists(layer) {
  const { high, last } = state.space.timeline;
  return high[layer].length + last[layer].length > 0;
}

function lanesInSight() {
  return [...state.process.lanes, ...state.space.lanes];
}

function drawLayers() {
  const plot = timelinePlot;
  const { high, low } = timelineColumns;
  for (let layer = topLayer; layer >= 0; layer--) {
    if (!layerExists(layer)) continue;
    const solid = layer > LIVE_LAYER ? high[layer] : high[layer].map((v, x) => Math.min(v, low[x]));
    if (layer <= LIVE_LAYER) plot.area(high[layer], themeColor(`${LAYERS[layer].color}-brief`));
    plot.area(solid, themeColor(LAYERS[layer].color));
    if (LAYERS[layer].hatched) plot.area(solid, plot.hatching("hatch"));
  }
  const { capacity } = state.space;
  if (capacity && capacity <= plot.scaleTop) {
    const y = Math.round(plot.yOf(capacity));
    for (let x = 0; x < plot.plotWidth - 4; x += 8) plot.box("error", plot.left + x, y, 4, 1);
    plot.label(`Capacity ${formatBytes(capacity)}`, "error", plot.left + 4, y - 9);
  }
}

function drawSiteHistory() {
  const plot = timelinePlot;
  const { pen } = plot;
  pen.save();
  pen.beginPath();
  pen.rect(plot.left, 0, plot.plotWidth, PLOT_TOP + plot.plotHeight + 2);
  pen.clip();
  pen.beginPath();
  let y = plot.yOf(0);
  for (const { time, bytes } of historyOf(state.space, (s) => siteOfStack(s) === state.site)) {
    const x = Math.max(0, Math.min(plot.width, plot.xOf(time)));
    pen.lineTo(x, y);
    pen.lineTo(x, (y = plot.yOf(bytes)));
  }
  pen.lineTo(plot.width, y);
  pen.lineJoin = "round";
  for (const color of ["panel", "text"]) {
    pen.lineWidth = color === "panel" ? 5 : 2;
    pen.strokeStyle = themeColor(color);
    pen.stroke();
  }
  pen.restore();
}

/**
 * The spans of a lane that are in sight, with their edges.
 * @param {import("./types").Lane} lane
 */
function spansInSight(lane) {
  const plot = timelinePlot;
  return lane.spans.filter(([start, length]) =>
    start + length >= state.view[0] && start <= state.view[1]).map((span) => ({
    span,
    left: Math.max(plot.left, plot.xOf(span[0])),
    right: Math.min(plot.left + plot.plotWidth, plot.xOf(span[0] + span[1])),
  }));
}

function drawLanes() {
  const plot = timelinePlot;
  lanesInSight().forEach((lane, row, lanes) => {
    const kind = LANE_KINDS[lane.kind];
    const y = PLOT_TOP + plot.plotHeight + AXIS_HEIGHT + row * LANE_HEIGHT;
    if (!row || lanes[row - 1].kind !== lane.kind) {
      plot.label(kind.title, "muted", plot.left - 8, y + 9, "right");
    }
    plot.box("wash", plot.left, y, plot.plotWidth, LANE_HEIGHT - 3);
    let labelled = -Infinity;
    for (const { span, left, right } of spansInSight(lane)) {
      const width = right - left;
      plot.box(kind.color, left, y, span[1] ? Math.max(1, width - 1) : 2, LANE_HEIGHT - 3);
      if (kind.named) plot.label(lane.names[span[4]], "ink", left + 4, y + 9, "left", width - 8);
      if (!kind.pin) continue;
      plot.box(kind.color, left, PLOT_TOP, 2, plot.plotHeight);
      const flip = left > plot.width - 110;
      if (left > labelled + 220) {
        plot.label(kind.pin, "error", left + (flip ? -5 : 7), y + 9, flip ? "right" : "left");
      }
      labelled = left;
    }
  });
}

function drawTimeline() {
  const plot = timelinePlot;
  const { capacity } = state.space;
  timelineColumns = columnsOf(state.space, state.view, plot.plotWidth);
  const most = highest(timelineColumns.high[topLayer]);
  plot.beginPlot(plot.width < 600 ? 180 : 230, most > capacity * 0.6 ? Math.max(most, capacity) :
    most, lanesInSight().length * LANE_HEIGHT);
  drawLayers();
  drawLanes();
  if (state.site >= 0) drawSiteHistory();
  plot.finishPlot();
}

/**
 * @param {MouseEvent} pointer
 * @param {import("./types").Lane} lane
 */
function describeSpan(pointer, lane) {
  const distance = (/** @type {{left: number, right: number}} */ { left, right }) =>
    Math.max(left - pointer.offsetX, pointer.offsetX - right, 0);
  const [nearest] = spansInSight(lane).filter((seen) => distance(seen) < 4)
    .sort((a, b) => distance(a) - distance(b));
  if (!nearest) return;
  const [start, length, count, bytes, name] = nearest.span;
  showTip(pointer,
    h("b", {}, plural(count, LANE_KINDS[lane.kind].noun), bytes > 0 && `, ${formatBytes(bytes)}`),
    lane.names[name] && (count > 1 ? "Among them: " : "") + lane.names[name],
    `At ${formatTime(start)}${length ? `, over ${formatTime(length)}` : ""}`);
}

/**
 * @param {number[]} levels
 * @param {number} last the topmost layer to list
 */
function layerRows(levels, last) {
  return layersOf(state.space).slice(0, last + 1).map(({ color, title, hint }, layer) => {
    const bytes = levels[layer] - (levels[layer - 1] || 0);
    return layerExists(layer) && h("span", { class: "key", title: hint, "data-layer": color },
      swatch(color), title, h("b", { "data-value": bytes }, formatBytes(bytes)));
  });
}

/** @param {MouseEvent} pointer */
function describeColumn(pointer) {
  const plot = timelinePlot;
  const row = (pointer.offsetY - PLOT_TOP - plot.plotHeight - AXIS_HEIGHT) / LANE_HEIGHT;
  const lane = lanesInSight()[Math.floor(row)];
  const x = Math.floor(pointer.offsetX - plot.left);
  if (lane) {
    describeSpan(pointer, lane);
  } else if (timelineColumns && x < timelineColumns.low.length) {
    const levels = timelineColumns.high.map((level) => level[x]);
    const low = timelineColumns.low[x];
    showTip(pointer, h("b", {}, plot.instantAt(pointer.offsetX)),
      ...layerRows(levels, topLayer).reverse(),
      low < levels[LIVE_LAYER] && `Live memory fell as low as ${formatBytes(low)} here`);
  }
}

/** "the peak", or the time of the chosen moment. */
export function momentName() {
  const { time } = state.space.moments[state.moment];
  const [from, to] = state.view;
  if (state.moment === state.space.peak) return "the peak";
  return formatInstant(time, (to - from) / 2000) +
    (time < state.process.foldedUntil ? " (long-lived blocks only)" : "");
}

function describeMoment() {
  const { levels } = state.space.moments[state.moment];
  const total = levels[DEVICE_LAYER];
  fill(byId("timeline-legend"), h("span", { class: "key lead" }, `At ${momentName()}`),
    ...layerRows(levels, DEVICE_LAYER),
    layerExists(DEVICE_LAYER) && h("span", { class: "key" }, "In use on the device",
      h("b", { id: "device-total", "data-value": total }, formatBytes(total))),
    state.site >= 0 && h("span", { class: "key" }, h("span", { class: "swatch line" }),
      sitePlace(state.site)));
}

function offerLayers() {
  /** @type {[number, string][]} */
  const options = [[LIVE_LAYER, "Live"], [RESERVED_LAYER, "Reserved"]];
  if (layerExists(DEVICE_LAYER)) options.push([DEVICE_LAYER, "Whole device"]);
  choices(byId("layers"), options, topLayer, (layer) => {
    topLayer = layer;
    timelinePlot.redraw();
  });
}

export function startTimeline() {
  timelinePlot = new TimePlot(byId("timeline-plot"), drawTimeline, describeColumn);
  byId("zoom-in").addEventListener("click", () => zoomBy(0.5));
  byId("zoom-out").addEventListener("click", () => zoomBy(2));
  byId("zoom-all").addEventListener("click", zoomOut);
  byId("to-peak").addEventListener("click", choosePeak);
  watch(["space"], () => {
    const dwarfed = mostOf(DEVICE_LAYER) > 2.5 * mostOf(RESERVED_LAYER) &&
      !state.space.lanes.some((lane) => lane.kind === "oom");
    topLayer = layerExists(DEVICE_LAYER) && !dwarfed ? DEVICE_LAYER : RESERVED_LAYER;
    offerLayers();
    choices(byId("spaces"), state.process.spaces.map((space) => [space, space.name]), state.space,
      chooseSpace);
    byId("timeline-device").textContent = [state.space.name, state.space.model]
      .filter(Boolean).join(" · ");
  });
  watch(["space", "moment", "site"], describeMoment);
  watch(["space", "view"], () => {
    const [from, to] = state.view;
    const { start, end } = state.process;
    const coarse = state.space.timeline.step > ((to - from) / 1000) * 4;
    byId("timeline-span").textContent =
      (to - from < end - start ? `Showing ${formatTime(to - from)} of ${formatTime(end - start)}. `
        : "") +
      (coarse ? `Events within ${formatTime(state.space.timeline.step)} share a point, which ` +
        "keeps their highest and lowest; gpuheap report --since and --until give finer ones." : "");
  });
}
