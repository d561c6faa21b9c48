// The lookups that found no fresh result, most wanted first.
import { h, href } from "./dom.js";
import { count } from "./format.js";
import { resultFilters } from "./results.js";
import { pagedList, table } from "./table.js";
import { badge, empty, heading, keyChips, when } from "./widgets.js";

/**
 * The form, filled in for that key.
 * @type {(key: Key, force?: boolean) => string}
 */
export function tuneAddress({ kernel, device, shape, types, pin, cache, workload }, force = false) {
  const request = { kernel, device, shape, types, pin, cache, workload, force };
  return href("submit", "", { request: JSON.stringify(request) });
}

/** @param {Miss} miss */
function remedy(miss) {
  if (miss.job) return h("a", { href: href("jobs", miss.job) }, "See its job");
  return h("a", { href: tuneAddress(miss), "aria-label": `Tune ${miss.name}` }, "Tune");
}

/** @type {(misses: Miss[], pager: Child) => Child[]} */
function render(misses, pager) {
  const most = Math.max(...misses.map((miss) => miss.count));
  /** @type {import("./table.js").Column<Miss>[]} */
  const columns = [
    ["Kernel", (miss) => [
      h("span", { class: "name" }, miss.name),
      miss.stale && badge("stale"),
      miss.refusal && h("p", { class: "muted" }, miss.refusal),
    ], "wide"],
    ["Shape", keyChips, "wide"],
    ["Device", (miss) => h("span", { class: "device" }, miss.device), "wide"],
    ["Lookups", (miss) => [count(miss.count), h("progress", { max: most, value: miss.count, "aria-hidden": "true" })], "number"],
    ["Last wanted", (miss) => when(miss.last_at), "number"],
    ["Action", remedy, "number"],
  ];
  return [h("div", { class: "card" }, misses.length ? table(columns, misses) : empty("No lookup has missed."), pager)];
}

/** @type {View} */
export function missesView({ query, signal }) {
  const { kernel, device } = query;
  return [
    heading("Misses", "What programs looked up and found no fresh result for, most wanted first."),
    resultFilters("misses", ["kernel", "device"], query, signal),
    pagedList("v1/misses", { kernel, device }, signal, render, 10),
  ];
}
