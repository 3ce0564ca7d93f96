// The panel that tells all about the chosen site.

import { byId, facts, fill, h, swatch } from "./dom.js";
import { formatBytes, formatCount, formatShare, formatTime, plural } from "./format.js";
import { usagesOf } from "./memory.js";
import {
  MEMORY_KINDS, siteColor, siteFrame, siteOfStack, sitePlace, sourceView, stackView,
} from "./sites.js";
import { change, report, state, watch } from "./state.js";

const STACKS_IN_DETAIL = 10;

/**
 * Where the keyboard was before the panel opened.
 * @type {Element | null}
 */
let detailOpener = null;

/** @param {import("./types").Totals} sums */
function siteFacts(sums) {
  const amount = (/** @type {number} */ bytes, /** @type {number} */ blocks) =>
    blocks > 0 && `${formatBytes(bytes)} in ${plural(blocks, "block")}`;
  const sizes = [...new Set([sums.smallest, sums.largest].map(formatBytes))];
  return facts([
    ["At the peak", amount(sums.peakBytes, sums.peakBlocks)],
    [report.leaksCertain ? "Leaked" : "Not freed", amount(sums.unfreedBytes, sums.unfreedBlocks)],
    ["Allocated", amount(sums.allocatedBytes, sums.allocations)],
    ["Size", sums.allocations > 0 && sizes.join(" to ")],
    ["Cache hits", sums.cacheHits > 0 && formatShare(sums.cacheHits, sums.allocations)],
    ["Mean life", sums.frees > 0 && formatTime(sums.lifetime / sums.frees)],
    ["In the driver", sums.driverTime > 0 && formatTime(sums.driverTime)],
    ["Waiting in frees", sums.waitTime > 0 && formatTime(sums.waitTime)],
  ]);
}

/** The stacks that end in the site, with what each allocated in the space on show. */
function siteStacks() {
  const usages = new Map(usagesOf(state.space, "allocated").map((usage) => [usage.stack, usage]));
  const all = report.stacks.map((_, stack) => usages.get(stack) || { stack, count: 0, bytes: 0 })
    .filter(({ stack }) => siteOfStack(stack) === state.site).sort((a, b) => b.bytes - a.bytes);
  return [
    ...all.slice(0, STACKS_IN_DETAIL).flatMap(({ stack, count, bytes }) => [
      h("h3", {}, "Call stack", count > 0 && h("span", { class: "note" },
        ` ${formatBytes(bytes)} in ${plural(count, "allocation")}, ${state.space.name}`)),
      stackView(stack)]),
    all.length > STACKS_IN_DETAIL && h("p", { class: "note" },
      `${formatCount(all.length - STACKS_IN_DETAIL)} more stacks are in the flame graph.`)];
}

function showDetail() {
  const panel = byId("detail");
  const { site } = state;
  const opening = panel.hidden && site >= 0;
  if (opening) detailOpener = document.activeElement;
  if (site < 0 && panel.contains(document.activeElement) && detailOpener instanceof HTMLElement) {
    detailOpener.focus({ preventScroll: true });
  }
  panel.hidden = site < 0;
  document.body.classList.toggle("with-detail", site >= 0);
  if (site < 0) return;
  const frame = siteFrame(site);
  fill(byId("detail-title"), swatch(siteColor(site)), sitePlace(site));
  fill(byId("detail-body"),
    h("p", { class: "full-name", tabindex: 0 }, frame.name),
    h("p", { class: "note" }, frame.file || frame.module),
    sourceView(site) || h("p", { class: "empty" }, frame.file ? "The source file was not found." :
      "There is no line information. Build with -g, or pass --debug-dir."),
    ...report.sites[site].totals.flatMap((sums, memory) => (!sums ? [] :
      [h("h3", { class: "capital" }, `${MEMORY_KINDS[memory]} memory`), siteFacts(sums)])),
    ...siteStacks());
  if (opening) panel.focus({ preventScroll: true });
}

export function startDetail() {
  byId("detail-close").addEventListener("click", () => change({ site: -1 }));
  document.addEventListener("keydown", ({ key }) => key === "Escape" && change({ site: -1 }));
  watch(["site", "space"], showDetail);
}
