// One job, followed live through its stream of events.
import { Problem, call, get, isPassing, readEvents, rest } from "./api.js";
import { convergencePlot } from "./convergence.js";
import { fill, h, href } from "./dom.js";
import { absent, clipped, count, duration, isEmulated, spaced, timeOn } from "./format.js";
import { heatMap } from "./heatmap.js";
import { progressBar, trialCount } from "./jobs.js";
import { parallelPlot } from "./parallel.js";
import { emulationNotice, resultFacts, resultFigures } from "./result.js";
import { roofline } from "./roofline.js";
import { Space } from "./space.js";
import { pagedRows, table } from "./table.js";
import { badge, card, chips, choice, empty, failure, field, heading, keyChips, loading, tiles, when } from "./widgets.js";

const redrawMs = 400;
const explainMs = 3000;
const reconnectSeconds = 2;

/** @param {Job} job */
function figures(job) {
  const tally = Object.entries(job.counts).map(([status, number]) => `${count(number)} ${spaced(status)}`).join(" · ");
  const elapsed = job.started_at && duration(Math.max(0, Date.parse(job.ended_at ?? new Date().toISOString()) - Date.parse(job.started_at)));
  /** @type {[string, string, Child]} */
  const trials = ["Trials", count(trialCount(job)), job.ended_at && elapsed ? `${tally} in ${elapsed}` : tally];
  if (job.result) return tiles([...resultFigures(job.result), trials]);
  return tiles([
    ["Best so far", timeOn(job, job.progress.best_ms)],
    ["Phase", job.state === "running" ? job.progress.phase : job.state, job.state === "running" && progressBar(job)],
    ["Elapsed", elapsed ?? absent],
    trials,
  ]);
}

/** @param {Explanation} explanation */
function influence({ parameters }) {
  if (parameters.length === 0) return empty("The trials do not tell yet.");
  return table([
    ["Parameter", ({ name }) => h("code", {}, name), "wide"],
    ["In the fastest trial", ({ best }) => clipped(`${best ?? "default"}`, 16), "number"],
    ["Share", ({ share }) => [`${Math.round(100 * share)}%`, h("progress", { value: share, "aria-hidden": "true" })], "number"],
  ], parameters.slice(0, 6));
}

/** @param {Explanation} explanation */
function failures({ reasons }) {
  return reasons.length > 0 && card("Trials that did not work", "", table([
    ["Status", ({ status }) => badge(status)],
    ["Trials", (reason) => count(reason.count), "number"],
    ["Reason", ({ reason }) => h("span", { class: "reason" }, reason), "wide"],
  ], reasons));
}

/** @type {Record<string, (space: Space) => Trial[]>} */
const orders = {
  "Fastest first": ({ ranked, trials }) => [...new Set([...ranked, ...trials])],
  "Newest first": ({ trials }) => [...trials].reverse(),
  "Failed only": ({ trials }) => trials.filter(({ status }) => status !== "ok" && status !== "pruned"),
};

class JobPage {
  /**
   * @param {string} id
   * @param {AbortSignal} signal
   */
  constructor(id, signal) {
    this.path = `v1/jobs/${id}`;
    this.signal = signal;
    /** @type {Job | undefined} */
    this.job = undefined;
    /** @type {Map<number, Trial>} A trial comes again if it is overturned. */
    this.trials = new Map();
    /** @type {string[]} The parameters, most important first */
    this.ranking = [];
    this.timer = this.drawnAt = this.explainedAt = 0;

    this.top = h("div", {}, heading("Job", id));
    this.notice = h("div");
    this.summary = h("div", { class: "stack" }, loading());
    this.convergence = convergencePlot();
    this.parallel = parallelPlot();
    this.heat = heatMap();
    this.influence = h("div");
    this.outcome = h("div", { class: "pair" });
    this.matters = card("What matters", "Each parameter's share of the differences between trials.", this.influence);
    this.findings = h("div", { class: "pair" }, this.matters);
    this.order = choice({ change: () => this.draw() }, Object.keys(orders).map((name) => [name]));
    this.rows = pagedRows(/** @type {import("./table.js").Column<Trial>[]} */ ([
      ["Trial", (trial) => count(trial.number + 1)],
      ["Status", (trial) => badge(trial.status)],
      ["Configuration", (trial) => [
        chips(trial.config, trial.schedule),
        trial.reason && h("p", { class: "muted reason" }, trial.reason),
      ], "wide"],
      ["Time", (trial) => this.job && timeOn(this.job.result ?? this.job, trial.time_ms), "number"],
    ]), empty("There is no such trial."));

    this.body = h("div", { class: "stack", hidden: true },
      h("div", { class: "pair" },
        card("Convergence", "Each trial, and the best so far.", this.convergence.element),
        card("Heat map", "The fastest trial at each pair of values, against the fastest of all.", this.heat.element)),
      card("Parallel coordinates", "Strong lines are the best. Drag along an axis to narrow them.", this.parallel.element),
      this.outcome,
      this.findings,
      card("Trials", "", h("div", { class: "options" }, field("Order", this.order)), this.rows.element));
  }

  /** Until the job ends. The stream starts from the first trial each time, so nothing is missed. */
  async follow() {
    fill(this.notice);
    while (!this.signal.aborted && !this.job?.ended_at) {
      try {
        await readEvents(`${this.path}/events`, this.signal, (name, data) => this.onEvent(name, data));
        if (!this.job?.ended_at) throw new Problem(0, "The daemon has stopped.");
      } catch (error) {
        if (!this.job) fill(this.summary);
        if (!isPassing(error)) {
          fill(this.notice, failure(error, h("button", { type: "button", click: () => this.follow() }, "Try again")));
          return;
        }
        fill(this.notice, failure(error, "Reconnecting…"));
        await rest(reconnectSeconds);
      }
    }
  }

  /**
   * @param {string} name
   * @param {any} data
   */
  onEvent(name, data) {
    if (name === "trial") this.trials.set(data.number, data);
    if (name === "job") this.job = data;
    if (this.notice.querySelector("[role=alert]")) fill(this.notice);
    this.timer ||= setTimeout(() => {
      this.timer = 0;
      this.draw();
    }, this.drawnAt + redrawMs - performance.now());
  }

  draw() {
    const { job } = this;
    if (!job || this.signal.aborted) return;
    const { result } = job;
    const space = new Space(job, [...this.trials.values()].sort((a, b) => a.number - b.number));
    fill(this.top, heading(job.name,
      [badge(job.state), keyChips({ ...job.request, shape: job.shape }), h("span", { class: "device" }, job.device),
        job.holder && h("span", {}, `on ${job.holder}`), when(job.created_at)],
      !job.ended_at && h("button", { type: "button", click: () => this.cancel() }, "Cancel job"),
      result && h("a", { class: "button", href: href("results", result.revision) }, "Result and history")));
    fill(this.summary,
      job.error && h("p", { class: "notice bad" }, job.error.detail),
      job.reason && h("p", { class: "notice warn" }, job.reason),
      isEmulated(result ?? job) && emulationNotice(),
      figures(job),
      !space.trials.length && h("div", { class: "card" }, empty(job.ended_at ? "This job has no trials." : "Waiting for the first trial.")));
    this.body.hidden = space.trials.length === 0;
    this.convergence.show(space);
    this.parallel.show(space);
    this.heat.show(space, this.ranking);
    this.rows.show(orders[this.order.value](space));
    if (result && !this.outcome.hasChildNodes())
      fill(this.outcome, card("Winner", job.language === "external" ? "" : "Chosen in a play-off, so it need not be the fastest single trial.", resultFacts(result)),
        card("Roofline", "The winner's rate, under the limits of memory and arithmetic.", roofline([result])));
    this.drawnAt = performance.now();
    if (job.ended_at || !this.explainedAt || this.drawnAt > this.explainedAt + explainMs) this.explain(space);
  }

  /** @param {Space} space */
  async explain(space) {
    const askedAt = (this.explainedAt = this.drawnAt);
    try {
      /** @type {Explanation} */
      const explanation = await get(`${this.path}/explanation`, {}, this.signal);
      if (askedAt !== this.explainedAt) return;
      fill(this.influence, influence(explanation));
      fill(this.findings, this.matters, failures(explanation));
      // While the job runs, the ranking would have the heat map change its axes under the reader.
      if (!this.job?.ended_at) return;
      this.ranking = explanation.parameters.filter(({ kind }) => kind === "config").map(({ name }) => name);
      this.heat.show(space, this.ranking);
    } catch (error) {
      fill(this.influence, failure(error));
    }
  }

  async cancel() {
    if (!confirm("Cancel this job, for everyone who waits for it?")) return;
    await call("DELETE", this.path).catch((error) => fill(this.notice, failure(error)));
  }
}

/** @type {View} */
export function jobView({ id, query, signal }) {
  const page = new JobPage(id, signal);
  page.follow();
  const cached = query.cached && h("p", { class: "notice" }, "A fresh result answered the request. This is the job that measured it.");
  return [page.top, page.notice, cached, page.summary, page.body];
}
