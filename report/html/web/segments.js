// The blocks of the chosen moment by address, inside their segments, so that the gaps can be seen.

import { h, swatch } from "./dom.js";
import { formatBytes, formatShare, plural } from "./format.js";
import { POOLED_LAYER, bandsOf, countBelow } from "./memory.js";
import { blockColor } from "./parts.js";
import { stackPlace } from "./sites.js";
import { state } from "./state.js";

/** @typedef {import("./memory.js").Band} SegmentBand */

/**
 * A block, or a gap between blocks.
 * @typedef {{address: number, bytes: number, block?: SegmentBand}} Piece
 */

/**
 * A `range` is no allocation, but addresses that grow as needed. Its gaps may have no memory.
 * @typedef {{address: number, bytes: number, range: boolean, pieces: Piece[]}} Segment
 */

/** @typedef {{x: number, y: number, width: number, height: number}} PieceArea */
/** @typedef {PieceArea & {piece: Piece, segment: Segment}} PieceTile */

const SEGMENT_ROW = 22;
const SEGMENT_ROWS = 12;
const SEGMENT_SPACING = 4;

/** Blocks outside any segment belong to one range if they are no further apart than this. */
const RANGE_REACH = 2 ** 30;

/**
 * @param {import("./types").Space} space
 * @param {number} time
 */
function aliveAt(space, time) {
  return bandsOf(space).filter(({ address, start, end }) => address && start <= time && time < end)
    .sort((a, b) => a.address - b.address);
}

/**
 * @param {Segment} segment
 * @param {number} address
 */
function addGap({ pieces, address: start }, address) {
  const last = pieces[pieces.length - 1];
  const from = last ? last.address + last.bytes : start;
  if (address > from) pieces.push({ address: from, bytes: address - from });
}

/** The segments of the chosen moment, and the bytes of blocks that the page has no address for. */
export function segmentsOnShow() {
  const { space, process } = state;
  const { time, levels } = space.moments[state.moment];
  const blocks = aliveAt(space, time);
  /** @type {Segment[]} */
  const segments = (space.parent < 0 ? [] : aliveAt(process.spaces[space.parent], time))
    .map(({ address, bytes }) => ({ address, bytes, range: false, pieces: [] }));
  const starts = segments.map((segment) => segment.address);
  /** @type {Segment[]} */
  const ranges = [];
  for (const block of blocks) {
    const { address, bytes } = block;
    let home = segments[countBelow(starts, address + 1) - 1];
    if (!home || address >= home.address + home.bytes) {
      home = ranges[ranges.length - 1];
      if (!home || address - home.address - home.bytes > RANGE_REACH) {
        ranges.push((home = { address, bytes: 0, range: true, pieces: [] }));
      }
      home.bytes = address + bytes - home.address;
    }
    addGap(home, address);
    home.pieces.push({ address, bytes, block });
  }
  for (const segment of segments) addGap(segment, segment.address + segment.bytes);
  return {
    segments: [...segments, ...ranges].sort((a, b) => a.address - b.address),
    unplaced: Math.max(0, blocks.reduce((rest, { bytes }) => rest - bytes, levels[POOLED_LAYER])),
  };
}

/**
 * Sets the segments end to end to one scale, like words in lines. A long one runs on in the next.
 * @param {Segment[]} segments
 * @param {number} width
 */
export function layOutSegments(segments, width) {
  const total = segments.reduce((sum, segment) => sum + segment.bytes, 0);
  const rows = Math.min(SEGMENT_ROWS, segments.reduce((n, { pieces }) => n + pieces.length, 0));
  const scale = (rows * width * 0.98) / (total || 1);
  const spacing = Math.min(SEGMENT_SPACING, (4 * width) / segments.length);
  /** @type {PieceTile[]} */
  const tiles = [];
  let along = 0;
  for (const segment of segments) {
    for (const piece of segment.pieces) {
      for (const end = along + piece.bytes * scale; end - along > 1e-6;) {
        const row = Math.floor(along / width + 1e-9);
        const stop = Math.min(end, (row + 1) * width);
        tiles.push({ x: along - row * width, y: row * (SEGMENT_ROW + SEGMENT_SPACING),
          width: stop - along, height: SEGMENT_ROW, piece, segment });
        along = stop;
      }
    }
    along += spacing;
  }
  return tiles;
}

/**
 * @param {import("./surface.js").Surface} surface
 * @param {PieceTile[]} tiles
 * @param {boolean} unsure gaps may hold blocks that are not known
 */
export function drawSegments(surface, tiles, unsure) {
  surface.begin(tiles.length ? tiles[tiles.length - 1].y + SEGMENT_ROW : SEGMENT_ROW);
  const hatching = surface.hatching("hatch");
  for (const { x, y, width, height, piece, segment } of tiles) {
    const { block } = piece;
    surface.box(block ? blockColor(block) : "gap", x, y, width, height);
    surface.pen.fillStyle = hatching;
    if (!block && (unsure || segment.range)) surface.pen.fillRect(x, y, width, height);
    if (block && width > 5 && piece.address > segment.address) surface.box("seam", x, y, 1, height);
    surface.box("muted", x, y + height - 2, width, 2);
    if (width > 64) {
      surface.label(formatBytes(piece.bytes), block ? "ink" : "muted", x + 5, y + height / 2 - 1);
    }
  }
}

/** @param {PieceTile} tile */
export function pieceLines({ piece: { address, bytes, block }, segment }) {
  return [h("b", {}, `${block ? "Held" : "Gap"}: ${formatBytes(bytes)}`),
    block && stackPlace(block.stack),
    `At 0x${address.toString(16)}, in a ${segment.range ? "range" : "segment"} of ` +
    formatBytes(segment.bytes)];
}

/** @param {ReturnType<typeof segmentsOnShow>} shown */
export function segmentKeys({ segments, unplaced }) {
  const gapsOf = (/** @type {Segment[]} */ some) => some.flatMap(({ pieces }) =>
    pieces.filter((piece) => !piece.block).map((piece) => piece.bytes));
  const sum = (/** @type {number[]} */ sizes) => sizes.reduce((all, bytes) => all + bytes, 0);
  const key = (/** @type {string} */ name, /** @type {string} */ title, /** @type {number} */ bytes,
    /** @type {string} */ rest = "") => bytes > 0 && h("span", { class: "key", "data-gaps": name },
    name === "between" && swatch("gap"), title,
    h("b", { "data-value": bytes }, formatBytes(bytes)), rest);
  const used = segments.filter(({ pieces }) => pieces.some((piece) => piece.block));
  const [between, all] = [gapsOf(used), gapsOf(segments)];
  const total = sum(segments.map((segment) => segment.bytes));
  return [
    key("all", plural(segments.length, segments.every((s) => s.range) ? "range" : "segment"),
      total),
    key("between", "Gaps beside blocks", sum(between), formatShare(sum(between), total)),
    key("empty", "Empty segments", sum(all) - sum(between)),
    key("largest", "Largest gap", all.reduce((most, bytes) => Math.max(most, bytes), 0)),
    key("unplaced", "Not drawn", unplaced,
      "of brief blocks, which lie in the gaps. The peak and the last failure have them all."),
    segments.some((segment) => segment.range) && h("span", { class: "key lead" },
      "Hatched gaps are addresses that may have no memory behind them."),
  ];
}
