// Sortable tables that show a page of rows at a time.

import { fill, h } from "./dom.js";
import { formatBytes, formatCount, formatTime } from "./format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} value what it sorts by
 * @property {(row: Row) => import("./dom.js").Child} [show] the cell, if not the value itself
 * @property {string} [hint]
 * @property {boolean} [optional] it is left out if every value is 0
 */

/**
 * A maker of columns whose numbers are shown by `format`.
 * @param {(value: number) => string} format
 * @returns {<Row>(title: string, value: (row: Row) => number, hint?: string) => Column<Row>}
 */
function numberColumn(format) {
  return (title, value, hint) =>
    ({ title, value, hint, show: (row) => (value(row) ? format(value(row)) : "–") });
}

export const bytesColumn = numberColumn(formatBytes);
export const countColumn = numberColumn(formatCount);
export const timeColumn = numberColumn(formatTime);

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {Row} row
 */
function tableCell(column, row) {
  const value = column.value(row);
  const content = column.show ? column.show(row) : String(value);
  if (typeof value === "string") return h("td", {}, content);
  return h("td", { class: "number", "data-value": value, title: formatCount(value) }, content);
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} offered
 * @param {{sort?: number, rising?: boolean, page?: number, empty?: string}} options
 */
export function table(rows, offered, { sort = 1, rising = false, page = 15, empty = "" } = {}) {
  if (!rows.length) return h("p", { class: "empty" }, empty);
  const columns = offered.filter(({ optional, value }) => !optional || rows.some(value));
  let limit = page;
  const body = h("tbody");
  const more = h("button", { class: "more", click() {
    limit += Math.max(limit, 50);
    render();
  } });
  const heads = columns.map((column, index) => {
    const text = typeof column.value(rows[0]) === "string";
    return h("th", { scope: "col", class: text ? "text" : "number", title: column.hint || "" },
      h("button", { click() {
        rising = index === sort ? !rising : text;
        sort = index;
        render();
      } }, column.title));
  });

  function render() {
    const { value } = columns[sort];
    const sorted = rows.map((row) => ({ row, key: value(row) }))
      .sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0) * (rising ? 1 : -1));
    fill(body, ...sorted.slice(0, limit).map(({ row }) =>
      h("tr", {}, ...columns.map((column) => tableCell(column, row)))));
    heads.forEach((head, index) => head.setAttribute("aria-sort",
      index !== sort ? "none" : rising ? "ascending" : "descending"));
    more.hidden = rows.length <= limit;
    more.textContent = `Show more (${formatCount(Math.max(0, rows.length - limit))} not shown)`;
  }

  render();
  return h("div", {},
    h("div", { class: "scroll" }, h("table", {}, h("thead", {}, h("tr", {}, ...heads)), body)),
    more);
}
