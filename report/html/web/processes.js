// A row for each process, and the combined peak of each GPU.

import { bar, byId, fill, h, showSection } from "./dom.js";
import { formatBytes, formatShare } from "./format.js";
import { LIVE_LAYER, columnsOf, highest } from "./memory.js";
import { chooseProcess, report, state, watch } from "./state.js";
import { bytesColumn, countColumn, table, timeColumn } from "./table.js";

const SPARK_COLUMNS = 120;

/**
 * Live memory over time, to a scale and on a clock that all rows share.
 * @param {import("./types").Process} process
 * @param {number[]} span
 * @param {number} most
 */
function sparkline(process, span, most) {
  const levels = columnsOf(process.spaces[process.fullest], span.map((t) => t - process.offset),
    SPARK_COLUMNS).high[LIVE_LAYER];
  const last = ((process.offset + process.end - span[0]) / (span[1] - span[0])) * SPARK_COLUMNS;
  const corners = Array.from(levels, (bytes, x) => {
    const y = x > last ? 100 : 100 - (100 * bytes) / most;
    return `${x}px ${y}%, ${x + 1}px ${y}%`;
  });
  const shape = h("span", { class: "spark" });
  shape.style.clipPath = `polygon(0 100%, ${corners.join(", ")}, 100% 100%)`;
  return shape;
}

function processTable() {
  const { processes } = report;
  const span = [-highest(processes.map((p) => -p.offset - p.start)),
    highest(processes.map((p) => p.offset + p.end))];
  const most = highest(processes.map((p) => p.totals.peakBytes)) || 1;
  return table(processes, [
    { title: "Process", value: (p) => p.label.replace(/\d+/g, (digits) => digits.padStart(9)),
      show: (p) => h("span", {},
        h("button", { class: "process", "data-process": processes.indexOf(p),
          "aria-pressed": p === state.process, click: () => chooseProcess(p) }, p.label),
        p === processes[report.outlier] && h("span", { class: "tag error" }, "outlier")) },
    bytesColumn("Peak", (p) => p.totals.peakBytes),
    { title: "Over time", value: (p) => p.totals.peakBytes, show: (p) => sparkline(p, span, most) },
    bytesColumn(report.leaksCertain ? "Leaked" : "Not freed", (p) => p.totals.unfreedBytes),
    countColumn("Allocations", (p) => p.totals.allocations),
    countColumn("Out of memory", (p) => p.failures),
    { title: "Host", value: (p) => p.host },
    { title: "Ended", value: (p) => p.ended },
  ], { page: 16 });
}

function gpuTable() {
  return table(report.gpus, [
    { title: "GPU", value: (gpu) => `${gpu.host} ${gpu.name}`, show: (gpu) =>
      h("div", {}, `${gpu.name} on ${gpu.host}`,
        h("div", { class: "note", title: gpu.uuid }, gpu.uuid.slice(0, 12))) },
    bytesColumn("Combined peak", (gpu) => gpu.peakLive, "Of the sum at one moment of real time"),
    bytesColumn("Reserved", (gpu) => gpu.peakReserved),
    { title: "Of capacity", value: (gpu) => gpu.peakReserved / (gpu.capacity || Infinity),
      show: (gpu) => gpu.capacity > 0 && h("span", { class: "share" },
        bar(gpu.peakReserved / gpu.capacity, "live"),
        `${formatShare(gpu.peakReserved, gpu.capacity)} of ${formatBytes(gpu.capacity)}`) },
    countColumn("Processes", (gpu) => gpu.processes),
    timeColumn("Peak at", (gpu) => gpu.peakTime),
  ], { page: 8 });
}

export function startProcesses() {
  showSection("processes", report.processes.length > 1);
  if (report.processes.length < 2) return;
  fill(byId("process-table"), processTable());
  fill(byId("gpu-table"), gpuTable());
  watch(["process"], () => {
    byId("process-shown").textContent = `The views below show ${state.process.label}`;
    byId("context").textContent = state.process.label;
    for (const button of document.querySelectorAll("[data-process]")) {
      const process = report.processes[Number(button.getAttribute("data-process"))];
      button.setAttribute("aria-pressed", String(process === state.process));
    }
  });
}
