// A map of the blocks at the chosen moment: by address within segments, which segments.js draws, or
// by size, where area is size and colour is state.

import { byId, choices, fill, h, hideTip, onKeys, showTip, swatch } from "./dom.js";
import { formatBytes, formatCount, plural } from "./format.js";
import { BLOCK_STATES, groupsAt } from "./memory.js";
import { partKeys, partsOnShow } from "./parts.js";
import {
  drawSegments, layOutSegments, pieceLines, segmentKeys, segmentsOnShow,
} from "./segments.js";
import { siteOfStack, stackPlace } from "./sites.js";
import { change, state, watch } from "./state.js";
import { Surface } from "./surface.js";
import { momentName } from "./timeline.js";

/** @typedef {import("./memory.js").Group} MapGroup */
/** @typedef {{x: number, y: number, width: number, height: number}} Area */

/** @type {Surface} */
let mapSurface;

/**
 * The groups of each state, largest first.
 * @type {MapGroup[][]}
 */
let mapGroups = [];

/**
 * What the pointer and the keyboard can reach, in either layout.
 * @type {(Area & {stack: number, lines: () => import("./dom.js").Child[], group?: MapGroup})[]}
 */
let mapTiles = [];

let mapByAddress = true;

/**
 * What is drawn by address, or null.
 * @type {ReturnType<typeof segmentsOnShow> | null}
 */
let mapSegments = null;

/** The tile that the keyboard is on, or -1. */
let mapCursor = -1;

/** @param {{size: number}[]} groups */
function sizeOf(groups) {
  return groups.reduce((sum, group) => sum + group.size, 0);
}

/**
 * Shares an area among groups, by halving their weight across its longer side.
 * @param {MapGroup[]} groups
 * @param {Area} area
 */
function tile(groups, area) {
  const [group] = groups;
  if (groups.length === 1) {
    mapTiles.push({ ...area, group, stack: group.stack, lines: () => groupLines(group) });
  }
  if (groups.length < 2 || area.width * area.height < 1) return;
  const total = sizeOf(groups);
  let cut = 1;
  let first = groups[0].size;
  while (cut < groups.length - 1 && first + groups[cut].size / 2 < total / 2) {
    first += groups[cut++].size;
  }
  const [side, start] = area.width > area.height ? /** @type {const} */ (["width", "x"]) :
    /** @type {const} */ (["height", "y"]);
  const length = (area[side] * first) / total;
  tile(groups.slice(0, cut), { ...area, [side]: length });
  tile(groups.slice(cut), { ...area, [start]: area[start] + length, [side]: area[side] - length });
}

/**
 * Parts a tile into its blocks, where they are large enough to see.
 * @param {Area} area
 * @param {number} count
 */
function drawSeams({ x, y, width, height }, count) {
  if ((width * height) / count < 30) return;
  const rows = Math.max(1, Math.min(count, Math.round(Math.sqrt((count * height) / width))));
  for (let row = 0, done = 0; row < rows; row++) {
    const cells = Math.round((count - done) / (rows - row));
    const top = y + (height * done) / count;
    if (row) mapSurface.box("seam", x, Math.round(top), width, 1);
    for (let cell = 1; cell < cells; cell++) {
      mapSurface.box("seam", Math.round(x + (width * cell) / cells), top, 1,
        (height * cells) / count);
    }
    done += cells;
  }
}

/** @param {MapGroup} group */
function groupSize({ count, size, each }) {
  if (count === 1) return formatBytes(size);
  return each ? `${formatCount(count)} × ${formatBytes(each)}` :
    `${formatBytes(size)} in ${plural(count, "block")}`;
}

/** @param {MapGroup} group */
function groupOwner(group) {
  return BLOCK_STATES[group.state].title === "Cached" ? "" : stackPlace(group.stack);
}

/** @param {NonNullable<typeof mapSegments>} shown */
function drawByAddress({ segments, unplaced }) {
  const tiles = layOutSegments(segments, mapSurface.width);
  mapTiles = tiles.map((area) => ({ ...area, stack: area.piece.block ? area.piece.block.stack : -1,
    lines: () => pieceLines(area) }));
  drawSegments(mapSurface, tiles, unplaced > 0);
  const area = mapTiles[mapCursor];
  if (area) mapSurface.outline("text", area.x, area.y, Math.max(3, area.width), area.height);
}

function drawBySize() {
  const surface = mapSurface;
  const height = 220;
  const total = sizeOf(mapGroups.flat());
  let left = 0;
  mapTiles = [];
  for (const groups of mapGroups.filter(sizeOf)) {
    const width = (surface.width * sizeOf(groups)) / total;
    tile(groups, { x: left, y: 0, width, height });
    left += width;
  }
  surface.begin(height);
  const hatching = surface.hatching("hatch");
  mapTiles.forEach((area, index) => {
    const { group } = area;
    if (!group) return;
    const { color, hatched, live } = BLOCK_STATES[group.state];
    const gap = Math.min(area.width, area.height) > 6 ? 2 : 0;
    const [x, y] = [Math.round(area.x), Math.round(area.y)];
    const width = Math.max(1, Math.round(area.x + area.width) - x - gap);
    const tall = Math.max(1, Math.round(area.y + area.height) - y - gap);
    const faded = state.site >= 0 && siteOfStack(group.stack) !== state.site;
    surface.box(faded ? "frame" : color, x, y, width, tall);
    surface.pen.fillStyle = hatching;
    if (hatched) surface.pen.fillRect(x, y, width, tall);
    drawSeams({ x, y, width, height: tall }, group.count);
    [groupOwner(group), groupSize(group)].filter(Boolean).forEach((text, row) => {
      if (tall < 24 + row * 16 || width < 48) return;
      const size = Math.min(width - 8, surface.pen.measureText(text).width + 6);
      surface.box(faded ? "frame" : color, x + 3, y + 4 + row * 16, size, 16);
      surface.label(text, faded ? "muted" : live ? "on-live" : `on-${color}`, x + 6,
        y + 13 + row * 16, "left", width - 12);
    });
    if (index === mapCursor) surface.outline("text", x, y, width, tall);
  });
}

/** @param {MapGroup} group */
function groupLines(group) {
  return [h("b", {}, `${BLOCK_STATES[group.state].title}: ${groupSize(group)}`), groupOwner(group),
    group.bytes > 0 && `${formatBytes(group.bytes)} requested, ${formatBytes(group.size)} taken`];
}

/** @param {number} index */
function chooseTile(index) {
  mapCursor = mapTiles[index] ? index : mapCursor;
  if (mapCursor < 0) return;
  fill(byId("map-detail"), ...mapTiles[mapCursor].lines()
    .map((line) => line && h("span", {}, line)));
  mapSurface.redraw();
}

function openTile() {
  if (mapTiles[mapCursor]) change({ site: siteOfStack(mapTiles[mapCursor].stack) });
}

/** @param {MouseEvent} pointer */
function tileUnder({ offsetX, offsetY }) {
  return mapTiles.findIndex(({ x, y, width, height }) =>
    offsetX >= x && offsetX < x + width && offsetY >= y && offsetY < y + height);
}

function updateMap() {
  const all = groupsAt(state.space, state.moment).sort((a, b) => b.size - a.size);
  mapGroups = BLOCK_STATES.map((_, index) => all.filter((group) => group.state === index));
  mapTiles = [];
  mapCursor = -1;
  byId("map-moment").textContent = `${state.space.name} · at ${momentName()}`;
  byId("map-empty").hidden = all.length > 0;
  mapSurface.canvas.hidden = !all.length;
  fill(byId("map-detail"));
  choices(byId("map-layouts"), state.space.hasLayout ? [[true, "By address"], [false, "By size"]] :
    [], mapByAddress, (byAddress) => {
    mapByAddress = byAddress;
    updateMap();
  });
  mapSegments = mapByAddress && state.space.hasLayout ? segmentsOnShow() : null;
  fill(byId("map-parts"), ...(mapSegments ? partKeys(partsOnShow().rows[state.moment]) : []));
  fill(byId("map-legend"), ...(mapSegments ? segmentKeys(mapSegments) : stateKeys()));
  mapSurface.redraw();
}

function stateKeys() {
  return mapGroups.map((groups, index) => {
    const { color, title } = BLOCK_STATES[index];
    const count = groups.reduce((sum, group) => sum + group.count, 0);
    return count > 0 && h("span", { class: "key", "data-state": color }, swatch(color), title,
      h("b", { "data-value": sizeOf(groups) }, formatBytes(sizeOf(groups))),
      `in ${plural(count, "block")}`);
  });
}

export function startBlockMap() {
  const canvas = byId("map-plot");
  mapSurface = new Surface(canvas, () => (mapSegments ? drawByAddress(mapSegments) : drawBySize()));
  canvas.addEventListener("pointermove", (pointer) => {
    const under = mapTiles[tileUnder(pointer)];
    if (under) showTip(pointer, ...under.lines());
    else hideTip();
  });
  canvas.addEventListener("click", (pointer) => {
    chooseTile(tileUnder(pointer));
    openTile();
  });
  const step = (/** @type {number} */ by) => () => chooseTile(mapCursor + by);
  onKeys(canvas, { ArrowLeft: step(-1), ArrowUp: step(-1), ArrowRight: step(1), ArrowDown: step(1),
    Enter: openTile });
  watch(["space", "moment", "stacking"], updateMap);
  watch(["site"], () => mapSurface.redraw());
}
