// The findings, each with a way to its evidence.

import { busyPart } from "./axis.js";
import { byId, fill, goTo, h } from "./dom.js";
import { formatBytes, formatTime, plural } from "./format.js";
import { momentNear } from "./memory.js";
import { callersOf, framePlace, siteLink, siteOfStack, sourceLine } from "./sites.js";
import { change, chooseMoment, chooseProcess, chooseSpace, report, state } from "./state.js";
import { choosePeak } from "./timeplot.js";

const FINDINGS_AT_FIRST = 3;
const CALLERS_ON_SHOW = 4;

/**
 * For each kind: its title, its tone, the section with its evidence, and what to choose there.
 * @type {Record<string, [string, string, string, Partial<typeof state>?]>}
 */
const FINDING_KINDS = {
  out_of_memory: ["Out of memory", "error", "autopsies"],
  bad_free: ["Bad free", "error", "tables", { table: "bad_free" }],
  lost_events: ["Lost events", "warning", "timeline"],
  leak: ["Leak", "error", "flame", { flame: "leaks" }],
  growth: ["Growth", "error", "timeline"],
  forgotten_lock: ["Forgotten lock", "error", "tables", { table: "lock" }],
  outlier: ["Outlier", "warning", "processes"],
  hidden_copy: ["Hidden copy", "warning", "tables", { table: "copy" }],
  churn: ["Churn", "warning", "flame", { flame: "calls" }],
  gc_storm: ["GC storm", "warning", "tables", { table: "gc" }],
  free_wait: ["Waiting in frees", "warning", "tables", { table: "free" }],
  unused: ["Unused", "warning", "lifetimes"],
  early_alloc: ["Early allocation", "warning", "lifetimes"],
  late_free: ["Late free", "warning", "lifetimes"],
  idle: ["Idle", "warning", "lifetimes"],
  dead_write: ["Dead write", "warning", "lifetimes"],
  cycle: ["Reference cycle", "error", "lifetimes"],
  no_grad: ["Missing no_grad", "error", "timeline"],
  spill: ["Spill", "error", "timeline"],
};

/**
 * @param {import("./types").Finding} finding
 * @param {string} section
 * @param {Partial<typeof state>} choice
 */
function showEvidence(finding, section, choice) {
  const process = report.processes[finding.process] || state.process;
  chooseProcess(process);
  chooseSpace(process.spaces[finding.space] || state.space);
  change({ view: busyPart(process, state.space) });
  if (finding.last) chooseMoment(momentNear(state.space, finding.last));
  change({ ...choice, site: siteOfStack(finding.stack) });
  goTo(section);
}

/**
 * A stack's site with its line of source, and the lines that called it.
 * @param {number} stack
 */
function culprit(stack) {
  const site = siteOfStack(stack);
  const callers = callersOf(stack);
  return site >= 0 && h("div", {},
    h("div", { class: "culprit" }, siteLink(site), h("code", {}, sourceLine(site))),
    callers.length > 0 && h("p", { class: "callers" }, "Called from",
      ...callers.slice(0, CALLERS_ON_SHOW).map((frame) =>
        h("span", { title: frame.name }, `${frame.short} `, h("span", {}, framePlace(frame)))),
      callers.length > CALLERS_ON_SHOW && h("span", {}, "…")));
}

/** @param {import("./types").Finding} finding */
function findingItem(finding) {
  const [title, tone, section, choice] = FINDING_KINDS[finding.kind] ||
    [finding.kind[0].toUpperCase() + finding.kind.slice(1).replace(/_/g, " "), "warning",
      "timeline"];
  const text = finding.text.startsWith(`${title}: `) ? finding.text.slice(title.length + 2)
    .replace(/^tensors /, "Tensors ") : finding.text;
  const saving = [finding.savesBytes && formatBytes(finding.savesBytes),
    finding.savesTime && formatTime(finding.savesTime)].filter(Boolean).join(" and ");
  return h("li", { class: `finding ${tone}`, "data-kind": finding.kind },
    h("div", { class: "kind" }, h("b", {}, title), saving && h("span", {}, `Saves ${saving}`)),
    h("div", { class: "story" },
      h("p", {}, text),
      culprit(finding.stack),
      siteOfStack(finding.other) !== siteOfStack(finding.stack) && culprit(finding.other),
      h("p", { class: "advice" }, finding.advice)),
    h("button", { class: "evidence", "aria-label": `Evidence: ${title}`,
      click: () => showEvidence(finding, section, choice || {}) }, "Evidence"));
}

function showPeak() {
  const process = report.processes[report.first];
  chooseProcess(process);
  chooseSpace(process.spaces[process.fullest]);
  choosePeak();
  change({ site: -1 });
  goTo("flame");
}

/**
 * Leaves only the worst of each kind on show, where the list would push the views out of sight.
 * @param {HTMLElement[]} items
 */
function foldRepeats(items) {
  const kinds = report.findings.map((finding) => finding.kind);
  const repeats = items.filter((_, i) => i >= FINDINGS_AT_FIRST && kinds.indexOf(kinds[i]) < i);
  const more = byId("findings-more");
  for (const item of repeats) item.hidden = true;
  more.hidden = !repeats.length;
  more.textContent = `Show ${repeats.length} more of these kinds`;
  more.addEventListener("click", () => {
    for (const item of repeats) item.hidden = false;
    more.hidden = true;
    repeats[0].tabIndex = -1;
    repeats[0].focus();
  });
}

export function startFindings() {
  const items = report.findings.map(findingItem);
  foldRepeats(items);
  byId("verdict").textContent = report.verdict;
  byId("verdict").classList.toggle("healthy", report.healthy);
  fill(byId("finding-list"), ...items,
    report.peakText && h("li", { class: "finding plain", id: "peak-finding" },
      h("div", { class: "kind" }, h("b", {}, "Peak")),
      h("div", { class: "story" }, h("p", {}, report.peakText)),
      h("button", { class: "evidence", "aria-label": "Evidence: Peak", click: showPeak },
        "Evidence")));
  byId("findings-omitted").textContent = report.findingsOmitted ?
    `${plural(report.findingsOmitted, "lesser finding")} can be seen in the tables.` : "";
}
