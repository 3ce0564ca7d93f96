// Building the document. Strings only ever become text nodes or attribute values.

import { formatCount } from "./format.js";

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Makes an element. A function among the attributes listens to the event of that name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | (() => void)>} attributes
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** What the command wrote into the page. */
export function pageData() {
  return JSON.parse(byId("data").textContent || "");
}

/**
 * Shows or hides a section, and the link to it.
 * @param {string} id
 * @param {boolean} shown
 */
export function showSection(id, shown) {
  byId(id).hidden = !shown;
  for (const link of document.querySelectorAll(`nav a[href="#${id}"]`)) {
    link.toggleAttribute("hidden", !shown);
  }
}

/**
 * Brings a section into view, and the keyboard with it.
 * @param {string} id
 */
export function goTo(id) {
  byId(id).scrollIntoView();
  byId(id).focus({ preventScroll: true });
}

/** @param {string} color the name of a custom property, without the dashes */
export function swatch(color) {
  const element = h("span", { class: "swatch", "data-color": color });
  element.style.backgroundColor = `var(--${color})`;
  return element;
}

/**
 * @param {number} share from 0 to 1
 * @param {string} color
 */
export function bar(share, color) {
  const inner = h("span");
  inner.style.width = `${100 * Math.min(1, share)}%`;
  inner.style.backgroundColor = `var(--${color})`;
  return h("span", { class: "bar" }, share > 0 && inner);
}

/** @param {[string, Child][]} pairs those without a value are left out */
export function facts(pairs) {
  return h("dl", { class: "facts" }, ...pairs.map(([name, value]) =>
    value && h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

/**
 * A headline figure.
 * @param {string} id
 * @param {string} title
 * @param {number} value
 * @param {string} shown the value as text
 * @param {Child} note
 * @param {string} [tone]
 */
export function statistic(id, title, value, shown, note, tone = "") {
  return h("div", { class: `statistic ${tone}` }, h("dt", {}, title),
    h("dd", { id, "data-value": value, title: formatCount(value) }, shown),
    h("dd", { class: "note" }, note));
}

/**
 * Fills `host` with a row of radio buttons, or updates the row that is there and keeps the focus.
 * @template T
 * @param {HTMLElement} host
 * @param {[T, string][]} options
 * @param {T} current
 * @param {(value: T) => void} choose
 */
export function choices(host, options, current, choose) {
  const focused = host.contains(document.activeElement);
  fill(host, ...options.map(([value, label]) => {
    const input = h("input", { type: "radio", name: host.id, change: () => choose(value) });
    input.checked = value === current;
    return h("label", {}, input, h("span", {}, label));
  }));
  host.hidden = options.length < 2;
  const checked = host.querySelector(":checked");
  if (focused && checked instanceof HTMLElement) checked.focus({ preventScroll: true });
}

/**
 * @param {MouseEvent} pointer
 * @param {...Child} lines
 */
export function showTip(pointer, ...lines) {
  const tip = byId("tip");
  fill(tip, ...lines.map((line) => line && h("div", {}, line)));
  tip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const place = (/** @type {number} */ at, /** @type {number} */ size,
    /** @type {number} */ room) => Math.max(4, at + size + 20 < room ? at + 14 : at - size - 14);
  tip.style.left = `${place(pointer.clientX, tip.offsetWidth, clientWidth)}px`;
  tip.style.top = `${place(pointer.clientY, tip.offsetHeight, clientHeight)}px`;
}

export function hideTip() {
  byId("tip").hidden = true;
}

/**
 * Runs the action named by a pressed key. Shift is part of an arrow's name.
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions
 */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    const shift = event.shiftKey && event.key.startsWith("Arrow") ? "Shift" : "";
    const action = actions[shift + event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}
