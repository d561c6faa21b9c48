// Results' rates against their arithmetic intensity, under what their devices can do.
import { href } from "./dom.js";
import { figure, isEmulated, pairs, rate } from "./format.js";
import { Plot, drawAxes, drawDots, logScale, logTicks, margin } from "./plot.js";
import { empty } from "./widgets.js";

/** @param {Result} result */
export function hasRoof(result) {
  return !isEmulated(result) && Boolean(result.gflops && result.gbps && result.peak?.gflops && result.peak.gbps);
}

/** @param {Result} result One that has a roof */
function measure(result) {
  const [gflops, gbps, compute, bandwidth] =
    [result.gflops, result.gbps, result.peak?.gflops, result.peak?.gbps].map(Number);
  const intensity = gflops / gbps;
  const ridge = compute / bandwidth;
  const share = gflops / Math.min(compute, intensity * bandwidth);
  const lines = [
    `${result.name}: ${rate(gflops)}`,
    pairs(result.shape, result.types).join("  "),
    `${Math.round(100 * share)}% of the limit of ${intensity < ridge ? "memory" : "arithmetic"} on ${result.device}`,
  ];
  return { result, gflops, compute, bandwidth, intensity, ridge, share, lines };
}

/** @typedef {ReturnType<typeof measure>} Point */

/**
 * Names the one roof's two parts, and the share that is reached.
 * @type {(svg: any, point: Point, x: any, y: any) => void}
 */
function annotate(svg, point, x, y) {
  const [[left, right], [least]] = [x.range(), x.domain()];
  const start = y(least * point.bandwidth);
  const degrees = (Math.atan2(y(point.compute) - start, x(point.ridge) - left) * 180) / Math.PI;
  const label = () => svg.append("text").attr("class", "label");
  label().attr("text-anchor", "end").attr("x", right).attr("y", y(point.compute) - 8).text(rate(point.compute));
  label().attr("transform", `translate(${left},${start}) rotate(${degrees})`).attr("x", 22).attr("y", -7)
    .text(`${figure(point.bandwidth)} GB/s`);
  label().attr("text-anchor", "middle").attr("x", x(point.intensity)).attr("y", y(point.gflops) + 22)
    .text(`${Math.round(100 * point.share)}% of the limit`);
}

/** @param {Result[]} results */
export function roofline(results) {
  const points = results.filter(hasRoof).map(measure).sort((a, b) => a.intensity - b.intensity);
  if (points.length === 0)
    return empty(results.some(isEmulated) ? "An emulated device has no speed to plot." : "This needs a result with rates and peaks.");

  return new Plot("Rate against arithmetic intensity", 280, (svg, width, height) => {
    const x = logScale(points.flatMap((p) => [p.intensity / 3, p.intensity * 3, p.ridge / 8, p.ridge * 4]),
      [margin.left, width - margin.right]);
    const [least, most] = x.domain();
    const y = logScale(points.flatMap((p) => [p.gflops / 2, p.gflops, least * p.bandwidth, p.compute * 1.3]),
      [height - margin.bottom, margin.top]);
    drawAxes(svg,
      { scale: x, title: "FLOP per byte", ticks: logTicks(x, width / 70), text: figure },
      { scale: y, title: "GFLOP/s", ticks: logTicks(y, 6), text: figure });
    const marks = points.map((p) => ({
      points: [[x(p.intensity), y(p.gflops)]],
      lines: p.lines,
      outline: d3.line()([[least, least * p.bandwidth], [p.ridge, p.compute], [most, p.compute]].map(([i, r]) => [x(i), y(r)])),
      href: href("results", p.result.revision),
    }));
    for (const { outline } of marks) svg.append("path").attr("class", marks.length > 1 ? "roof faint" : "roof").attr("d", outline);
    drawDots(svg, marks, "record", 5);
    if (points.length === 1) annotate(svg, points[0], x, y);
    return marks;
  }).element;
}
