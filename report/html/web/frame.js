// What a report and a comparison share: the theme switch and the mark of a simulated run.

import { byId } from "./dom.js";

/**
 * @param {boolean} simulated
 * @param {() => void} onTheme called after the colours change
 */
export function startFrame(simulated, onTheme) {
  const system = window.matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const apply = (/** @type {boolean} */ dark) => {
    dataset.theme = dark ? "dark" : "light";
    byId("theme").textContent = dark ? "Light" : "Dark";
    byId("theme").setAttribute("aria-label", `Switch to the ${dark ? "light" : "dark"} theme`);
    onTheme();
  };
  apply(system.matches);
  system.addEventListener("change", () => apply(system.matches));
  byId("theme").addEventListener("click", () => apply(dataset.theme !== "dark"));
  byId("simulated").hidden = !simulated;
}

/** Shows the page, and notes when it has been drawn, in milliseconds since it was opened. */
export function reveal() {
  byId("main").hidden = false;
  requestAnimationFrame(() => (document.body.dataset.ready = performance.now().toFixed()));
}
