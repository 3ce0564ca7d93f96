// The top of the page: what ran, and its headline figures. The foot: what the page leaves out.

import { byId, facts, fill, h, statistic } from "./dom.js";
import { formatBytes, formatCount, formatShare, formatTime, plural } from "./format.js";
import { leaksApply, report, state, watch } from "./state.js";

function showHeading() {
  const { processes } = report;
  const [process] = processes;
  const programs = [...new Set(processes.map((p) => p.program))];
  const name = programs.slice(0, 3).join(", ") + (programs.length > 3 ? ", …" : "") || "Trace";
  const hosts = new Set(processes.map((p) => p.host)).size;
  document.title = `${name} · gpuheap${report.simulated ? " (simulated)" : ""}`;
  byId("title").textContent = name;
  fill(byId("subtitle"), ...(processes.length > 1 ?
    [`${processes.length} processes on ${plural(hosts, "host")}`, plural(report.gpus.length, "GPU")]
    : [process.command && h("code", {}, process.command), process.spaces[process.fullest].model,
      formatTime(process.end - process.start), process.ended])
    .map((part) => part && h("span", {}, part)),
  report.partial && h("span", { class: "tag" },
    `only ${formatTime(process.start)} to ${formatTime(process.end)}`));
}

function showStatistics() {
  const [sums] = report.totals;
  const { peakLive, peakReserved, driverCalls, leaksCertain } = report;
  const capacity = report.gpus.reduce((most, gpu) =>
    (gpu.peakReserved === peakReserved ? gpu.capacity : most), 0);
  const hosted = report.totals[1].unfreedBytes + report.totals[2].unfreedBytes;
  const tensors = report.totals[3];
  fill(byId("statistics"),
    tensors.peakBytes > 0 && statistic("peak-tensors", "Peak of tensors", tensors.peakBytes,
      formatBytes(tensors.peakBytes), `${plural(tensors.allocations, "tensor")} made`),
    statistic("peak-live", "Peak live", peakLive, formatBytes(peakLive),
      report.gpus.length > 1 ? "on the fullest GPU" : "as requested"),
    statistic("peak-reserved", "Peak reserved", peakReserved, formatBytes(peakReserved),
      capacity ? `${formatShare(peakReserved, capacity)} of ${formatBytes(capacity)}` :
        "with rounding and cache"),
    leaksApply() && statistic("leaked", leaksCertain ? "Leaked" : "Not freed", sums.unfreedBytes,
      formatBytes(sums.unfreedBytes), hosted ? `and ${formatBytes(hosted)} pinned or managed` :
        `in ${plural(sums.unfreedBlocks, "block")}`,
      leaksCertain && sums.unfreedBytes ? "error" : ""),
    statistic("allocations", "Allocations", sums.allocations, formatCount(sums.allocations),
      `${formatBytes(sums.allocatedBytes)} in all`),
    sums.cacheHits > 0 && statistic("cache-hits", "Cache hits", sums.cacheHits,
      formatShare(sums.cacheHits, sums.allocations), plural(driverCalls, "driver call")));
}

function omissions() {
  const { process, space } = state;
  const { blocks, timeline } = space;
  return [
    process.lostEvents > 0 && `${plural(process.lostEvents, "event")} never reached the trace.`,
    process.foldedUntil > 0 && "The trace reached its size limit: blocks that were freed before " +
      `${formatTime(process.foldedUntil)} are only in the totals.`,
    timeline.step > 1 && `On the timeline, events within ${formatTime(timeline.step)} share a ` +
      "point. It keeps their highest and lowest levels, so no spike is lost.",
    space.momentsThinned && `${plural(space.moments.length, "moment")} can be chosen: the ` +
      "highest of each stretch of time, the start, the end and each autopsy.",
    blocks.omitted > 0 && `Lifetimes leave out ${plural(blocks.omitted, "block")}, the smallest ` +
      "and shortest-lived.",
    report.sitesOmitted > 0 && `${plural(report.sitesOmitted, "small site")} are counted as one.`,
    report.stacksOmitted > 0 && `${plural(report.stacksOmitted, "small stack")} have no callers.`,
    ...Object.entries(process.omitted).map(([noun, count]) =>
      `${formatCount(count)} ${noun} are not shown.`),
  ].filter(Boolean);
}

function showAbout() {
  const { process } = state;
  const notes = omissions();
  fill(byId("omissions"), ...(notes.length ? notes : ["Nothing was left out."])
    .map((note) => h("li", {}, note)));
  fill(byId("run-facts"), facts([
    ["Trace", process.trace],
    ["Host", process.host],
    ["Started", process.startedMs > 0 &&
      new Date(process.startedMs).toISOString().replace(/T(.{8}).*/, " $1 UTC")],
    ["Events", formatCount(process.events)],
    ...Object.entries(process.meta).map(/** @returns {[string, string]} */
      ([name, value]) => [name, value.replace(/,(?=\S)/g, ", ")]),
    ["Written by", `gpuheap ${report.version}`],
  ]));
}

export function startOverview() {
  showHeading();
  fill(byId("notices"), ...report.notices.map((text) => h("p", { role: "note" }, text)));
  showStatistics();
  watch(["space"], showAbout);
}
