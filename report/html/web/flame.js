// The flame graph: call stacks, as wide as the memory they answer for.

import { byId, choices, fill, h, hideTip, onKeys, showTip } from "./dom.js";
import { formatBytes, formatCount, formatShare, plural } from "./format.js";
import { BLOCK_STATES, groupsAt, remembered, usagesOf } from "./memory.js";
import {
  HAS_PYTHON, framePlace, framesOf, madeUpFrame, siteColor, siteFrame, siteOfStack,
} from "./sites.js";
import { change, state, watch } from "./state.js";
import { Surface } from "./surface.js";
import { momentName } from "./timeline.js";

const FLAME_ROW = 24;

/** What a narrower frame calls is drawn only after zooming to it. */
const FLAME_SLIVER = 16;

/** The site of a node whose stacks end in several. */
const MANY_SITES = -2;

/**
 * @typedef {object} FlameNode
 * @property {import("./types").Frame} frame
 * @property {FlameNode | null} parent
 * @property {FlameNode[]} children
 * @property {number} bytes
 * @property {number} count
 * @property {number} site
 * @property {number} depth
 */

/** @typedef {{node: FlameNode, x: number, width: number}} FlameBox */

/** @type {Surface} */
let flameSurface;

let flameRoot = flameNode(madeUpFrame(""), null, MANY_SITES);

/** The node that fills the width. */
let flameZoom = flameRoot;

/** The node that the keyboard is on. */
let flameCursor = flameRoot;

/** @type {FlameBox[]} */
let flameBoxes = [];

/** @param {string} id */
function flameInput(id) {
  return /** @type {HTMLInputElement} */ (byId(`flame-${id}`));
}

/** @param {FlameNode} node */
function weightOf(node) {
  return state.flame === "calls" ? node.count : node.bytes;
}

/** @returns {{stack: number, bytes: number, count: number}[]} */
function flameSamples() {
  const { space, flame } = state;
  if (flame === "moment") {
    return groupsAt(space, state.moment).filter((group) => BLOCK_STATES[group.state].live);
  }
  return usagesOf(space, flame === "peak" ? "peak" : flame === "leaks" ? "unfreed" : "allocated");
}

/**
 * @param {import("./types").Frame} frame
 * @param {FlameNode | null} parent
 * @param {number} site
 */
function flameNode(frame, parent, site) {
  const depth = parent ? parent.depth + 1 : 0;
  /** @type {FlameNode} */
  const node = { frame, parent, children: [], bytes: 0, count: 0, site, depth };
  if (parent) parent.children.push(node);
  return node;
}

function buildFlame() {
  const root = flameNode(madeUpFrame("All"), null, MANY_SITES);
  /** @type {Map<FlameNode, Map<import("./types").Frame, FlameNode>>} */
  const index = new Map();
  const found = remembered(frameSearch());
  const [fold, python] = [flameInput("fold").checked, flameInput("python").checked];
  // A search brings back the hidden frames that it finds.
  const wanted = (/** @type {import("./types").Frame} */ frame) =>
    (!(fold && frame.library) && (!python || frame.python)) || found(frame);
  for (const { stack, bytes, count } of flameSamples()) {
    const site = siteOfStack(stack);
    const frames = framesOf(stack, wanted);
    let node = root;
    for (const frame of flameInput("invert").checked ? frames : frames.reverse()) {
      const children = index.get(node) || new Map();
      index.set(node, children);
      node = children.get(frame) || flameNode(frame, node, site);
      children.set(frame, node);
      node.bytes += bytes;
      node.count += count;
      if (node.site !== site) node.site = MANY_SITES;
    }
    root.bytes += bytes;
    root.count += count;
  }
  for (const node of index.keys()) node.children.sort((a, b) => weightOf(b) - weightOf(a));
  flameRoot = flameZoom = flameCursor = root;
  refreshFlame();
}

/** A test for what the search box asks; nothing passes while it is empty. */
function frameSearch() {
  const wanted = flameInput("search").value.trim().toLowerCase();
  return (/** @type {import("./types").Frame} */ { name, file, line, module }) => Boolean(wanted) &&
    `${name} ${file}:${line} ${module}`.toLowerCase().includes(wanted);
}

function flameSearch() {
  const found = frameSearch();
  return (/** @type {FlameNode} */ { frame, parent }) => Boolean(parent) && found(frame);
}

/** @param {FlameNode} node */
function nodeAmount(node) {
  const blocks = plural(node.count, /calls|churn/.test(state.flame) ? "allocation" : "block");
  return `${formatBytes(node.bytes)} in ${blocks}`;
}

/** @param {FlameNode} node */
function nodeLines(node) {
  return [h("b", {}, node.frame.name), framePlace(node.frame),
    `${nodeAmount(node)}, ${formatShare(weightOf(node), weightOf(flameRoot))}`];
}

function refreshFlame() {
  const matches = flameSearch();
  /** @type {(node: FlameNode) => number} */
  const matched = (node) => (matches(node) ? weightOf(node) :
    node.children.reduce((sum, child) => sum + matched(child), 0));
  const found = matched(flameRoot);
  const amount = state.flame === "calls" ? plural(found, "allocation") : formatBytes(found);
  fill(byId("flame-found"), flameInput("search").value.trim() && h("span", { "data-value": found },
    found ? `${amount} match, ${formatShare(found, weightOf(flameRoot))}` : "Nothing matches"));
  fill(byId("flame-total"), h("span", { "data-value": weightOf(flameRoot) },
    `${state.space.name} · ${nodeAmount(flameRoot)}`));
  fill(byId("flame-detail"), ...(flameCursor === flameRoot ? [] : nodeLines(flameCursor))
    .map((line) => line && h("span", {}, line)));
  byId("flame-empty").hidden = flameRoot.count > 0;
  flameSurface.canvas.hidden = !flameRoot.count;
  flameSurface.redraw();
}

function layOutFlame() {
  const scale = flameSurface.width / (weightOf(flameZoom) || 1);
  flameBoxes = [];
  for (let node = flameZoom.parent; node; node = node.parent) {
    flameBoxes.push({ node, x: 0, width: flameSurface.width });
  }
  const waiting = [{ node: flameZoom, x: 0, width: flameSurface.width }];
  for (let box = waiting.pop(); box; box = waiting.pop()) {
    let { x } = box;
    flameBoxes.push(box);
    for (const node of box.width < FLAME_SLIVER ? [] : box.node.children) {
      const width = weightOf(node) * scale;
      if (width >= 0.5) waiting.push({ node, x, width });
      x += width;
    }
  }
}

function drawFlame() {
  const surface = flameSurface;
  const matches = flameSearch();
  const searching = Boolean(flameInput("search").value.trim());
  layOutFlame();
  surface.begin(FLAME_ROW * flameBoxes.reduce((rows, b) => Math.max(rows, b.node.depth + 1), 3));
  for (const { node, x, width } of flameBoxes) {
    const y = node.depth * FLAME_ROW;
    const plain = searching ? !matches(node) :
      node.site === MANY_SITES || (state.site >= 0 && node.site !== state.site);
    const ink = plain ? "text" : "ink";
    const amount = state.flame === "calls" ? formatCount(node.count) : formatBytes(node.bytes);
    const room = width > 190 ? width - 22 - surface.pen.measureText(amount).width : width - 10;
    surface.box(plain ? "frame" : searching ? "match" : siteColor(node.site), x, y,
      Math.max(0.5, width - 1), FLAME_ROW - 1);
    surface.label(`${node.frame.short}  ${framePlace(node.frame)}`, ink, x + 6,
      y + FLAME_ROW / 2, "left", room);
    if (width > 190) surface.label(amount, ink, x + width - 7, y + FLAME_ROW / 2, "right");
    if (node === flameCursor && node !== flameRoot) {
      surface.outline("text", x, y, width - 1, FLAME_ROW - 1);
    }
  }
}

/** @param {MouseEvent} pointer */
function nodeUnder({ offsetX, offsetY }) {
  const box = flameBoxes.find(({ node, x, width }) =>
    node.depth === Math.floor(offsetY / FLAME_ROW) && offsetX >= x && offsetX < x + width);
  return box && box.node;
}

/** @param {FlameNode | null | undefined} node */
function moveCursor(node) {
  if (!node) return;
  flameCursor = node;
  if (!flameBoxes.some((box) => box.node === node) || node.depth < flameZoom.depth) {
    flameZoom = node;
  }
  refreshFlame();
}

/**
 * Zooms to a node. One that is a site opens it too.
 * @param {FlameNode | undefined} node
 */
function openNode(node) {
  if (!node) return;
  flameZoom = flameCursor = node;
  if (node.site >= 0 && siteFrame(node.site) === node.frame) change({ site: node.site });
  refreshFlame();
}

/** @param {number} step */
function moveSideways(step) {
  const row = flameCursor.parent ? flameCursor.parent.children : [];
  moveCursor(row[row.indexOf(flameCursor) + step]);
}

export function startFlame() {
  const canvas = byId("flame-plot");
  flameSurface = new Surface(canvas, drawFlame);
  canvas.addEventListener("click", (pointer) => openNode(nodeUnder(pointer)));
  canvas.addEventListener("pointermove", (pointer) => {
    const node = nodeUnder(pointer);
    if (node) showTip(pointer, ...nodeLines(node));
    else hideTip();
  });
  onKeys(canvas, {
    ArrowUp: () => moveCursor(flameCursor.parent),
    ArrowDown: () => moveCursor(flameCursor.children[0]),
    ArrowLeft: () => moveSideways(-1),
    ArrowRight: () => moveSideways(1),
    Enter: () => openNode(flameCursor),
    Home: () => openNode(flameRoot),
  });
  byId("flame-python-choice").hidden = !HAS_PYTHON;
  flameInput("python").checked = HAS_PYTHON;
  for (const id of ["search", "invert", "fold", "python"]) {
    flameInput(id).addEventListener("input", buildFlame);
  }
  watch(["space", "moment", "flame"], () => {
    const moment = state.moment === state.space.peak ? "Chosen moment" : `At ${momentName()}`;
    /** @type {[string, string][]} */
    const modes = [["peak", "Peak"], ["moment", moment],
      ["leaks", state.process.leaksCertain ? "Leaks" : "Not freed"],
      ["churn", "Churn in bytes"], ["calls", "Churn in calls"]];
    const leaky = usagesOf(state.space, "unfreed").length > 0;
    choices(byId("flame-modes"), modes.filter(([mode]) => mode !== "leaks" || leaky), state.flame,
      (flame) => change({ flame }));
    buildFlame();
  });
  watch(["site"], () => flameSurface.redraw());
}
