// The current results, by kernel, shape and device.
import { get, getClasses } from "./api.js";
import { fill, h, href } from "./dom.js";
import { rateOf, speedUp, timeOn } from "./format.js";
import { hasRoof, roofline } from "./roofline.js";
import { pagedList, table } from "./table.js";
import { badge, card, chips, empty, field, heading, keyChips, when } from "./widgets.js";

/** @type {Record<string, {label: string, example: string, suggest?: (signal: AbortSignal) => Promise<string[]>}>} */
const filters = {
  kernel: {
    label: "Kernel",
    example: "Name or id",
    suggest: async (signal) => (await get("v1/kernels", {}, signal)).items.map((/** @type {Kernel} */ k) => k.name),
  },
  shape: { label: "Shape", example: "M=1024,N=1024" },
  device: {
    label: "Device",
    example: "Id or class",
    suggest: async (signal) => (await getClasses(signal)).map((known) => known.class),
  },
};

/**
 * A form that puts those filters in the page's address.
 * @type {(page: string, names: string[], query: Record<string, string>, signal: AbortSignal) => HTMLElement}
 */
export function resultFilters(page, names, query, signal) {
  const inputs = names.map((name) => h("input", {
    name, type: "search", value: query[name], placeholder: filters[name].example, list: `known-${name}`,
    spellcheck: "false", autocomplete: "off", "data-key": name,
  }));
  const lists = names.map((name, i) => {
    const list = h("datalist", { id: `known-${name}` });
    // Typing works without suggestions, and the page's own list says what is wrong with the daemon.
    const suggest = () => filters[name].suggest?.(signal)
      .then((values) => fill(list, [...new Set(values)].map((value) => h("option", { value }))), () => {});
    inputs[i].addEventListener("focus", suggest, { once: true });
    return list;
  });
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    location.hash = href(page, "", Object.fromEntries(inputs.map((input) => [input.name, input.value.trim()])));
  };
  return h("form", { class: "filters", role: "search", submit },
    inputs.map((input) => field(filters[input.name].label, input)), lists, h("button", {}, "Filter"));
}

/** @type {import("./table.js").Column<Result>[]} */
export const measureColumns = [
  ["Configuration", (result) => chips(result.config), "wide"],
  ["Time", (result) => timeOn(result, result.time_ms), "number"],
  ["Speed-up", speedUp, "number"],
  ["Rate", rateOf, "number"],
  ["Tuned", (result) => when(result.created_at), "number"],
];

/** @type {import("./table.js").Column<Result>[]} */
const columns = [
  ["Kernel", (result) => [
    h("a", { class: "name", href: href("results", result.revision) }, result.name),
    result.stale && badge("stale"),
  ], "wide"],
  ["Shape", keyChips, "wide"],
  ["Device", (result) => h("span", { class: "device" }, result.device), "wide"],
  ...measureColumns,
];

/** @type {View} */
export function resultsView({ query, signal }) {
  const { kernel, shape, device } = query;
  const none = kernel || shape || device ? "No result matches these filters." : "Nothing has been tuned yet.";
  /** @type {(results: Result[], pager: Child) => Child[]} */
  const render = (results, pager) => [
    h("div", { class: "card" }, results.length ? table(columns, results) : empty(none), pager),
    results.some(hasRoof) &&
      card("Roofline", "The measured results above, each under the limits of its own device.", roofline(results)),
  ];
  return [
    heading("Results", "The configurations that lookups get, newest first."),
    resultFilters("results", ["kernel", "shape", "device"], query, signal),
    pagedList("v1/results", { kernel, shape, device, order: "newest" }, signal, render),
  ];
}
