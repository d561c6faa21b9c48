// Tables, and paging through them. On a narrow screen each row becomes a block of labelled cells.
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { region } from "./widgets.js";

const pageRows = 20;

/**
 * @template Row
 * @typedef {[title: string, cell: (row: Row) => Child | Child[], look?: "number" | "wide"]} Column
 */

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
export function table(columns, rows) {
  return h("div", { class: "rows" }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map(([title, , look]) => h("th", { scope: "col", class: look }, title)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, columns.map(([title, cell, look]) =>
      h("td", { class: look, "data-label": title }, cell(row))))))));
}

/** @type {(page: number, shown: number, hasNext: boolean, turn: (by: number) => void, size?: number) => Child} */
function pager(page, shown, hasNext, turn, size = pageRows) {
  // A button that is `disabled` would lose the focus at the last page.
  /** @type {(text: string, by: number, works: boolean) => HTMLElement} */
  const button = (text, by, works) =>
    h("button", { type: "button", "aria-disabled": `${!works}`, click: () => works && turn(by) }, text);
  const range = shown ? `${count(page * size + 1)}–${count(page * size + shown)}` : "";
  return (page > 0 || hasNext) &&
    h("nav", { class: "pager", "aria-label": "Pages of the list" },
      h("span", { class: "muted" }, range), button("Previous", -1, page > 0), button("Next", 1, hasNext));
}

/**
 * Pages through one of the API's lists, by its cursors.
 * @param {string} path
 * @param {Query} query
 * @param {AbortSignal} signal
 * @param {(items: any[], pager: Child) => Child[]} render
 * @param {number} seconds Between refreshes; 0 for none
 */
export function pagedList(path, query, signal, render, seconds = 0) {
  /** @type {(string | null)[]} The cursor of each page so far */
  const cursors = [null];
  let page = 0;
  const load = async () => ({
    at: page,
    list: /** @type {List<unknown>} */ (await get(path, { ...query, limit: pageRows, after: cursors[page] }, signal)),
  });
  const { element, refresh } = region(signal, load, ({ at, list }) => {
    cursors[at + 1] = list.next;
    return render(list.items, pager(at, list.items.length, list.next != null, (by) => {
      page = at + by;
      refresh();
    }));
  }, seconds);
  return element;
}

/**
 * Pages through rows that are all at hand. The page stays as the rows change.
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Child} none Shown in place of an empty table
 */
export function pagedRows(columns, none) {
  const size = 10;
  const element = h("div");
  let page = 0;
  /** @param {Row[]} rows */
  function show(rows) {
    page = Math.max(0, Math.min(page, Math.ceil(rows.length / size) - 1));
    const shown = rows.slice(page * size, (page + 1) * size);
    fill(element, rows.length ? table(columns, shown) : none,
      pager(page, shown.length, (page + 1) * size < rows.length, (by) => {
        page += by;
        show(rows);
      }, size));
    return element;
  }
  return { element, show };
}
