// Who held memory at the peak, and who never gave it back, by source line.

import { bar, byId, fill, h } from "./dom.js";
import { formatBytes, formatShare, formatTime } from "./format.js";
import { usagesOf } from "./memory.js";
import { MEMORY_KINDS, siteColor, siteColumn, siteOfStack, siteRows } from "./sites.js";
import { leaksApply, report, state, watch } from "./state.js";
import { bytesColumn, countColumn, table } from "./table.js";

/** @typedef {{site: number, memory: number, count: number, bytes: number}} Owner */

/** @param {Owner[]} owners */
function bytesOwned(owners) {
  return owners.reduce((sum, owner) => sum + owner.bytes, 0);
}

/**
 * @param {Owner[]} owners
 * @param {string} empty
 */
function ownerTable(owners, empty) {
  const total = bytesOwned(owners);
  return table(owners, [
    siteColumn((row) => row.site, (row) => (row.memory ? MEMORY_KINDS[row.memory] : "")),
    bytesColumn("Bytes", (row) => row.bytes),
    countColumn("Blocks", (row) => row.count),
    { title: "Share", value: (row) => row.bytes, show: (row) => h("span", { class: "share" },
      bar(row.bytes / total, siteColor(row.site)), formatShare(row.bytes, total)) },
  ], { page: 8, empty });
}

function showPeakOwners() {
  const { space } = state;
  /** @type {Map<number, Owner>} */
  const bySite = new Map();
  for (const { stack, count, bytes } of usagesOf(space, "peak")) {
    const site = siteOfStack(stack);
    const sum = bySite.get(site) || { count: 0, bytes: 0 };
    bySite.set(site, { site, memory: 0, count: sum.count + count, bytes: sum.bytes + bytes });
  }
  const owners = [...bySite.values()];
  byId("owners-total").textContent = `${space.name} · ${formatBytes(bytesOwned(owners))} at ` +
    formatTime(space.moments[space.peak].time) + (space.peakPhase && `, in ${space.peakPhase}`);
  fill(byId("owners-table"), ownerTable(owners, "Nothing was allocated."),
    space.peakFolded && h("p", { class: "note" },
      "The true peak lies in the folded part of the trace, where only these owners are known."));
}

function showLeaks() {
  byId("leaks").hidden = !leaksApply();
  const kept = siteRows();
  /** @type {Owner[]} */
  const leaks = report.totals.flatMap((all, memory) => {
    const rows = kept.filter((row) => row.memory === memory)
      .map((row) => ({ ...row, count: row.unfreedBlocks, bytes: row.unfreedBytes }));
    const count = rows.reduce((rest, row) => rest - row.count, all.unfreedBlocks);
    return [...rows, { site: -1, memory, count, bytes: all.unfreedBytes - bytesOwned(rows) }];
  }).filter((row) => row.count > 0);
  byId("leaks-title").textContent = report.leaksCertain ? "Leaks" : "Not freed";
  byId("leaks-total").textContent = report.leaksCertain ?
    leaks.length ? `${formatBytes(bytesOwned(leaks))} never freed` : "" :
    report.showsLeaks ? "The trace does not show a clean exit, so these may not be leaks" : "";
  fill(byId("leaks-table"),
    ownerTable(leaks, "Everything was freed, or is kept by a library or framework."));
}

export function startOwners() {
  watch(["space"], showPeakOwners);
  showLeaks();
}
