// Each trial's time in the order of the search, under the line of the best so far.
import { h } from "./dom.js";
import { count } from "./format.js";
import { Plot, drawAxes, drawDots, legend, logScale, logTicks, margin } from "./plot.js";

/** @typedef {import("./space.js").Space} Space */

/** @type {(space: Space) => import("./plot.js").Drawing} */
const drawing = (space) => (svg, width, height) => {
  const tried = space.trials.filter((trial) => trial.status !== "pruned");
  if (space.ranked.length === 0) return "No trial has a time.";
  const last = tried[tried.length - 1].number + 1;
  const x = d3.scaleLinear().domain([0.5, Math.max(last, 5) + 0.5]).range([margin.left, width - margin.right]);
  const y = logScale([space.value(space.best), space.value(space.worst)], [height - margin.bottom, margin.top]);
  drawAxes(svg,
    { scale: x, title: "Trial", ticks: x.ticks(width / 90).filter(Number.isInteger), text: count },
    { scale: y, title: space.measure, ticks: logTicks(y, 6), text: (value) => space.text(value) });

  let best = Infinity;
  const marks = tried.map((trial) => {
    const time = (trial.status === "ok" && trial.time_ms) || Infinity;
    const kind = time === Infinity ? "failed" : time < best ? "record" : "trial";
    best = Math.min(best, time);
    const top = kind === "failed" ? margin.top - 4 : y(space.value(time));
    return { kind, points: [[x(trial.number + 1), top]], lines: space.describe(trial) };
  });
  /** @param {string} kind */
  const only = (kind) => marks.filter((mark) => mark.kind === kind);
  const steps = [...only("record").map(({ points }) => points[0]), [x(last), y(space.value(best))]];
  drawDots(svg, only("trial"), "trial", tried.length > 300 ? 2 : 3);
  drawDots(svg, only("failed"), "failed", 3);
  svg.append("path").attr("class", "line").attr("d", d3.line().curve(d3.curveStepAfter)(steps));
  drawDots(svg, only("record"), "record", 4);
  return marks;
};

export function convergencePlot() {
  const plot = new Plot("The time of each trial", 280, () => "No trial has a time.");
  return {
    element: h("div", {}, plot.element, legend(["record", "Best so far"], ["trial", "Trial"], ["failed", "Failed"])),
    /** @param {Space} space */
    show(space) {
      plot.drawing = drawing(space);
      plot.draw();
    },
  };
}
