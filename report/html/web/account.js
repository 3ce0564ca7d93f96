// Everything that the process held on the device when that was most, beside NVML's count of it.

import { byId, fill, h, showSection, swatch } from "./dom.js";
import { formatBytes, formatTime } from "./format.js";
import { state, watch } from "./state.js";

/** @type {Record<string, string>} */
const ACCOUNT_COLORS = {
  "segments of tensors": "live", "allocations": "live",
  "other allocations": "outside", "graphs' allocations": "outside-brief", "rounding": "rounding",
  "gpuheap's cache": "cached", "idle in stream-ordered pools": "site-2",
  "idle in the pool for graphs": "site-6", "passed the hooks by": "locked", "contexts": "others",
};

/** @param {import("./types").Account} account */
function comparisonWithDriver({ measured, measuredTime, unexplained, spilled, otherProcesses }) {
  return [
    measured ? `NVML counted ${formatBytes(measured)} for this process at ` +
      `${formatTime(measuredTime)}, of which ` +
      `${unexplained ? formatBytes(unexplained) : "nothing"} is unexplained.` :
      "The process may have held more: there is no figure from NVML to check.",
    spilled && `Up to ${formatBytes(spilled)} more was spilled to the host.`,
    otherProcesses && `Other processes held up to ${formatBytes(otherProcesses)}.`,
  ].filter(Boolean).join(" ");
}

function showAccount() {
  const { account } = state.space;
  showSection("account", Boolean(account));
  if (!account) return;
  const total = account.parts.reduce((sum, part) => sum + part.bytes, 0);
  const parts = account.parts.filter((part) => part.bytes)
    .map((part) => ({ ...part, color: ACCOUNT_COLORS[part.name] || "site-rest" }));
  if (account.unexplained) {
    parts.push({ name: "unexplained", bytes: account.unexplained, note: "at most",
      color: "error" });
  }
  fill(byId("account-total"), h("span", { "data-value": total },
    `${formatBytes(total)} on the device at its most, at ${formatTime(account.time)}`));
  fill(byId("account-bar"), ...parts.map(({ color, bytes }) => {
    const piece = swatch(color);
    piece.style.width = `${(100 * bytes) / (total + account.unexplained)}%`;
    return piece;
  }));
  fill(byId("account-legend"), ...parts.map(({ name, bytes, note, color }) =>
    h("span", { class: "key", "data-part": name }, swatch(color),
      name, h("b", { "data-value": bytes }, formatBytes(bytes)),
      note && h("span", { class: "note" }, note))));
  byId("account-note").textContent = comparisonWithDriver(account);
}

export function startAccount() {
  watch(["space"], showAccount);
}
