// Two parameters against each other. It is a real table, so a screen reader can walk through it.
import { fill, h } from "./dom.js";
import { clipped, ratio } from "./format.js";
import { choice, empty, field } from "./widgets.js";

/** @typedef {import("./space.js").Space} Space */
/** @typedef {import("./space.js").Axis} Axis */

const mostValues = 16;

/**
 * Of a long axis, the values that the fastest trials have.
 * @type {(space: Space, axis: Axis) => Value[]}
 */
function shownValues(space, axis) {
  const kept = [...new Set([...space.ranked.map(axis.of), ...axis.values])].slice(0, mostValues);
  return axis.values.filter((value) => kept.includes(value));
}

/** @typedef {{fastest?: import("./space.js").Timed, other?: Trial}} Cell */

/** @type {(space: Space, cell: Cell, slowest: number) => HTMLElement} */
function drawCell(space, { fastest, other }, slowest) {
  if (!fastest) {
    if (!other) return h("td", { class: "untried", "aria-label": "not tried" });
    return h("td", { class: "unusable", title: other.reason }, other.status === "pruned" ? "pruned" : "failed");
  }
  const merit = space.merit(fastest.time_ms, slowest);
  const look = `${merit > 0.6 ? "strong" : ""} ${fastest === space.ranked[0] ? "best" : ""}`;
  const element = h("td", { class: look, title: space.describe(fastest).join("\n") }, ratio(fastest.time_ms / space.best));
  // The shades skip the middle, where neither colour of text could be read.
  element.style.setProperty("--merit", `${merit > 0.6 ? 0.55 + 0.45 * merit : 0.75 * merit}`);
  return element;
}

/** @type {(space: Space, across: Axis, down: Axis) => HTMLElement} */
function grid(space, across, down) {
  const columns = shownValues(space, across);
  const isFlat = across === down;
  /** @type {(value: Value, scope: string) => HTMLElement} */
  const header = (value, scope) => h("th", { scope, title: `${value}` }, clipped(`${value}`, 12));
  const rowValues = isFlat ? [""] : shownValues(space, down).reverse();
  const cells = rowValues.map((row) => columns.map((column) => {
    /** @param {Trial} trial */
    const isHere = (trial) => across.of(trial) === column && (isFlat || down.of(trial) === row);
    return { fastest: space.ranked.find(isHere), other: space.trials.find(isHere) };
  }));
  const slowest = Math.max(...cells.flat().map(({ fastest }) => fastest?.time_ms ?? 0));
  const rows = rowValues.map((row, i) =>
    h("tr", {}, header(row, "row"), cells[i].map((cell) => drawCell(space, cell, slowest))));
  const table = h("table", { "aria-label": `${down.name} by ${across.name}` },
    h("thead", {}, h("tr", {}, h("th"), columns.map((value) => header(value, "col")))), h("tbody", {}, rows));
  table.style.setProperty("--columns", `${columns.length}`);
  return table;
}

export function heatMap() {
  const options = h("div", { class: "options" });
  const content = h("div", { class: "heat", tabindex: 0, role: "group", "aria-label": "Heat map" });
  /** @type {(string | undefined)[]} The names that the reader chose for the columns and the rows */
  const picked = [];
  let offered = "";

  /** @type {(space: Space, ranking: string[]) => void} */
  const show = (space, ranking) => {
    latest = () => show(space, ranking);
    const { axes } = space;
    /** @type {(names: (string | undefined)[], taken?: Axis) => Axis | undefined} */
    const first = (names, taken) =>
      names.map((name) => axes.find((axis) => axis.name === name && axis !== taken)).find(Boolean);
    const preferred = [...ranking, ...axes.map((axis) => axis.name)];
    const across = first([picked[0], ...preferred]);
    if (!across || space.ranked.length === 0) {
      fill(content, empty("This needs trials that differ in a parameter."));
      return;
    }
    const down = first([picked[1]]) ?? first(preferred, across) ?? across;
    const names = axes.map(({ name }) => [name]);
    // A list that is open would close if it were made again.
    const state = JSON.stringify([names, across.name, down.name]);
    if (state !== offered)
      fill(options, [across, down].map((axis, i) => field(["Columns", "Rows"][i], choice({
        "data-key": `axis-${i}`,
        change: (/** @type {{target: HTMLSelectElement}} */ { target }) => {
          picked[i] = target.value;
          latest();
        },
      }, names, axis.name))));
    offered = state;
    fill(content, grid(space, across, down));
  };
  let latest = () => {};
  return { element: h("div", {}, options, content), show };
}
