// The parts that pages are made of.
import { Problem, isPassing, rest } from "./api.js";
import { fill, h } from "./dom.js";
import { absent, age, pairs, spaced } from "./format.js";

/** @type {Record<string, string>} */
const tones = {
  done: "good", ok: "good", idle: "good", current: "good", live: "good",
  running: "live", busy: "live",
  waiting: "warn", draining: "warn", drained: "warn", stale: "warn", emulated: "warn", timeout: "warn",
  failed: "bad", lost: "bad", out_of_service: "bad", compile_error: "bad", wrong: "bad", crashed: "bad",
};

/** @param {string} state */
export const badge = (state) => h("span", { class: `badge ${tones[state] ?? ""}` }, spaced(state));

/** @param {(Values | undefined)[]} lists */
export function chips(...lists) {
  const items = pairs(...lists).map((pair) => h("code", {}, pair));
  return items.length ? h("span", { class: "chips" }, items) : absent;
}

/**
 * What tells a key from others of its kernel and device.
 * @param {Job["request"]} key
 */
export function keyChips({ shape, types, pin, workload }) {
  const pinned = Object.entries(pin ?? {}).map(([name, value]) => [`pin ${name}`, value]);
  return chips(shape, types, Object.fromEntries(pinned), workload ? { workload } : {});
}

/** @param {string} moment In RFC 3339 */
export function when(moment) {
  return h("time", { datetime: moment, title: new Date(moment).toLocaleString() }, age(moment));
}

setInterval(() => {
  for (const time of document.querySelectorAll("time")) time.textContent = age(time.dateTime);
}, 30_000);

/** @type {(title: string, about: Child | Child[], ...actions: Child[]) => HTMLElement} */
export function heading(title, about, ...actions) {
  document.title = `${title} · tunerd`;
  return h("header", { class: "heading" },
    h("div", {}, h("h1", { tabindex: -1, "data-key": "title" }, title), h("p", { class: "about" }, about)),
    h("div", { class: "actions" }, actions));
}

/** @type {(title: string, about: string, ...content: Child[]) => HTMLElement} */
export function card(title, about, ...content) {
  return h("section", { class: "card", "aria-label": title },
    h("header", {}, h("h2", {}, title), about && h("p", { class: "muted" }, about)),
    content);
}

/** @param {[label: string, value: string, note?: Child][]} figures */
export function tiles(figures) {
  return h("dl", { class: "tiles" }, figures.map(([label, value, note]) =>
    h("div", {}, h("dt", {}, label), h("dd", {}, value), note && h("dd", { class: "note" }, note))));
}

/**
 * Those with no value are left out.
 * @param {[label: string, value: Child][]} rows
 */
export function facts(rows) {
  return h("dl", { class: "facts" }, rows.flatMap(([label, value]) =>
    value ? [h("dt", {}, label), h("dd", {}, value)] : []));
}

/** @param {Child[]} content */
export const empty = (...content) => h("p", { class: "empty" }, content);

export const loading = () => h("p", { class: "empty loading", role: "status" }, "Loading…");

/** @type {(error: unknown, ...after: Child[]) => HTMLElement} */
export function failure(error, ...after) {
  if (!(error instanceof Problem)) throw error;
  return h("p", { class: "notice bad", role: "alert" }, h("span", {}, error.message), after);
}

/** @type {(label: string, control: HTMLElement) => HTMLElement} */
export const field = (label, control) => h("label", {}, h("span", {}, label), control);

/**
 * Replaces a list's options.
 * @param {HTMLSelectElement} list
 * @param {string[][]} options Each is a value, and its text if that differs
 * @param {string} chosen If none has this value, the first is chosen
 */
export function offer(list, options, chosen = list.value) {
  fill(list, options.map(([value, text = value]) => h("option", { value, selected: value === chosen }, text)));
  return list;
}

/** @type {(attributes: Record<string, any>, options: string[][], chosen?: string) => HTMLSelectElement} */
export const choice = (attributes, options, chosen) => offer(h("select", attributes), options, chosen);

/**
 * A part of a page that shows what `load` gives, or that it is loading, or why it failed. If a
 * refresh fails, the last content stays under the notice.
 * @template Data
 * @param {AbortSignal} signal
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Child | Child[]} render
 * @param {number} seconds Between refreshes; 0 for none
 */
export function region(signal, load, render, seconds = 0) {
  const notice = h("div");
  const content = h("div", { class: "stack" }, loading());
  let shown = "";
  let round = 0;

  async function refresh() {
    const own = ++round;
    const isWanted = () => own === round && !signal.aborted;
    try {
      const data = await load();
      if (!isWanted()) return;
      fill(notice);
      const text = JSON.stringify(data);
      if (text !== shown) fill(content, render(data));
      shown = text;
    } catch (error) {
      if (!isWanted()) return;
      if (!shown) fill(content);
      fill(notice, failure(error, h("button", { type: "button", click: refresh }, "Try again")));
      if (!isPassing(error)) return;
    }
    if (!seconds) return;
    await rest(seconds);
    if (isWanted()) refresh();
  }

  refresh();
  return { element: h("div", { class: "stack" }, notice, content), refresh };
}
