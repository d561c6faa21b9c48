// The form that tunes a kernel. The source is checked as it is typed, and the kernel's signature
// gives the other fields.
import { Problem, call, get, getClasses } from "./api.js";
import { fill, h, href } from "./dom.js";
import { sourceEditor } from "./editor.js";
import { counted } from "./format.js";
import { card, choice, empty, failure, field, heading, offer, region } from "./widgets.js";

const checkDelayMs = 500;
const mostSourceBytes = 1 << 20;
const languages = [["tile", "Tile"], ["c", "C"], ["cuda", "CUDA C"], ["hip", "HIP"]];
const languageOfEnding = new Map([["tile", "tile"], ["c", "c"], ["cu", "cuda"], ["hip", "hip"]]);

const example = `@autotune(ROWS in [1, 16], COLS in [64, 1024])
kernel scale(X: tensor<f32>[M, N], Y: tensor<f32>[M, N], by: f32) {
  let row = ctx.block.x * ROWS
  let column = ctx.block.y * COLS
  Y[row :+ ROWS, column :+ COLS] = by * X[row :+ ROWS, column :+ COLS]
}
`;

/** @type {(text: string, what: string) => Record<string, any>} */
function parseObject(text, what) {
  try {
    const value = JSON.parse(text.trim() || "{}");
    if (value?.constructor === Object) return value;
  } catch (error) {
    throw new Problem(400, `${what} is not JSON: ${/** @type {Error} */ (error).message}`);
  }
  throw new Problem(400, `${what} must be a JSON object.`);
}

/**
 * A control's name is its place in the request: "shape.M".
 * @type {(kernel: Kernel, known: Map<string, string>) => Child[]}
 */
function signatureFields(kernel, known) {
  /** @type {(name: string, attributes: object) => HTMLElement} */
  const number = (name, attributes) => h("input", { name, type: "number", value: known.get(name), "data-key": name, ...attributes });
  /** @type {(name: string, values: string[]) => HTMLElement} */
  const oneOf = (name, values) => choice({ name, "data-key": name }, values.map((value) => [value]), known.get(name));
  const scalars = (kernel.params ?? []).filter(({ name, kind }) => kind === "scalar" && !kernel.dims.includes(name));
  return [
    ...kernel.dims.map((name) => field(name, number(`shape.${name}`, { required: true, min: 0 }))),
    ...Object.entries(kernel.types ?? {}).map(([name, types]) => field(name, oneOf(`types.${name}`, types))),
    ...scalars.map(({ name, type }) => field(`${name}: ${type}`, type === "bool"
      ? oneOf(`args.${name}`, ["false", "true"])
      : number(`args.${name}`, /^[iu]\d/.test(type) ? { required: true } : { step: "any", placeholder: "1" }))),
  ];
}

class SubmitPage {
  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.signal = signal;
    this.timer = this.round = 0;
    this.isSending = false;
    /** @type {Kernel | undefined} A kept kernel, until its source is edited */
    this.kept = undefined;
    /** @type {Kernel[]} Those of the source, if it is sound */
    this.kernels = [];
    /** @type {Map<string, string>} What each field last held, which outlasts the field */
    this.known = new Map();

    this.editor = sourceEditor(() => this.onEdit());
    this.language = choice({ name: "language", change: () => this.onEdit() }, languages);
    this.name = choice({ name: "name", change: () => this.showSignature() }, []);
    this.device = choice({ name: "device" }, []);
    this.force = h("input", { type: "checkbox", name: "force" });
    this.more = h("textarea", { rows: 4, spellcheck: "false", placeholder: '{"pin": {"ROWS": 4}, "priority": 1}' });
    this.verdict = h("div", { role: "status" });
    this.signature = h("div", {}, empty("The fields for the shape come with a sound source."));
    this.notice = h("div");
    this.form = h("form", { class: "pair submit", submit: (/** @type {Event} */ event) => this.submit(event),
      input: (/** @type {{target: HTMLInputElement}} */ { target }) => this.known.set(target.name, target.value),
    }, this.sourceCard(), this.requestCard());
  }

  sourceCard() {
    /** @type {HTMLInputElement} */
    const file = h("input", { type: "file", hidden: true, change: () => this.open(file) });
    return card("Kernel", "",
      h("div", { class: "options" }, field("Language", this.language), file,
        h("button", { type: "button", click: () => file.click() }, "Open a file…"),
        h("button", { type: "button", click: () => this.load(example, "tile") }, "Example")),
      this.editor.element, this.verdict, this.editor.diagnostics);
  }

  requestCard() {
    return card("Request", "", h("div", { class: "stack" },
      this.signature,
      field("Device", this.device),
      h("div", { class: "fields" },
        field("Strategy", choice({ name: "strategy" }, [["auto"], ["random"], ["exhaustive"]])),
        field("Trials", h("input", { name: "budget.trials", type: "number", min: 1, placeholder: "100" })),
        field("Seconds", h("input", { name: "budget.seconds", type: "number", min: 0, step: "any", placeholder: "300" }))),
      h("label", { class: "check" }, this.force, "Tune even if there is a fresh result"),
      h("details", {}, h("summary", {}, "More of the request"), field("Other members, as JSON", this.more)),
      this.notice,
      h("button", { class: "primary" }, "Tune")));
  }

  /**
   * Loads the devices, and what a link from a miss or a result asks for.
   * @param {string} text
   */
  async prepare(text) {
    const { kernel, device = "", shape, types, force, ...others } = parseObject(text, "The link's request");
    /** @type {[DeviceClass[], Kernel | undefined]} */
    const [offered, kept] = await Promise.all([
      getClasses(this.signal), kernel && get(`v1/kernels/${encodeURIComponent(kernel)}`, {}, this.signal),
    ]);
    if (kept?.language === "external")
      throw new Problem(422, `${kept.name} is measured by its own client, so its jobs begin there.`);
    const classes = new Map(offered.map((item) =>
      [item.class, `${item.name} (${item.class})${item.state === "available" ? "" : `, ${item.state}`}`]));
    if (classes.size > 1) classes.set("all", "Every class, with a job for each");
    if (device && !classes.has(device)) classes.set(device, device);
    offer(this.device, [["", "The default"], ...classes], device);
    this.force.checked = Boolean(force);
    // A key's shape holds the integer parameters too.
    for (const [group, values] of Object.entries({ shape, args: shape, types }))
      for (const [name, value] of Object.entries(values ?? {})) this.known.set(`${group}.${name}`, `${value}`);
    const given = Object.entries(others).filter(([, value]) => !["{}", '""'].includes(JSON.stringify(value)));
    if (given.length) this.more.value = JSON.stringify(Object.fromEntries(given));
    this.more.closest("details")?.toggleAttribute("open", given.length > 0);
    if (kept) {
      this.editor.set(kept.source ?? "");
      this.language.value = kept.language;
      this.kept = kept;
      this.showKernels([kept]);
    }
    return true;
  }

  /** @param {HTMLInputElement} input */
  async open(input) {
    const file = input.files?.[0];
    input.value = "";
    if (!file) return;
    if (file.size > mostSourceBytes) fill(this.verdict, failure(new Problem(413, `${file.name} is larger than 1 MiB.`)));
    else this.load(await file.text(), languageOfEnding.get(file.name.split(".").pop()?.toLowerCase() ?? ""));
  }

  /**
   * @param {string} source
   * @param {string} [language]
   */
  load(source, language = this.language.value) {
    this.editor.set(source);
    this.language.value = language;
    this.kept = undefined;
    this.check();
  }

  onEdit() {
    this.kept = undefined;
    this.round++;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.check(), checkDelayMs);
  }

  /** Gives whether the source is sound. */
  async check() {
    const own = ++this.round;
    const body = { source: this.editor.area.value, language: this.language.value };
    clearTimeout(this.timer);
    try {
      const { items } = body.source.trim() ? await call("POST", "v1/check", { body, signal: this.signal }) : { items: [] };
      if (own === this.round) this.showKernels(items);
      return items.length > 0;
    } catch (error) {
      if (own === this.round) this.showProblem(error, this.verdict);
      return false;
    }
  }

  /**
   * @param {unknown} error
   * @param {HTMLElement} place For one that is not about the source
   */
  showProblem(error, place) {
    const diagnostics = error instanceof Problem ? error.diagnostics : [];
    this.editor.report(diagnostics);
    if (diagnostics.length === 0) fill(place, failure(error));
    else fill(this.verdict, h("p", { class: "notice bad" }, `The source has ${counted(diagnostics.length, "error")}.`));
  }

  /** @param {Kernel[]} kernels */
  showKernels(kernels) {
    this.kernels = kernels;
    this.editor.report([]);
    offer(this.name, kernels.map(({ name }) => [name]));
    this.showSignature();
  }

  showSignature() {
    const kernel = this.kernels.find(({ name }) => name === this.name.value);
    const space = Object.keys(kernel?.space ?? {}).join(", ");
    fill(this.verdict, kernel && h("p", { class: "notice good" },
      `${kernel.name} has ${counted(kernel.space_size ?? 1, "configuration")}${space && ` of ${space}`}.`));
    if (kernel)
      fill(this.signature, h("div", { class: "fields" },
        this.kernels.length > 1 && field("Kernel", this.name), signatureFields(kernel, this.known)));
  }

  request() {
    /** @type {Record<string, any>} */
    const request = { shape: {} };
    for (const [path, text] of new FormData(this.form)) {
      const [group, name] = path.split(".");
      if (text === "" || (this.kept && ["source", "language"].includes(group))) continue;
      if (!name) request[group] = text;
      else (request[group] ??= {})[name] = group === "types" ? text : text === "true" || (text !== "false" && Number(text));
    }
    return { ...request, kernel: this.kept?.id, force: this.force.checked, ...parseObject(this.more.value, "The rest of the request") };
  }

  /** @param {Event} event */
  async submit(event) {
    event.preventDefault();
    if (this.isSending) return;
    this.isSending = true;
    fill(this.notice);
    try {
      // A check that was still to come may bring fields that need filling.
      if (!(this.kept || (await this.check()))) this.verdict.scrollIntoView({ block: "nearest" });
      else if (this.form.reportValidity()) {
        /** @type {Job | List<Job>} */
        const made = await call("POST", "v1/jobs", { body: this.request() });
        const place = "items" in made ? href("jobs") : href("jobs", made.id, { cached: made.cached || null });
        if (!this.signal.aborted) location.hash = place;
      }
    } catch (error) {
      this.showProblem(error, this.notice);
    } finally {
      this.isSending = false;
    }
  }
}

/** @type {View} */
export function submitView({ query, signal }) {
  const page = new SubmitPage(signal);
  return [
    heading("Tune a kernel", "The source is checked as you type."),
    region(signal, () => page.prepare(query.request ?? ""), () => page.form).element,
  ];
}
