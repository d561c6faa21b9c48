// The first page: the devices, what they work on, and what waits.
import { get, getAll } from "./api.js";
import { devicesCard, nodesCard } from "./devices.js";
import { h, href } from "./dom.js";
import { count, counted } from "./format.js";
import { jobColumns, jobSubject, progressBar, submitLink } from "./jobs.js";
import { pagedRows, table } from "./table.js";
import { badge, card, empty, heading, region, tiles, when } from "./widgets.js";

/** Of each state. The list of jobs has the rest. */
const mostJobs = 200;

/** @param {AbortSignal} signal */
async function load(signal) {
  /** @type {(state: string, limit: number) => Promise<List<Job>>} */
  const jobs = (state, limit) => get("v1/jobs", { state, limit }, signal);
  /** @type {[DeviceList, List<FleetNode>, List<Job>, List<Job>, List<Job>]} */
  const [devices, nodes, running, queued, latest] = await Promise.all([
    getAll("v1/devices", signal), getAll("v1/nodes", signal),
    jobs("running", mostJobs), jobs("queued", mostJobs), jobs("", 5),
  ]);
  return { devices, nodes, running, queued, latest };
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
  const [showDevices, showNodes] = [devicesCard(), nodesCard()];
  const queue = pagedRows([
    ...jobSubject,
    ["State", (job) => badge(job.state)],
    ["Progress", (job) => job.state === "running" ? progressBar(job) : job.reason, "wide"],
    ["Priority", (job) => count(job.priority), "number"],
    ["Submitted", (job) => when(job.created_at), "number"],
  ], empty("Nothing is running or waiting."));

  const { element } = region(signal, () => load(signal), (data) => {
    const { devices, nodes, running, queued, latest } = data;
    const order = `Running jobs, then ${queued.next ? `the newest ${mostJobs} ` : "those "}that wait, by priority and age.`;
    return [
      summary(data),
      showDevices(devices, running.items),
      card("Queue", order, queue.show([...running.items, ...queued.items.sort(byTurn)])),
      showNodes(nodes.items),
      latest.items.length > 0 && card("Latest jobs", "", table(jobColumns, latest.items)),
    ];
  }, 2);
  return [heading("Overview", "The devices, and the work that they have.", submitLink()), element];
}
