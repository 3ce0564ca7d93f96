// The plan of --track-use: each change, and the peak that is left after it.

import { bar, byId, fill, h, showSection } from "./dom.js";
import { formatBytes } from "./format.js";
import { siteLink, siteOfStack } from "./sites.js";
import { report, state, watch } from "./state.js";

function showPlan() {
  const { plan, name } = state.space;
  showSection("plan", Boolean(plan));
  if (!plan) return;
  const level = (/** @type {number} */ bytes) => h("span", { class: "share wide" },
    bar(bytes / plan.peak, "live"), h("b", { "data-value": bytes }, formatBytes(bytes)));
  byId("plan-scope").textContent = name + (plan.steps.length ? " · the peak after each step" : "");
  fill(byId("plan-steps"),
    plan.steps.length > 0 && h("li", {}, level(plan.peak), h("p", {}, "As it is")),
    ...plan.steps.map(({ text, stack, peakAfter }, i) => h("li", {}, level(peakAfter),
      h("p", {}, `${i + 1}. ${text[0].toUpperCase()}${text.slice(1)}`),
      siteLink(siteOfStack(stack)))));
  byId("plan-outcome").textContent = plan.outcome;
}

export function startPlan() {
  byId("plan-absence").textContent = report.planAbsence;
  watch(["space"], showPlan);
}
