// One result, and those that its key has had.
import { get } from "./api.js";
import { fill, h, href } from "./dom.js";
import { absent, duration, figure, isEmulated, rateOf, speedUp } from "./format.js";
import { historyPlot } from "./history.js";
import { tuneAddress } from "./misses.js";
import { measureColumns } from "./results.js";
import { roofline } from "./roofline.js";
import { pagedRows } from "./table.js";
import { badge, card, chips, empty, facts, heading, keyChips, region, tiles, when } from "./widgets.js";

const mostHistory = 1000;

export const emulationNotice = () =>
  h("p", { class: "notice warn" }, "This device is emulated. It shows that the code is right, and nothing of its speed.");

/** @type {(result: Result) => Parameters<typeof tiles>[0]} */
export function resultFigures(result) {
  if (isEmulated(result)) return [["Time", "emulated"], ["Speed-up", absent], ["Rate", absent]];
  const { ci95_ms: interval, default_time_ms: untuned, gbps } = result;
  return [
    ["Time", duration(result.time_ms), interval && `95%: ${interval.map(duration).join(" to ")}`],
    ["Speed-up", speedUp(result), untuned != null && `over the default's ${duration(untuned)}`],
    ["Rate", rateOf(result), gbps != null && `${figure(gbps)} GB/s`],
  ];
}

/** @param {Result} result */
export function resultFacts(result) {
  const warnings = [result.measurement?.warning, ...(result.verification?.warnings ?? [])].filter(Boolean);
  return facts([
    ["Configuration", chips(result.config)],
    ["Schedule", Object.keys(result.schedule ?? {}).length > 0 && chips(result.schedule)],
    ["Outputs", result.verified ? "Verified" : "Not verified"],
    ["Imported from", result.imported?.format],
    ["Warnings", warnings.join("; ")],
    ["Cache", result.cache],
    ["Environment", result.environment],
    ["Kernel id", h("code", { title: result.kernel }, result.kernel.slice(0, 16))],
    ["Revision", `${result.revision}`],
  ]);
}

/** @type {import("./table.js").Column<Result>[]} */
const historyColumns = [
  ["Revision", (result) => [
    h("a", { href: href("results", result.revision) }, `${result.revision}`),
    result.current && badge("current"),
  ]],
  ["Environment", (result) => h("span", { class: "muted" }, result.environment || absent), "wide"],
  ...measureColumns,
];

/** @type {(result: Result, history: Result[]) => Child[]} */
function details(result, history) {
  return [
    isEmulated(result) && emulationNotice(),
    tiles([...resultFigures(result), ["Results", `${history.length}`, "for this key"]]),
    h("div", { class: "pair" },
      card("Result", "", resultFacts(result)),
      card("Roofline", "Its rate, under the limits of memory and arithmetic.", roofline([result]))),
    card("History", "The time of each result that this key has had.",
      !isEmulated(result) && history.length > 1 && historyPlot(history),
      pagedRows(historyColumns, null).show(history)),
  ];
}

/** @type {View} */
export function resultView({ id, signal }) {
  const top = h("div", {}, heading("Result", `Revision ${id}`));
  /** @returns {Promise<List<Result>>} */
  const load = () => get("v1/results", { history_of: id, order: "newest", limit: mostHistory }, signal);
  const { element } = region(signal, load, ({ items }) => {
    const result = items.find(({ revision }) => `${revision}` === id) ?? items[0];
    if (!result) return empty("There is no such result.");
    const state = result.current ? (result.stale ? "stale" : "current") : "superseded";
    fill(top, heading(result.name,
      [badge(state), keyChips(result), h("span", { class: "device" }, result.device), when(result.created_at)],
      result.job && h("a", { class: "button", href: href("jobs", result.job) }, "See its job"),
      h("a", { class: "button", href: tuneAddress(result, true) }, "Tune again")));
    return details(result, items);
  });
  return [top, element];
}
