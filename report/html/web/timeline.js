// Memory over time in layers, with lanes of phases, kernels, copies and events under it.

import { axesOf, busyPart } from "./axis.js";
import { byId, choices, fill, h, showTip, swatch } from "./dom.js";
import { formatBytes, formatInstant, formatTime, plural } from "./format.js";
import {
  DEVICE_LAYER, LAYERS, LIVE_LAYER, RESERVED_LAYER, highest, historyOf, layersOf, pointsOf,
  remembered,
} from "./memory.js";
import { partKeys, partsAt, partsOnShow } from "./parts.js";
import { siteOfStack, sitePlace } from "./sites.js";
import { change, chooseSpace, showSpan, state, watch } from "./state.js";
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

/** @type {ReturnType<TimePlot["columns"]>} */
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

/**
 * Beside the colours of parts, idle memory is grey.
 * @param {number} layer
 */
function layerColor(layer) {
  return layer === RESERVED_LAYER && state.stacking !== "state" ? "gap" : LAYERS[layer].color;
}

function lanesInSight() {
  return [...state.process.lanes, ...state.space.lanes];
}

/** Live memory as its parts, one upon another. */
function drawParts() {
  const { high, crest } = timelineColumns;
  const { parts } = partsOnShow();
  const columns = Array.from(crest, (time, x) => partsAt(time, high[LIVE_LAYER][x]));
  const tops = high[LIVE_LAYER].slice();
  for (let part = parts.length - 1; part >= 0; part--) {
    const { color, site } = parts[part];
    const faded = state.stacking === "site" && state.site >= 0 && site !== state.site;
    timelinePlot.area(tops, themeColor(faded ? "frame" : color));
    columns.forEach((bytes, x) => (tops[x] -= bytes[part]));
  }
}

function drawLayers() {
  const plot = timelinePlot;
  const { high, low } = timelineColumns;
  const divided = state.stacking !== "state";
  for (let layer = topLayer; layer > (divided ? LIVE_LAYER : -1); layer--) {
    if (!layerExists(layer)) continue;
    const solid = layer > LIVE_LAYER ? high[layer] : high[layer].map((v, x) => Math.min(v, low[x]));
    if (layer <= LIVE_LAYER) plot.area(high[layer], themeColor(`${LAYERS[layer].color}-brief`));
    plot.area(solid, themeColor(layerColor(layer)));
    if (LAYERS[layer].hatched) plot.area(solid, plot.hatching("hatch"));
  }
  if (divided) drawParts();
  const { capacity } = state.space;
  if (capacity && capacity <= plot.scaleTop) {
    const y = Math.round(plot.yOf(capacity));
    for (let x = 0; x < plot.plotWidth - 4; x += 8) plot.box("error", plot.left + x, y, 4, 1);
    plot.label(`Capacity ${formatBytes(capacity)}`, "error", plot.left + 4, y - 9);
  }
}

/** The memory that was between its first and its last use. */
const inUseOf = remembered((/** @type {import("./types").Plan} */ { curve }) => {
  let time = 0;
  return Array.from({ length: curve.length / 2 }, (_, i) =>
    ({ time: (time += curve[2 * i]), bytes: curve[2 * i + 1] }));
});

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
  timelineColumns = plot.columns();
  const most = highest(timelineColumns.high[topLayer]);
  plot.beginPlot(plot.width < 600 ? 180 : 230, most > capacity * 0.6 ? Math.max(most, capacity) :
    most, lanesInSight().length * LANE_HEIGHT);
  drawLayers();
  drawLanes();
  if (state.space.plan) plot.stairs(inUseOf(state.space.plan), [5, 3]);
  if (state.site >= 0) plot.stairs(historyOf(state.space, (s) => siteOfStack(s) === state.site));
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
 * @param {number} time
 */
function layerRows(levels, last, time) {
  const divided = state.stacking !== "state";
  const layers = layersOf(state.space).slice(0, last + 1).map(({ color, title, hint }, layer) => {
    const bytes = levels[layer] - (levels[layer - 1] || 0);
    return layerExists(layer) && h("span", { class: "key", title: hint, "data-layer": color },
      swatch(layerColor(layer)), title, h("b", { "data-value": bytes }, formatBytes(bytes)));
  });
  return divided ? [...partKeys(partsAt(time, levels[LIVE_LAYER])), ...layers.slice(LIVE_LAYER + 1)]
    : layers;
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
      ...layerRows(levels, topLayer, timelineColumns.crest[x]).reverse(),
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
  const { levels, time } = state.space.moments[state.moment];
  const { plan } = state.space;
  const total = levels[DEVICE_LAYER];
  fill(byId("timeline-legend"), h("span", { class: "key lead" }, `At ${momentName()}`),
    ...layerRows(levels, DEVICE_LAYER, time),
    layerExists(DEVICE_LAYER) && h("span", { class: "key" }, "In use on the device",
      h("b", { id: "device-total", "data-value": total }, formatBytes(total))),
    plan && h("span", { class: "key", title: "Blocks between their first use and their last" },
      h("span", { class: "swatch line dashed" }), "In use, at most",
      h("b", { id: "achievable", "data-value": plan.achievable }, formatBytes(plan.achievable))),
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

function offerViews() {
  const { process, space } = state;
  const axes = axesOf(process, space);
  /** @type {[string, string][]} */
  const stackings = [["state", "Total"], ["site", "By site"]];
  if (space.moments[space.peak].kinds) stackings.push(["kind", "By kind"]);
  choices(byId("stackings"), stackings, state.stacking, (stacking) => change({ stacking }));
  choices(byId("axes"), Object.keys(axes).map((axis) =>
    [axis, axis[0].toUpperCase() + axis.slice(1)]), axes[state.axis] ? state.axis : "time",
  (axis) => change({ axis }));
  const [from, to] = busyPart(process, space);
  byId("zoom-busy").hidden = to - from >= process.end - process.start;
}

function showBusyPart() {
  const [from, to] = busyPart(state.process, state.space);
  showSpan(from, to);
}

export function startTimeline() {
  timelinePlot = new TimePlot(byId("timeline-plot"), drawTimeline, describeColumn);
  byId("zoom-in").addEventListener("click", () => zoomBy(0.5));
  byId("zoom-out").addEventListener("click", () => zoomBy(2));
  byId("zoom-all").addEventListener("click", zoomOut);
  byId("zoom-busy").addEventListener("click", showBusyPart);
  byId("to-peak").addEventListener("click", choosePeak);
  watch(["space"], () => {
    const dwarfed = mostOf(DEVICE_LAYER) > 2.5 * mostOf(RESERVED_LAYER) &&
      !state.space.lanes.some((lane) => lane.kind === "oom");
    topLayer = layerExists(DEVICE_LAYER) && !dwarfed ? DEVICE_LAYER : RESERVED_LAYER;
    offerLayers();
    offerViews();
    choices(byId("spaces"), state.process.spaces.map((space) => [space, space.name]), state.space,
      chooseSpace);
    byId("timeline-device").textContent = [state.space.name, state.space.model]
      .filter(Boolean).join(" · ");
  });
  watch(["space", "moment", "site", "stacking"], describeMoment);
  watch(["space", "view", "stacking"], () => {
    const [from, to] = state.view;
    const { start, end } = state.process;
    const coarse = state.space.timeline.step > ((to - from) / 1000) * 4;
    byId("timeline-span").textContent =
      (to - from < end - start ? `Showing ${formatTime(to - from)} of ${formatTime(end - start)}. `
        : "") +
      (state.stacking !== "state" && state.space.momentsThinned ?
        "The parts are exact at each moment that can be chosen, and estimated between. " : "") +
      (coarse ? `Events within ${formatTime(state.space.timeline.step)} share a point, which ` +
        "keeps their highest and lowest; gpuheap report --since and --until give finer ones." : "");
  });
}
