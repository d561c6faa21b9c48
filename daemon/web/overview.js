// The first page: the devices, what they work on, and what waits.
import { get, getDevices } from "./api.js";
import { h, href } from "./dom.js";
import { count, counted, gibibytes } from "./format.js";
import { jobColumns, jobSubject, progressBar, submitLink } from "./jobs.js";
import { pagedRows, table } from "./table.js";
import { badge, card, empty, heading, region, tiles, when } from "./widgets.js";

/** Of each state. The list of jobs has the rest. */
const mostJobs = 200;
/** Past this many, a table shows more at a glance than cards do. */
const mostCards = 24;

/** @param {AbortSignal} signal */
async function load(signal) {
  /** @type {(state: string, limit: number) => Promise<List<Job>>} */
  const jobs = (state, limit) => get("v1/jobs", { state, limit }, signal);
  const [devices, running, queued, latest] = await Promise.all([
    getDevices(signal), jobs("running", mostJobs), jobs("queued", mostJobs), jobs("", 5),
  ]);
  return { devices, running, queued, latest };
}

/** @type {(device: Device, job?: Job) => Child[]} */
function activity(device, job) {
  if (!device.job) return [device.reason ?? (device.assisting && "Trying variants for another device")];
  return [h("a", { class: "name", href: href("jobs", device.job) }, job?.name ?? device.job), job && progressBar(job)];
}

/** @type {(device: Device, job?: Job) => HTMLElement} */
function deviceCard(device, job) {
  const units = counted(device.units, device.gpu ? "unit" : "thread");
  return h("li", {},
    h("header", {}, h("strong", {}, device.id), device.emulated && badge("emulated"), badge(device.state)),
    h("p", {}, device.name),
    h("p", { class: "muted" }, `${device.arch} · ${units} · ${gibibytes(device.memory_bytes)}`),
    h("a", { class: "device", href: href("results", "", { device: device.class }) }, device.class),
    h("div", { class: "activity" }, activity(device, job)));
}

/**
 * Ids repeat from node to node.
 * @type {(devices: Device[], jobs: Job[]) => Child[]}
 */
function deviceCards(devices, jobs) {
  return [...new Set(devices.map((device) => device.node))].flatMap((node) => [
    node && h("h3", {}, node),
    h("ul", { class: "devices" }, devices.filter((device) => device.node === node)
      .map((device) => deviceCard(device, jobs.find((job) => job.id === device.job)))),
  ]);
}

/** @type {import("./table.js").Column<Device>[]} */
const deviceColumns = [
  ["Node", (device) => device.node],
  ["Device", (device) => device.id],
  ["Class", (device) => h("span", { class: "device" }, device.class), "wide"],
  ["State", (device) => badge(device.state)],
  ["Job", (device) => activity(device, undefined)],
];

/** @param {DeviceList} devices */
function absences({ unavailable = [] }) {
  return unavailable.length > 0 &&
    h("p", { class: "muted footnote" }, unavailable.map(({ backend, reason }) => `${backend}: ${reason}`).join(" · "));
}

/** @param {List<Job>} list */
const howMany = (list) => `${count(list.items.length)}${list.next ? "+" : ""}`;

/** @type {(a: Job, b: Job) => number} */
const byTurn = (a, b) => b.priority - a.priority || a.created_at.localeCompare(b.created_at);

/** @param {Awaited<ReturnType<typeof load>>} data */
function summary({ devices: { items: devices }, running, queued }) {
  /** @param {string[]} states */
  const inState = (...states) => devices.filter((device) => states.includes(device.state)).length;
  const nodes = new Set(devices.map((device) => device.node)).size;
  const away = devices.length - inState("idle", "busy");
  return tiles([
    ["Devices", count(devices.length), away ? `${count(away)} taking no work` : `on ${counted(nodes, "node")}`],
    ["Busy", count(inState("busy", "draining")), `${count(inState("idle"))} idle`],
    ["Running", howMany(running), h("a", { href: href("jobs", "", { state: "running" }) }, "All running jobs")],
    ["Queued", howMany(queued), h("a", { href: href("jobs", "", { state: "queued" }) }, "All queued jobs")],
  ]);
}

/** @type {View} */
export function overview({ signal }) {
  const deviceRows = pagedRows(deviceColumns, null);
  const queue = pagedRows([
    ...jobSubject,
    ["State", (job) => badge(job.state)],
    ["Progress", (job) => job.state === "running" && progressBar(job)],
    ["Priority", (job) => count(job.priority), "number"],
    ["Submitted", (job) => when(job.created_at), "number"],
  ], empty("Nothing is running or waiting."));

  const { element } = region(signal, () => load(signal), (data) => {
    const { devices, running, queued, latest } = data;
    const order = `Running jobs, then ${queued.next ? `the newest ${mostJobs} ` : "those "}that wait, by priority and age.`;
    return [
      summary(data),
      card("Devices", "",
        devices.items.length === 0 && empty("This daemon has no devices. It serves results, and jobs that clients measure."),
        ...(devices.items.length > mostCards ? [deviceRows.show(devices.items)] : deviceCards(devices.items, running.items)),
        absences(devices)),
      card("Queue", order, queue.show([...running.items, ...queued.items.sort(byTurn)])),
      latest.items.length > 0 && card("Latest jobs", "", table(jobColumns, latest.items)),
    ];
  }, 2);
  return [heading("Overview", "The devices, and the work that they have.", submitLink()), element];
}
