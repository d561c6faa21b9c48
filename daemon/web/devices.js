// The nodes, and their devices with what each works on.
import { h, href } from "./dom.js";
import { absent, count, counted, gibibytes } from "./format.js";
import { progressBar } from "./jobs.js";
import { pagedRows } from "./table.js";
import { badge, card, empty, when } from "./widgets.js";

/** Past this many, a table shows more at a glance than cards do. */
const mostCards = 24;

/** @typedef {{device: Device, job?: Job}} Post A device, and its job if the caller may see that */

/**
 * The id on its own node.
 * @param {Device} device
 */
const shortId = (device) => device.id.split("@")[0];

/** @type {(post: Post) => Child[]} */
function activity({ device, job }) {
  if (job) return [h("a", { class: "name", href: href("jobs", job.id) }, job.name), progressBar(job)];
  if (device.job) return [h("span", { class: "muted" }, `Job ${device.job}`)];
  return [device.reason ?? (device.assisting && "Trying variants for another device")];
}

/** @param {Post} post */
function deviceCard(post) {
  const { device } = post;
  const units = counted(device.units, device.gpu ? "unit" : "thread");
  return h("li", {},
    h("header", {}, h("strong", {}, shortId(device)), device.emulated && badge("emulated"), badge(device.state)),
    h("p", {}, device.name),
    h("p", { class: "muted" }, `${device.arch} · ${units} · ${gibibytes(device.memory_bytes)}`),
    h("a", { class: "device", href: href("results", "", { device: device.class }) }, device.class),
    h("div", { class: "activity" }, activity(post)));
}

/** @param {Post[]} posts */
function cardsByNode(posts) {
  return [...new Set(posts.map(({ device }) => device.node))].flatMap((node) => [
    h("h3", {}, node),
    h("ul", { class: "devices" }, posts.filter(({ device }) => device.node === node).map(deviceCard)),
  ]);
}

/** @type {import("./table.js").Column<Post>[]} */
const deviceColumns = [
  ["Node", ({ device }) => h("span", { class: "name" }, device.node), "wide"],
  ["Device", ({ device }) => shortId(device)],
  ["Class", ({ device }) => h("span", { class: "device" }, device.class), "wide"],
  ["State", ({ device }) => badge(device.state)],
  ["Job", activity],
];

/** @type {import("./table.js").Column<FleetNode>[]} */
const nodeColumns = [
  ["Node", (node) => [h("span", { class: "name" }, node.name), node.local && badge("this one")], "wide"],
  ["Address", (node) => h("span", { class: "device" }, node.address || absent), "wide"],
  ["State", (node) => badge(node.state)],
  ["Version", (node) => node.version],
  ["Devices", (node) => count(node.devices), "number"],
  ["Started", (node) => when(node.started_at), "number"],
  ["Last heard", (node) => when(node.seen_at), "number"],
];

/** Gives the function that makes the card of devices. Its table keeps its page from call to call. */
export function devicesCard() {
  const rows = pagedRows(deviceColumns, null);
  /** @type {(devices: DeviceList, running: Job[]) => HTMLElement} */
  return ({ items, unavailable = [] }, running) => {
    const posts = items.map((device) => ({ device, job: running.find((job) => job.id === device.job) }));
    const absences = unavailable.map(({ backend, reason }) => `${backend}: ${reason}`).join(" · ");
    return card("Devices", "",
      posts.length === 0 && empty("There are no devices. The daemon serves results, and jobs that clients measure."),
      ...(posts.length > mostCards ? [rows.show(posts)] : cardsByNode(posts)),
      absences && h("p", { class: "muted footnote" }, absences));
  };
}

/** The same for the nodes, if there are several. */
export function nodesCard() {
  const rows = pagedRows(nodeColumns, null);
  /** @param {FleetNode[]} nodes */
  return (nodes) => nodes.length > 1 && card("Nodes", "The daemons that share this store.", rows.show(nodes));
}
