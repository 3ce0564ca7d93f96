// Divides live memory into parts, by site or by kind of tensor, for the views to stack and colour.

import { h, swatch } from "./dom.js";
import { formatBytes } from "./format.js";
import { BLOCK_STATES, countBelow, remembered } from "./memory.js";
import { SITE_COLORS, siteColor, siteLink, siteOfStack, sitePlace } from "./sites.js";
import { report, state } from "./state.js";

/**
 * @typedef {object} Part
 * @property {string} title
 * @property {string} color
 * @property {number} site or -1
 */

/**
 * From the bottom up: the longest-lived first.
 * @type {Record<string, string>}
 */
const KIND_COLORS = {
  "parameters": "site-0", "optimizer state": "site-4", "gradients": "site-1",
  "activations": "site-2", "temporaries": "site-3",
};

/** The parts from the bottom up, and the number of the part that a stack or a kind belongs to. */
function division() {
  if (state.stacking === "kind") {
    const kinds = [...Object.keys(KIND_COLORS), "other"];
    return {
      parts: kinds.map((kind) => ({
        title: kind[0].toUpperCase() + kind.slice(1), color: KIND_COLORS[kind] || "site-rest",
        site: -1,
      })),
      partOf: (/** @type {{kind: number}} */ { kind }) =>
        kinds.indexOf(report.tensorKinds[kind] || "other"),
    };
  }
  const colored = Math.min(SITE_COLORS, report.sites.length);
  return {
    parts: [...Array.from({ length: colored }, (_, site) =>
      ({ title: sitePlace(site), color: siteColor(site), site })),
    { title: "Other sites", color: "site-rest", site: -1 }],
    partOf: (/** @type {{stack: number}} */ { stack }) =>
      (siteOfStack(stack) < 0 ? colored : Math.min(colored, siteOfStack(stack))),
  };
}

/** For each space, by the way of dividing it. */
const knownParts = remembered((/** @type {import("./types").Space} */ space) => ({
  times: space.moments.map((moment) => moment.time),
  /** @type {Record<string, ReturnType<typeof countParts>>} */
  counted: {},
}));

function countParts() {
  const { parts, partOf } = division();
  const owners = state.space.groups.map(([stack, blockState]) =>
    (BLOCK_STATES[blockState].live ? partOf({ stack, kind: -1 }) : -1));
  const bytes = new Float64Array(parts.length);
  const rows = state.space.moments.map(({ changes, kinds }) => {
    if (state.stacking === "kind") {
      bytes.fill(0);
      (kinds || []).forEach((held, kind) => (bytes[partOf({ stack: -1, kind })] = held));
      return bytes.slice();
    }
    for (let i = 0; i < changes.length; i += 4) {
      if (owners[changes[i]] >= 0) bytes[owners[changes[i]]] += changes[i + 2];
    }
    return bytes.slice();
  });
  return { parts, partOf, rows };
}

/** The parts of the space on show, with `rows`: the bytes of each at every moment. */
export function partsOnShow() {
  const { counted } = knownParts(state.space);
  const way = state.stacking === "kind" ? "kind" : "site";
  return (counted[way] = counted[way] || countParts());
}

/**
 * The colour of a block: that of its part, or grey if another site is chosen.
 * @param {{stack: number, kind: number}} block
 */
export function blockColor(block) {
  const { parts, partOf } = partsOnShow();
  return state.site >= 0 && siteOfStack(block.stack) !== state.site ? "frame" :
    parts[partOf(block)].color;
}

/**
 * The bytes of each part at an instant. Where that is no moment they are an estimate, from the two
 * moments around it. Memory mostly falls and rises at the top, so a fall is taken from there.
 * @param {number} time
 * @param {number} live all of them together
 */
export function partsAt(time, live) {
  const { rows } = partsOnShow();
  const index = Math.max(0, countBelow(knownParts(state.space).times, time + 0.5) - 1);
  const row = rows[index];
  const total = row.reduce((sum, bytes) => sum + bytes, 0);
  if (total === live) return row;
  const next = rows[index + 1] || row;
  const nextTotal = next.reduce((sum, bytes) => sum + bytes, 0);
  const share = (live - total) / (nextTotal - total);
  if (share > 0 && share <= 1) return row.map((bytes, i) => bytes + share * (next[i] - bytes));
  const [higher, sum] = total > nextTotal ? [row, total] : [next, nextTotal];
  if (sum < live) return higher.map((bytes) => (bytes * live) / (sum || 1));
  let rest = live;
  return higher.map((bytes) => {
    const taken = Math.min(bytes, rest);
    rest -= taken;
    return taken;
  });
}

/**
 * The keys of a legend for the parts that hold anything.
 * @param {ArrayLike<number>} bytes of each part
 */
export function partKeys(bytes) {
  return partsOnShow().parts.map(({ title, color, site }, i) => bytes[i] >= 1 &&
    h("span", { class: "key", "data-part": title },
      ...(site < 0 ? [swatch(color), title] : [siteLink(site)]),
      h("b", { "data-value": bytes[i] }, formatBytes(bytes[i]))));
}
