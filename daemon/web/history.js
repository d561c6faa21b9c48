// The times of a key's results, in the order that they came.
import { href } from "./dom.js";
import { duration, pairs } from "./format.js";
import { Plot, drawAxes, drawDots, margin } from "./plot.js";

/** @param {Result[]} history Measured results, newest first */
export function historyPlot(history) {
  const results = history.filter((result) => result.time_ms).reverse();
  return new Plot("The time of each result", 200, (svg, width, height) => {
    if (results.length === 0) return "No result has a time.";
    const x = d3.scaleLinear().domain([-0.5, results.length - 0.5]).range([margin.left, width - margin.right]);
    const most = Math.max(...results.map((result) => result.ci95_ms?.[1] ?? Number(result.time_ms)));
    const y = d3.scaleLinear().domain([0, most * 1.1]).range([height - margin.bottom, margin.top]);
    drawAxes(svg,
      { scale: x, title: "Revision", ticks: x.ticks(width / 90).filter(Number.isInteger), text: (i) => `${results[i].revision}` },
      { scale: y, title: "Time", ticks: y.ticks(4), text: (ms) => (ms ? duration(ms) : "0") });
    const marks = results.map((result, i) => ({
      points: [[x(i), y(result.time_ms)]],
      lines: [`${duration(result.time_ms)}, ${new Date(result.created_at).toLocaleString()}`, pairs(result.config).join("  ")],
      href: href("results", result.revision),
    }));
    results.forEach(({ ci95_ms: interval }, i) =>
      interval && svg.append("path").attr("class", "whisker").attr("d", `M${x(i)},${y(interval[0])}V${y(interval[1])}`));
    svg.append("path").attr("class", "line").attr("d", d3.line()(marks.map(({ points }) => points[0])));
    drawDots(svg, marks, "record", 4);
    return marks;
  }).element;
}
