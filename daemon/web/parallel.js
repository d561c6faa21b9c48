// Parallel coordinates: a line for each trial, through its values and on to its time.
import { h } from "./dom.js";
import { clipped, count } from "./format.js";
import { Plot, bare, logScale, logTicks } from "./plot.js";
import { choice, field, offer } from "./widgets.js";

/** @typedef {import("./space.js").Space} Space */
/** @typedef {{name: string, scale: any, ticks: Value[], text: (value: any) => string, of: (trial: any) => Value}} Post */

const mostLines = 1000;
const mostTicks = 12;
const axisWidth = 84;
const inset = { top: 34, bottom: 12, left: 66, right: 62 };

/** @type {(space: Space, height: number) => Post[]} */
function postsOf(space, height) {
  const range = [height - inset.bottom, inset.top];
  const times = logScale([space.value(space.best), space.value(space.worst)], range);
  return [
    ...space.axes.map(({ name, values, of }) => ({
      name, of,
      scale: d3.scalePoint().domain(values).range(range).padding(0.15),
      ticks: values.filter((_, i) => i % Math.ceil(values.length / mostTicks) === 0),
      text: (/** @type {Value} */ value) => clipped(`${value}`, 8),
    })),
    { name: space.measure, of: (trial) => space.value(trial.time_ms), scale: times, ticks: logTicks(times, 6),
      text: (value) => bare(space.text(value)) },
  ];
}

/**
 * Draws an axis that can be dragged along to choose a stretch of it.
 * @type {(group: any, post: Post, isLast: boolean, chosen: Map<string, number[]>, onChange: () => void) => void}
 */
function drawPost(group, post, isLast, chosen, onChange) {
  const [bottom, top] = post.scale.range();
  group.append("g").attr("class", "axis post")
    .call((isLast ? d3.axisRight : d3.axisLeft)(post.scale).tickValues(post.ticks).tickFormat(post.text).tickSize(3).tickSizeOuter(0));
  group.append("text").attr("class", "title").attr("text-anchor", "middle").attr("y", 16)
    .text(clipped(post.name, 13)).append("title").text(post.name);
  const brush = d3.brushY().extent([[-10, top], [10, bottom]]);
  group.append("g").call(brush).call(brush.move, chosen.get(post.name) ?? null);
  brush.on("brush end", () => {
    if (d3.event.selection) chosen.set(post.name, d3.event.selection);
    else chosen.delete(post.name);
    onChange();
  });
}

export function parallelPlot() {
  /** @type {Space | undefined} */
  let space;
  /** @type {Map<string, number[]>} The stretch that is chosen of each axis, in pixels */
  const chosen = new Map();
  const share = choice({ change: () => plot.draw() },
    [["1", "All trials"], ["0.5", "The fastest half"], ["0.1", "The fastest tenth"]]);
  // What dragging along an axis does, for a keyboard.
  const only = choice({ change: () => plot.draw() }, []);
  /** @type {Map<string, (trial: Trial) => boolean>} By the text of each of its options */
  let conditions = new Map();
  const caption = h("p", { class: "muted" });

  /** @type {Plot} */
  const plot = new Plot("Each trial's values and time, fastest first", 300, (svg, width, height) => {
    if (!space?.ranked.length || !space.axes.length) return "This needs trials that differ in a parameter.";
    const { ranked } = space;
    const posts = postsOf(space, height);
    const x = d3.scaleLinear().domain([0, posts.length - 1]).range([inset.left, width - inset.right]);
    const layer = svg.append("g").attr("class", "threads");
    const marks = ranked.slice(0, mostLines).map((trial) => {
      const points = posts.map((post, i) => [x(i), post.scale(post.of(trial))]);
      const outline = d3.line().curve(d3.curveMonotoneX)(points);
      // Each goes under the last, so that the fastest lies on top.
      const path = layer.insert("path", ":first-child").attr("d", outline).style("--merit", space?.merit(trial.time_ms));
      return { trial, points, outline, path, lines: space?.describe(trial) ?? [] };
    });
    const select = () => {
      const kept = marks.filter(({ trial, points, path }, rank) => {
        const isWanted = conditions.get(only.value)?.(trial) ?? true;
        const isKept = isWanted && rank < ranked.length * Number(share.value) && posts.every((post, i) => {
          const [top, bottom] = chosen.get(post.name) ?? [0, height];
          return points[i][1] >= top && points[i][1] <= bottom;
        });
        path.classed("dim", !isKept);
        return isKept;
      });
      caption.textContent = `${count(kept.length)} of ${count(ranked.length)} timed trials`;
      return (plot.marks = kept);
    };
    posts.forEach((post, i) =>
      drawPost(svg.append("g").attr("transform", `translate(${x(i)},0)`), post, i === posts.length - 1, chosen, select));
    return select();
  });

  return {
    element: h("div", {}, h("div", { class: "options" }, field("Show", share), field("With", only), caption), plot.element),
    /** @param {Space} latest */
    show(latest) {
      space = latest;
      conditions = new Map(latest.axes.flatMap(({ name, values, of }) =>
        values.map((value) => [`${name}=${value}`, (/** @type {Trial} */ trial) => of(trial) === value])));
      // A list that is open would close if it were made again. Values only ever come.
      if (only.length !== conditions.size + 1)
        offer(only, [["", "Any values"], ...[...conditions.keys()].map((text) => [text])]);
      plot.leastWidth = space.axes.length * axisWidth + inset.left + inset.right;
      plot.draw();
    },
  };
}
