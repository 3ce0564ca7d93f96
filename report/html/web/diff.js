// The page of `gpuheap diff`: what changed between two runs, by site.

import { bar, byId, choices, fill, h, pageData, statistic } from "./dom.js";
import { formatBytes, formatChange, formatCount, plural } from "./format.js";
import { reveal, startFrame } from "./frame.js";
import { table } from "./table.js";

/** @type {import("./types").Comparison} */
const comparison = pageData();

const UNFREED = comparison.old.leaksCertain && comparison.new.leaksCertain ? "Leaked" : "Not freed";

/** @type {[keyof import("./types").Totals, string][]} */
const MEASURES = [["peakBytes", "At the peak"], ["unfreedBytes", UNFREED],
  ["allocatedBytes", "Allocated"], ["allocations", "Allocations"]];

/** @param {number} count */
function countChange(count) {
  return (count > 0 ? "+" : count < 0 ? "−" : "") + formatCount(Math.abs(count));
}

/**
 * @param {string} id
 * @param {string} title
 * @param {(side: import("./types").Side) => number} value
 */
function changeStatistic(id, title, value, inBytes = true) {
  const [before, after] = [value(comparison.old), value(comparison.new)];
  const format = inBytes ? formatBytes : formatCount;
  return statistic(id, title, after - before,
    after === before ? "Same" : (inBytes ? formatChange : countChange)(after - before),
    `${format(before)} → ${format(after)}`,
    after > before ? "error" : after < before ? "good" : "");
}

/** @param {keyof import("./types").Totals} measure */
function showChanges(measure) {
  const [format, signed] =
    measure === "allocations" ? [formatCount, countChange] : [formatBytes, formatChange];
  const rows = comparison.rows.map((row) => {
    const [before, after] = [row.old, row.new].map((sums) => (sums ? sums[measure] : 0));
    return { ...row, before, after, by: after - before };
  }).filter((row) => row.by);
  const most = rows.reduce((size, row) => Math.max(size, Math.abs(row.by)), 0);
  choices(byId("measures"), MEASURES, measure, showChanges);
  fill(byId("changes-table"), table(rows, [
    { title: "Site", value: (row) => row.label, show: (row) => h("div", { class: "site-cell" },
      h("span", { class: "long-name", title: row.name }, row.label),
      (!row.old || !row.new || row.was > 0) && h("span", { class: "tag" },
        !row.old ? "new" : !row.new ? "gone" : `was line ${row.was}`)) },
    { title: "Change", value: (row) => row.by, show: (row) => h("span", { class: "share" },
      signed(row.by), h("span", { class: "diverging" }, bar(-row.by / most, "live"),
        bar(row.by / most, "locked"))) },
    { title: "Old", value: (row) => row.before, show: (row) => format(row.before) },
    { title: "New", value: (row) => row.after, show: (row) => format(row.after) },
  ], { page: 30, empty: "No site changed in this." }));
}

/** @param {"old" | "new"} which */
function showSide(which) {
  const { command, trace, findings } = comparison[which];
  fill(byId(`${which}-run`), h("p", { class: "note" }, `${trace} · `, h("code", {}, command)),
    findings.length ? h("ul", {}, ...findings.map((text) => h("li", {}, text))) :
      h("p", { class: "empty" }, "No findings."));
}

startFrame(comparison.simulated, () => undefined);
document.title = `${comparison.old.trace} → ${comparison.new.trace} · gpuheap`;
byId("subtitle").textContent = `${comparison.old.trace} → ${comparison.new.trace}`;
byId("verdict").textContent = comparison.verdict;
fill(byId("statistics"),
  comparison.old.peakTensors + comparison.new.peakTensors > 0 &&
    changeStatistic("peak-tensors", "Peak of tensors", (side) => side.peakTensors),
  changeStatistic("peak-live", "Peak live", (side) => side.peakLive),
  changeStatistic("peak-reserved", "Peak reserved", (side) => side.peakReserved),
  changeStatistic("leaked", UNFREED, (side) => side.totals.unfreedBytes),
  changeStatistic("allocations", "Allocations", (side) => side.totals.allocations, false),
  changeStatistic("driver-calls", "Driver calls", (side) => side.driverCalls, false));
showChanges((MEASURES.find(([measure]) => comparison.rows.some((row) =>
  (row.old ? row.old[measure] : 0) !== (row.new ? row.new[measure] : 0))) || MEASURES[0])[0]);
byId("changes-note").textContent = `${plural(comparison.unchanged, "site")} did not change.` +
  (comparison.omitted ? ` ${plural(comparison.omitted, "small change")} are not shown.` : "");
showSide("old");
showSide("new");
reveal();
