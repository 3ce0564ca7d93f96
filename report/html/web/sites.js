// Naming and showing frames, stacks and sites.

import { h, swatch } from "./dom.js";
import { baseName } from "./format.js";
import { change, report } from "./state.js";

export const SITE_COLORS = 8;
export const MEMORY_KINDS = ["device", "pinned", "managed", "tensor"];

/** @type {import("./types").Frame[]} */
const allFrames = report.frames.map(([name, short, file, module, line, ...marks]) => {
  const unnamed = baseName(report.texts[module]) ? "unknown function" : "unknown caller";
  return {
    name: report.texts[name] || unnamed,
    short: report.texts[short].replace(/^torch::autograd::.*?(\w+)::apply$/, "$1") || unnamed,
    file: report.texts[file],
    module: report.texts[module],
    line,
    library: Boolean(marks[0]),
    installed: Boolean(marks[1]),
    python: Boolean(marks[2]),
  };
});

/**
 * @param {string} name
 * @returns {import("./types").Frame}
 */
export function madeUpFrame(name) {
  return { name, short: name, file: "", module: "", line: 0, library: false, installed: false,
    python: false };
}

export const HAS_PYTHON = allFrames.some((frame) => frame.python);

const LEFT_OUT = madeUpFrame("Smaller stacks, left out");

/** @param {number} stack */
export function siteOfStack(stack) {
  return stack < 0 ? -1 : report.stacks[stack][0];
}

/** @param {number} site */
export function siteFrame(site) {
  return site < 0 ? LEFT_OUT : allFrames[report.sites[site].frame];
}

/**
 * The line of an installed package, or the autograd node, that a site led to.
 * @param {number} site
 */
export function innerFrame(site) {
  return site < 0 ? undefined : allFrames[report.sites[site].inner];
}

/** @param {import("./types").Frame} frame */
export function isOwnFrame(frame) {
  return !frame.library && !frame.installed;
}

/**
 * A stack's frames from the innermost; never none.
 * @param {number} stack
 * @param {(frame: import("./types").Frame) => boolean} wanted besides those that name its site
 */
export function framesOf(stack, wanted = () => true) {
  const site = siteOfStack(stack);
  const named = [siteFrame(site), innerFrame(site)];
  const frames = (stack < 0 ? [] : report.stacks[stack].slice(1)).map((frame) => allFrames[frame])
    .filter((frame) => named.includes(frame) || wanted(frame));
  return frames.length ? frames : [siteFrame(site)];
}

/**
 * The user's own frames that led to a stack's site, from the innermost.
 * @param {number} stack
 */
export function callersOf(stack) {
  const frames = framesOf(stack, isOwnFrame);
  return frames.slice(frames.indexOf(siteFrame(siteOfStack(stack))) + 1);
}

/**
 * "solver.cu:42", or what is known of that.
 * @param {import("./types").Frame} frame
 */
export function framePlace({ file, line, module }) {
  return file ? baseName(file) + (line ? `:${line}` : "") : baseName(module);
}

/** @param {number} site */
export function sitePlace(site) {
  const frame = siteFrame(site);
  const inner = innerFrame(site);
  return (frame.file ? framePlace(frame) : [frame.short, framePlace(frame)].join(" ").trim()) +
    (inner ? ` › ${inner.file ? framePlace(inner) : inner.short}` : "");
}

/** @param {number} stack */
export function stackPlace(stack) {
  return sitePlace(siteOfStack(stack));
}

/** @param {number} site */
export function siteColor(site) {
  return site >= 0 && site < SITE_COLORS ? `site-${site}` : "site-rest";
}

/**
 * A button that opens a site.
 * @param {number} site
 * @param {boolean} named with its function
 */
export function siteLink(site, named = false) {
  const frame = siteFrame(site);
  if (site < 0) return h("span", { class: "site" }, swatch(siteColor(site)), frame.name);
  return h("button", { class: "site", title: frame.name, click: () => change({ site }) },
    swatch(siteColor(site)), h("span", { class: "place" }, sitePlace(site)),
    named && frame.file && h("span", { class: "function" }, ` ${frame.short}`));
}

/**
 * The text of a site's own line, where its file was found.
 * @param {number} site
 */
export function sourceLine(site) {
  const source = site >= 0 && report.sites[site].source;
  return (source && source.lines[siteFrame(site).line - source.first] || "").trim();
}

/**
 * The lines around a site.
 * @param {number} site
 */
export function sourceView(site) {
  const source = site >= 0 && report.sites[site].source;
  if (!source) return null;
  const indent = Math.min(...source.lines.filter((text) => text.trim())
    .map((text) => text.search(/\S/)));
  return h("div", {},
    h("div", { class: "source", tabindex: 0 }, ...source.lines.map((text, i) =>
      h("div", { class: source.first + i === siteFrame(site).line ? "own" : "" },
        h("span", {}, String(source.first + i)), h("code", {}, text.slice(indent))))),
    source.changed && h("p", { class: "note" },
      "This file has been written since the run began, so its lines may have moved."));
}

/** A call stack from the innermost frame, with each run of library frames folded.
 * @param {number} stack */
export function stackView(stack) {
  const site = siteFrame(siteOfStack(stack));
  /** @type {{folded: boolean, rows: HTMLElement[]}[]} */
  const runs = [];
  for (const frame of framesOf(stack)) {
    const folded = !isOwnFrame(frame) && frame !== site && frame !== innerFrame(siteOfStack(stack));
    if (!runs.length || runs[runs.length - 1].folded !== folded) runs.push({ folded, rows: [] });
    runs[runs.length - 1].rows.push(h("div", { class: frame === site ? "frame own" : "frame" },
      h("span", { title: frame.name }, frame.name.length > 90 ? frame.short : frame.name), " ",
      h("span", { title: frame.file || frame.module }, framePlace(frame))));
  }
  return h("div", { class: "stack" }, ...runs.flatMap(({ folded, rows }) => (!folded ? rows :
    [h("details", {}, h("summary", {}, `${rows.length} in libraries`), ...rows)])));
}

/** Every site's totals, once for each kind of memory that it allocated. */
export function siteRows() {
  return report.sites.flatMap(({ totals }, site) =>
    totals.flatMap((sums, memory) => (sums ? [{ site, memory, ...sums }] : [])));
}

/**
 * @template Row
 * @param {(row: Row) => number} siteOf
 * @param {(row: Row) => string} remark
 * @returns {import("./table.js").Column<Row>}
 */
export function siteColumn(siteOf, remark = () => "") {
  return {
    title: "Site",
    value: (row) => sitePlace(siteOf(row)).replace(/\d+$/, (line) => line.padStart(9)),
    show: (row) => h("div", { class: "site-cell" }, siteLink(siteOf(row), true),
      remark(row) && h("span", { class: "tag" }, remark(row)),
      sourceLine(siteOf(row)) && h("code", {}, sourceLine(siteOf(row)))),
  };
}
