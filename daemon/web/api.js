// The daemon's HTTP API: requests, problem documents and event streams.
import { queryText } from "./dom.js";
import { askForToken, callerHeaders, currentToken } from "./token.js";

export class Problem extends Error {
  /**
   * @param {number} status 0 if no answer came
   * @param {string} detail
   * @param {Diagnostic[]} diagnostics
   */
  constructor(status, detail, diagnostics = []) {
    super(detail);
    this.status = status;
    this.diagnostics = diagnostics;
  }
}

/**
 * Whether asking again, unchanged, may help.
 * @param {unknown} error
 */
export function isPassing(error) {
  return error instanceof Problem && (error.status === 0 || error.status === 429 || error.status >= 500);
}

/** @returns {never} */
function unreachable() {
  throw new Problem(0, "The daemon cannot be reached.");
}

/** @typedef {{query?: Query, body?: object, signal?: AbortSignal}} Options */

/**
 * Gives a successful response, asking for a token as often as the daemon wants one.
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 */
async function send(method, path, { query = {}, body, signal }) {
  for (;;) {
    const token = currentToken();
    const response = await fetch(path + queryText(query), {
      method,
      signal,
      body: body && JSON.stringify(body),
      headers: callerHeaders(),
      cache: "no-store",
    }).catch(unreachable);
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({}));
    const detail = problem.detail ?? `The answer was HTTP ${response.status}.`;
    if (response.status !== 401) throw new Problem(response.status, detail, problem.diagnostics);
    const hasNewer = currentToken() && currentToken() !== token;
    if (!hasNewer && !(await askForToken(detail))) throw new Problem(401, "This daemon wants a token.");
  }
}

/**
 * @param {string} method
 * @param {string} path Relative, as in "v1/jobs"
 * @param {Options} options
 * @returns {Promise<any>}
 */
export async function call(method, path, options = {}) {
  return (await send(method, path, options)).json().catch(unreachable);
}

/** @type {(path: string, query: Query, signal?: AbortSignal) => Promise<any>} */
export const get = (path, query, signal) => call("GET", path, { query, signal });

/**
 * A list through all its pages.
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export async function getAll(path, signal) {
  const list = await get(path, { limit: 1000 }, signal);
  while (list.next) {
    const more = await get(path, { limit: 1000, after: list.next }, signal);
    list.items.push(...more.items);
    list.next = more.next;
  }
  return list;
}

/**
 * The classes of device that jobs can be for, on whichever node.
 * @type {(signal: AbortSignal) => Promise<DeviceClass[]>}
 */
export const getClasses = async (signal) => (await get("v1/devices", { limit: 1 }, signal)).classes;

/**
 * Reads server-sent events until the stream closes. EventSource cannot send a token.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(name: string, data: any) => void} onEvent
 */
export async function readEvents(path, signal, onEvent) {
  const { body } = await send("GET", path, { signal });
  const reader = (body ?? unreachable()).pipeThrough(new TextDecoderStream()).getReader();
  for (let pending = ""; ; ) {
    const { done, value } = await reader.read().catch(unreachable);
    if (done) return;
    const events = (pending + value).split("\n\n");
    pending = events.pop() ?? "";
    for (const event of events) {
      const match = /^event: ([^\n]*)\ndata: ([^\n]*)/.exec(event);
      if (match) onEvent(match[1], JSON.parse(match[2]));
    }
  }
}

/**
 * Waits that long, and then until the tab can be seen.
 * @param {number} seconds
 */
export async function rest(seconds) {
  await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  if (document.hidden)
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}
