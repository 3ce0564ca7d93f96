// The tables of sites, sizes, locks, collections, evals, phases and kernels.

import { bar, byId, choices, fill, h } from "./dom.js";
import { formatBytes, formatCount, formatShare } from "./format.js";
import { highest } from "./memory.js";
import { MEMORY_KINDS, siteColumn, siteOfStack, siteRows } from "./sites.js";
import { change, report, state, watch } from "./state.js";
import { bytesColumn, countColumn, table, timeColumn } from "./table.js";

/** @typedef {import("./table.js").Column<import("./types").Tally>} TallyColumn */

/** @type {TallyColumn} */
const REASON_COLUMN = { title: "Reason", value: (row) => row.reason.replace(/_/g, " ") };

/**
 * For each kind of event: the table's title, and its columns after the site.
 * @type {Record<string, [string, TallyColumn[]]>}
 */
const TALLY_TABLES = {
  lock: ["Locks", [
    bytesColumn("Forgotten", (row) => row.forgottenBytes, "Freed by its owner and never unlocked"),
    countColumn("Forgotten blocks", (row) => row.forgottenBlocks),
    countColumn("Locks", (row) => row.count),
    countColumn("Unlocks", (row) => row.unlocks),
    bytesColumn("Bytes", (row) => row.bytes),
    timeColumn("Longest", (row) => row.longest),
    REASON_COLUMN]],
  gc: ["GCs", [
    countColumn("Collections", (row) => row.count),
    bytesColumn("Released", (row) => row.bytes),
    countColumn("Blocks", (row) => row.detail),
    timeColumn("First at", (row) => row.first),
    REASON_COLUMN]],
  eval: ["Evals", [
    countColumn("Evals", (row) => row.count),
    bytesColumn("Output", (row) => row.bytes),
    countColumn("Nodes", (row) => row.detail),
    countColumn("Compiled", (row) => row.compiled, "Kernels that were in neither cache"),
    REASON_COLUMN]],
  copy: ["Hidden copies", [
    bytesColumn("Copied", (row) => row.bytes),
    countColumn("Copies", (row) => row.count),
    REASON_COLUMN]],
  free: ["Frees", [
    timeColumn("Waited", (row) => row.detail, "For the device to finish its work"),
    countColumn("Frees", (row) => row.count),
    bytesColumn("Bytes", (row) => row.bytes)]],
  bad_free: ["Bad frees", [
    countColumn("Calls", (row) => row.count),
    timeColumn("First at", (row) => row.first),
    REASON_COLUMN]],
};

/**
 * @template {{cacheHits: number}} Row
 * @param {(row: Row) => number} calls
 * @returns {import("./table.js").Column<Row>}
 */
function hitsColumn(calls) {
  return { title: "Cache hits", value: (row) => row.cacheHits / (calls(row) || 1),
    optional: true, show: (row) => formatShare(row.cacheHits, calls(row)) };
}

/** @param {{smallest: number, largest: number}} row */
function sizeRange({ smallest, largest }) {
  return [...new Set([smallest, largest].map(formatBytes))].join(" – ");
}

/** @type {import("./table.js").Column<{name: string}>} */
const NAME_COLUMN = { title: "Name", value: (row) => row.name,
  show: (row) => h("div", { class: "long-name", title: row.name }, row.name) };

function sitesTable() {
  return table(siteRows(), [
    siteColumn((row) => row.site, (row) => (row.memory ? MEMORY_KINDS[row.memory] : "")),
    bytesColumn("At peak", (row) => row.peakBytes),
    { optional: true,
      ...bytesColumn(report.leaksCertain ? "Leaked" : "Not freed", (row) => row.unfreedBytes) },
    countColumn("Allocations", (row) => row.allocations),
    bytesColumn("Allocated", (row) => row.allocatedBytes),
    { title: "Size", value: (row) => row.largest, show: sizeRange },
    hitsColumn((row) => row.allocations),
    timeColumn("Mean life", (row) => row.lifetime / (row.frees || 1)),
    { optional: true,
      ...timeColumn("In driver", (row) => row.driverTime, "Time spent allocating in the driver") },
  ], { empty: "Nothing was allocated." });
}

function sizesTable() {
  const { sizes } = state.space;
  const most = highest(sizes.map((row) => row.count));
  return table(sizes, [
    { title: "Request", value: (row) => row.largest, show: sizeRange },
    { title: "Allocations", value: (row) => row.count, show: (row) =>
      h("span", { class: "share wide" }, formatCount(row.count), bar(row.count / most, "live")) },
    bytesColumn("Allocated", (row) => row.bytes),
    hitsColumn((row) => row.count),
    { title: "Rounding", value: (row) => row.rounding / (row.bytes || 1), optional: true,
      show: (row) => formatShare(row.rounding, row.bytes) },
  ], { sort: 0, rising: true, page: 64, empty: "Nothing was allocated." });
}

function phasesTable() {
  return table(state.process.phases, [
    NAME_COLUMN,
    bytesColumn("Peak", (row) => row.peakLive, "Live memory, while the range was open"),
    bytesColumn("Allocated", (row) => row.allocatedBytes),
    countColumn("Allocations", (row) => row.allocations),
    bytesColumn(state.process.leaksCertain ? "Leaked" : "Not freed", (row) => row.unfreedBytes),
    countColumn("Ranges", (row) => row.ranges),
    timeColumn("Time", (row) => row.time),
  ]);
}

function kernelsTable() {
  return table(state.process.kernels, [
    NAME_COLUMN,
    timeColumn("Time", (row) => row.time),
    countColumn("Count", (row) => row.count),
    timeColumn("Mean", (row) => row.time / row.count),
    bytesColumn("Bytes", (row) => row.bytes),
  ]);
}

/** @returns {{key: string, title: string, scope: string, make: () => HTMLElement}[]} */
function tablesOnOffer() {
  const { phases, kernels } = state.process;
  const many = report.processes.length > 1;
  const scope = many ? state.process.label : "";
  const tallies = Object.entries(TALLY_TABLES).flatMap(([key, [title, columns]]) => {
    const rows = state.process.tallies.filter((row) => row.kind === key);
    const make = () => table(rows, [siteColumn((row) => siteOfStack(row.stack)), ...columns]);
    return rows.length ? [{ key, title, scope, make }] : [];
  });
  return [
    { key: "sites", title: "Sites", scope: many ? "All processes" : "", make: sitesTable },
    { key: "sizes", title: "Sizes", scope: `${scope} ${state.space.name}`, make: sizesTable },
    ...tallies,
    ...(phases.length ? [{ key: "phases", title: "Phases", scope, make: phasesTable }] : []),
    ...(kernels.length ?
      [{ key: "kernels", title: "Kernels and copies", scope, make: kernelsTable }] : []),
  ];
}

export function startTables() {
  watch(["space", "table"], () => {
    const offered = tablesOnOffer();
    const shown = offered.find(({ key }) => key === state.table) || offered[0];
    choices(byId("table-choice"), offered.map(({ key, title }) => [key, title]), shown.key,
      (key) => change({ table: key }));
    byId("table-scope").textContent = shown.scope;
    fill(byId("table-body"), shown.make());
  });
}
