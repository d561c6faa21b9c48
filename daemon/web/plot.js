// What all plots share: fitting the page, axes, and a cursor for the pointer and the arrow keys.
// Colours come from plot.css, so a change of theme needs no new drawing.
import { fill, h } from "./dom.js";
import { clipped } from "./format.js";
import { empty } from "./widgets.js";

/**
 * Something that the cursor can rest on. It is at the last of its points, and is found by any.
 * @typedef {{points: number[][], lines: string[], outline?: string, href?: string}} Mark
 */

/**
 * Draws into a D3 selection, and gives its marks in the keyboard's order; or says why it cannot.
 * @typedef {(svg: any, width: number, height: number) => Mark[] | string} Drawing
 */

const reach = 36; // of the pointer, in pixels

export class Plot {
  /**
   * @param {string} label
   * @param {number} height
   * @param {Drawing} drawing
   */
  constructor(label, height, drawing) {
    this.height = height;
    this.drawing = drawing;
    this.leastWidth = 0;
    /** @type {Mark[]} */
    this.marks = [];
    this.at = -1;
    this.canvas = h("div");
    this.tip = h("div", { class: "tip", role: "status" });
    this.element = h("div", {
      class: "plot", tabindex: 0, role: "application", "aria-roledescription": "plot",
      "aria-label": `${label}. The arrow keys move through its points.`,
      keydown: (/** @type {KeyboardEvent} */ event) => this.onKey(event),
      pointermove: (/** @type {PointerEvent} */ event) => this.point(this.nearest(event)),
      click: (/** @type {MouseEvent} */ event) => this.follow(this.nearest(event)),
      mouseleave: () => this.point(-1),
      blur: () => this.point(-1),
    }, this.canvas, this.tip);
    this.width = 0;
    // In the next frame, since drawing changes the height that is being observed.
    new ResizeObserver(() => requestAnimationFrame(() => this.element.clientWidth !== this.width && this.draw()))
      .observe(this.element);
  }

  draw() {
    this.width = this.element.clientWidth;
    if (!this.width) return;
    if (typeof d3 === "undefined") {
      fill(this.canvas, empty("This tunerd was built without D3, so it has no plots."));
      return;
    }
    const width = Math.max(this.width, this.leastWidth);
    const svg = d3.create("svg").attr("width", width).attr("height", this.height).attr("aria-hidden", "true");
    const marks = this.drawing(svg, width, this.height);
    this.marks = typeof marks === "string" ? [] : marks;
    this.outline = svg.append("path").attr("class", "outline");
    this.ring = svg.append("circle").attr("class", "ring");
    fill(this.canvas, typeof marks === "string" ? empty(marks) : svg.node());
    this.element.tabIndex = this.marks.length ? 0 : -1;
    this.point(Math.min(this.at, this.marks.length - 1));
  }

  /** @param {MouseEvent} event */
  nearest({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    let found = -1;
    let least = reach;
    this.marks.forEach(({ points }, index) => {
      for (const [x, y] of points) {
        const distance = Math.hypot(left + x - clientX, top + y - clientY);
        if (distance < least) [found, least] = [index, distance];
      }
    });
    return found;
  }

  /**
   * Moves the cursor to a mark, or hides it.
   * @param {number} index
   */
  point(index) {
    this.at = index;
    const mark = this.marks[index];
    const [x, y] = mark?.points[mark.points.length - 1] ?? [0, 0];
    this.ring?.attr("cx", x).attr("cy", y).attr("r", mark ? 7 : 0);
    this.outline?.attr("d", mark?.outline ?? null);
    const lines = mark?.lines.map((line) => clipped(line, 200)) ?? [];
    if (lines.join("") !== this.tip.textContent) fill(this.tip, lines.map((line) => h("p", {}, line)));
    const { offsetWidth: width, offsetHeight: height } = this.tip;
    const least = this.element.scrollLeft;
    this.tip.style.left = `${Math.max(least, Math.min(x - width / 2, least + this.width - width))}px`;
    this.tip.style.top = `${y > height + 14 ? y - height - 14 : y + 14}px`;
  }

  /** @param {number} index */
  follow(index) {
    this.point(index);
    const address = this.marks[index]?.href;
    if (address) location.hash = address;
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const last = this.marks.length - 1;
    const [before, after] = [Math.max(this.at - 1, 0), Math.min(this.at + 1, last)];
    /** @type {Record<string, number>} */
    const moves = { ArrowLeft: before, ArrowUp: before, ArrowRight: after, ArrowDown: after, Home: 0, End: last, Escape: -1 };
    if (event.key === "Enter") this.follow(this.at);
    if (!(event.key in moves) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.point(moves[event.key]);
  }
}

export const margin = { top: 24, right: 16, bottom: 38, left: 62 };

/**
 * A logarithmic scale with some room beyond the values.
 * @type {(values: number[], range: number[]) => any}
 */
export function logScale(values, range) {
  const [least, most] = d3.extent(values);
  const room = Math.max((most / least) ** 0.06, 1.04);
  return d3.scaleLog().domain([least / room, most * room]).range(range);
}

/**
 * Round values for a logarithmic scale, which D3 gives too many of or none.
 * @type {(scale: any, most: number) => number[]}
 */
export function logTicks(scale, most) {
  const [low, high] = scale.domain();
  if (high / low < 5) return d3.ticks(low, high, most - 1);
  /** @type {(digits: number[], step: number) => number[]} */
  const ticks = (digits, step) => d3.range(Math.floor(Math.log10(low)), Math.log10(high), step)
    .flatMap((/** @type {number} */ power) => digits.map((digit) => digit * 10 ** power))
    .filter((/** @type {number} */ tick) => tick >= low && tick <= high);
  return [ticks([1, 2, 5], 1), ticks([1, 3], 1)].find(({ length }) => length <= most) ??
    ticks([1], Math.ceil(Math.log10(high / low) / most));
}

/**
 * A tick needs no trailing zeros.
 * @param {string} text
 */
export const bare = (text) => text.replace(/(\.\d*?[1-9])0+\b|\.0+\b/, "$1");

/** @typedef {{scale: any, title: string, ticks: number[], text: (value: number) => string}} Ruler */

/**
 * Draws both axes, with a line across for each tick of `y`.
 * @type {(svg: any, x: Ruler, y: Ruler) => void}
 */
export function drawAxes(svg, x, y) {
  const [left, right] = x.scale.range();
  const [bottom] = y.scale.range();
  /** @type {(make: any, ruler: Ruler) => any} */
  const axis = (make, { scale, ticks, text }) =>
    make(scale).tickValues(ticks).tickFormat((/** @type {number} */ tick) => bare(text(tick))).tickPadding(8);
  svg.append("g").attr("class", "axis grid").attr("transform", `translate(${left},0)`)
    .call(axis(d3.axisLeft, y).tickSize(left - right));
  svg.append("g").attr("class", "axis").attr("transform", `translate(0,${bottom})`)
    .call(axis(d3.axisBottom, x).tickSize(0));
  svg.append("text").attr("class", "title").attr("y", 11).text(y.title);
  svg.append("text").attr("class", "title").attr("text-anchor", "end").attr("x", right).attr("y", bottom + 34).text(x.title);
}

/** @type {(svg: any, marks: Mark[], look: string, radius: number) => any} */
export function drawDots(svg, marks, look, radius) {
  return svg.append("g").selectAll("circle").data(marks).join("circle").attr("class", look).attr("r", radius)
    .attr("cx", (/** @type {Mark} */ { points }) => points[0][0])
    .attr("cy", (/** @type {Mark} */ { points }) => points[0][1]);
}

/** @param {[look: string, text: string][]} entries */
export function legend(...entries) {
  return h("ul", { class: "legend" }, entries.map(([look, text]) => h("li", { class: look }, text)));
}
