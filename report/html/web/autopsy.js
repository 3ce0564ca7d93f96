// Why each allocation that ran out of memory did.

import { byId, facts, fill, goTo, h, showSection, swatch } from "./dom.js";
import { formatBytes, formatCount, formatTime, plural } from "./format.js";
import { layersOf, momentNear } from "./memory.js";
import { siteColumn, siteLink, siteOfStack, sourceView, stackView } from "./sites.js";
import { chooseMoment, chooseSpace, state, watch } from "./state.js";
import { bytesColumn, countColumn, table } from "./table.js";

/** @type {Record<string, string>} */
const OOM_CAUSES = {
  live_data: "Live data",
  locks: "Locks",
  fragmentation: "Fragmentation",
  other_process: "Another process",
  framework_cache: "A framework's idle cache",
  framework_limit: "A framework's limit",
  limit: "The memory limit",
  pool_reserve: "A pool's reserve",
  unknown: "Cannot be told",
  too_large: "Larger than the device",
};

/** The device as one bar, with the request to the same scale where it would have gone.
 * @param {import("./types").Autopsy} autopsy */
function deviceBar({ levels, free, request, space }) {
  const used = levels[levels.length - 1];
  const scale = used + Math.max(free, Math.min(request, 2 * (used + free))) || 1;
  const parts = [...layersOf(state.process.spaces[space]).map(({ color, title }, layer) =>
    ({ color, title, bytes: levels[layer] - (levels[layer - 1] || 0) })),
  { color: "wash", title: "Free", bytes: free }].filter((part) => part.bytes > 0);
  const piece = (/** @type {string} */ color, /** @type {number} */ bytes) => {
    const element = swatch(color);
    element.style.width = `${Math.min(100, (100 * bytes) / scale)}%`;
    return element;
  };
  return h("div", {},
    h("div", { class: "device-bar" }, ...parts.map(({ color, bytes }) => piece(color, bytes))),
    h("div", { class: "device-bar request" }, piece("none", used),
      piece("error", Math.min(request, scale - used))),
    h("div", { class: "legend" },
      ...[...parts, { color: "error", title: "Request", bytes: request }].map((part) =>
        h("span", { class: "key" }, swatch(part.color), part.title,
          h("b", {}, formatBytes(part.bytes))))));
}

/**
 * @param {import("./types").Autopsy} autopsy
 * @param {number} index
 */
function autopsyView(autopsy, index) {
  const space = state.process.spaces[autopsy.space];
  const site = siteOfStack(autopsy.stack);
  const view = h("details", { class: "autopsy", "data-cause": autopsy.cause },
    h("summary", {}, h("b", {}, `${formatBytes(autopsy.request)} on ${space.name}`),
      ` failed at ${formatTime(autopsy.time)} `,
      h("span", { class: "tag error" }, OOM_CAUSES[autopsy.cause] || autopsy.cause),
      autopsy.survived && h("span", { class: "tag" }, "Recovered")),
    h("p", {}, autopsy.explanation),
    deviceBar(autopsy),
    facts([
      ["Capacity", autopsy.capacity > 0 && formatBytes(autopsy.capacity)],
      ["Recovered by gc", autopsy.recovered > 0 && formatBytes(autopsy.recovered)],
      ["Free", formatBytes(autopsy.free)],
      ["Failures here", formatCount(autopsy.failures)],
      ["Phase", autopsy.phase],
    ]),
    h("div", { class: "pair" },
      h("div", {}, h("h3", {}, "The request ", siteLink(site)), sourceView(site),
        stackView(autopsy.stack)),
      h("div", { class: "holders" }, h("h3", {}, "Who held the memory"),
        table(autopsy.holders, [
          siteColumn((row) => siteOfStack(row.stack), (row) => (row.locked ? "locked here" : "")),
          bytesColumn("Bytes", (row) => row.bytes),
          countColumn("Blocks", (row) => row.blocks),
        ], { page: 6, empty: "This process held nothing." }))),
    h("button", { click() {
      chooseSpace(space);
      chooseMoment(momentNear(space, autopsy.time));
      goTo("timeline");
    } }, "Show this moment"));
  view.open = index === 0;
  return view;
}

export function startAutopsies() {
  watch(["process"], () => {
    const { autopsies, failures } = state.process;
    showSection("autopsies", autopsies.length > 0);
    byId("autopsy-count").textContent = plural(failures, "failed request") +
      (failures > autopsies.length ? `; the latest from ${plural(autopsies.length, "stack")}` : "");
    fill(byId("autopsy-list"), ...autopsies.map(autopsyView));
  });
}
