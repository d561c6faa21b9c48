// A job's trials as points in its space, which is what its plots share.
import { duration, isEmulated, pairs, ratio, spaced } from "./format.js";

/** @typedef {Trial & {time_ms: number}} Timed */
/** @typedef {{name: string, values: Value[], of: (trial: Trial) => Value}} Axis */

/** Stands for a name that a trial's configuration or schedule lacks. */
const unset = "default";

/**
 * Numbers in order, before any words.
 * @type {(a: Value, b: Value) => number}
 */
function byValue(a, b) {
  if (typeof a === "number") return typeof b === "number" ? a - b : -1;
  return typeof b === "number" ? 1 : `${a}`.localeCompare(`${b}`);
}

/**
 * The names whose values differ among the trials.
 * @type {(trials: Trial[], kind: "config" | "schedule") => Axis[]}
 */
function axesOf(trials, kind) {
  const names = new Set(trials.flatMap((trial) => Object.keys(trial[kind] ?? {})));
  return [...names].map((name) => {
    /** @param {Trial} trial */
    const of = ({ [kind]: values = {} }) => (Object.keys(values).includes(name) ? values[name] : unset);
    return { name, of, values: [...new Set(trials.map(of))].sort(byValue) };
  }).filter((axis) => axis.values.length > 1);
}

export class Space {
  /**
   * @param {Job} job
   * @param {Trial[]} trials By number
   */
  constructor(job, trials) {
    this.trials = trials;
    /** The trials that worked, fastest first */
    this.ranked = /** @type {Timed[]} */ (trials.filter((trial) => trial.status === "ok" && trial.time_ms))
      .sort((a, b) => a.time_ms - b.time_ms);
    this.best = this.ranked[0]?.time_ms ?? 1;
    this.worst = this.ranked[this.ranked.length - 1]?.time_ms ?? 1;
    this.axes = [...axesOf(trials, "config"), ...axesOf(trials, "schedule")];
    // The search does go by an emulator's times, so its course is shown, as costs with no unit.
    this.isEmulated = isEmulated(job.result ?? job);
    this.measure = this.isEmulated ? "Emulated cost" : "Time";
  }

  /**
   * A trial's time as the plots place it.
   * @param {number} ms
   */
  value(ms) {
    return this.isEmulated ? ms / this.best : ms;
  }

  /** @param {number} value */
  text(value) {
    return this.isEmulated ? ratio(value) : duration(value);
  }

  /**
   * From 1 for the fastest down to 0, spent mostly on the differences near the best.
   * @param {number} ms
   * @param {number} slowest Of the times that are compared
   */
  merit(ms, slowest = this.worst) {
    const span = Math.log(Math.min(Math.max(slowest / this.best, 1.1), 4));
    return Math.max(0, 1 - Math.log(ms / this.best) / span) ** 1.5;
  }

  /** @param {Trial} trial */
  describe(trial) {
    const outcome = trial.status === "ok" && trial.time_ms
      ? `${this.measure.toLowerCase()} ${this.text(this.value(trial.time_ms))}`
      : spaced(trial.status);
    return [`Trial ${trial.number + 1}: ${outcome}`, pairs(trial.config, trial.schedule).join("  ")];
  }
}
