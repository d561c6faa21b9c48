// The list of jobs.
import { h, href } from "./dom.js";
import { count, timeOn } from "./format.js";
import { pagedList, table } from "./table.js";
import { badge, empty, heading, keyChips, when } from "./widgets.js";

const states = ["queued", "running", "done", "failed", "cancelled"];

/** @param {Job} job */
export function progressBar({ progress: { trials, planned } }) {
  return h("progress", { max: planned || null, value: planned ? trials : null, "aria-label": "Trials done" });
}

/** @param {Job} job */
export const trialCount = (job) => Object.values(job.counts).reduce((sum, more) => sum + more, 0);

/** @type {import("./table.js").Column<Job>[]} */
export const jobSubject = [
  ["Kernel", (job) => h("a", { class: "name", href: href("jobs", job.id) }, job.name), "wide"],
  ["Shape", (job) => keyChips({ ...job.request, shape: job.shape }), "wide"],
  ["Device", (job) => h("span", { class: "device" }, job.device), "wide"],
];

/** @type {import("./table.js").Column<Job>[]} */
export const jobColumns = [
  ...jobSubject,
  ["State", (job) => badge(job.state)],
  ["Trials", (job) => count(trialCount(job)), "number"],
  ["Best", (job) => timeOn(job.result ?? job, job.result?.time_ms ?? job.progress.best_ms), "number"],
  ["Submitted", (job) => when(job.created_at), "number"],
];

export const submitLink = () => h("a", { class: "button primary", href: href("submit") }, "Tune a kernel");

/** @type {View} */
export function jobsView({ query: { state = "" }, signal }) {
  const filters = ["", ...states].map((name) =>
    h("a", { href: href("jobs", "", { state: name }), "aria-current": `${name === state}` }, name || "all"));
  /** @type {(jobs: Job[], pager: Child) => Child[]} */
  const render = (jobs, pager) => [
    h("div", { class: "card" },
      jobs.length ? table(jobColumns, jobs) : empty(state ? `No job is ${state}.` : "No job has been submitted."),
      pager),
  ];
  return [
    heading("Jobs", "Every search, newest first.", submitLink()),
    h("nav", { class: "segments", "aria-label": "State" }, filters),
    pagedList("v1/jobs", { state }, signal, render, 3),
  ];
}
