// Numbers, times and shapes as text.

export const absent = "–";

/**
 * To three figures, or whole.
 * @param {number} value
 */
export function figure(value) {
  return value >= 99.95 ? count(Math.round(value)) : value.toPrecision(3);
}

/** @param {number} value */
export const count = (value) => value.toLocaleString("en");

/** @type {(value: number, noun: string) => string} */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} value */
export const ratio = (value) => `${figure(value)}×`;

/** @param {number | null | undefined} ms */
export function duration(ms) {
  if (ms == null) return absent;
  if (ms >= 5_400_000) return `${figure(ms / 3_600_000)} h`;
  if (ms >= 90_000) return `${figure(ms / 60_000)} min`;
  if (ms >= 999.5) return `${figure(ms / 1000)} s`;
  if (ms >= 0.9995) return `${figure(ms)} ms`;
  return ms >= 0.0009995 ? `${figure(ms * 1e3)} µs` : `${figure(ms * 1e6)} ns`;
}

/** @param {number} gflops */
export function rate(gflops) {
  return gflops >= 999.5 ? `${figure(gflops / 1000)} TFLOP/s` : `${figure(gflops)} GFLOP/s`;
}

/** @param {number} bytes */
export const gibibytes = (bytes) => `${Number(figure(bytes / 2 ** 30))} GiB`;

/** @param {string} moment In RFC 3339 */
export function age(moment) {
  const minutes = Math.floor((Date.now() - Date.parse(moment)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}

/**
 * As tunectl writes them: "M=512".
 * @param {(Values | undefined)[]} lists
 */
export function pairs(...lists) {
  return lists.flatMap((list) => Object.entries(list ?? {})).map(([name, value]) => `${name}=${value}`);
}

/**
 * An API's word for people: "out of service".
 * @param {string} word
 */
export const spaced = (word) => word.replaceAll("_", " ");

/** @type {(text: string, most: number) => string} */
export const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/**
 * A stand-in's class says what it is, which serves for jobs that have no result to say so.
 * @param {{device: string, emulated?: boolean}} subject
 */
export const isEmulated = (subject) => subject.emulated || /^\w+-emulated-/.test(subject.device);

/**
 * The one way from a document's time to the page: an emulator's time is no speed.
 * @type {(subject: {device: string, emulated?: boolean}, ms: number | null | undefined) => string}
 */
export const timeOn = (subject, ms) => (ms != null && isEmulated(subject) ? "emulated" : duration(ms));

/** @param {Result} result */
export function speedUp(result) {
  const { time_ms: time, default_time_ms: untuned } = result;
  return time && untuned && !isEmulated(result) ? ratio(untuned / time) : absent;
}

/** @param {Result} result */
export const rateOf = (result) => (result.gflops && !isEmulated(result) ? rate(result.gflops) : absent);
