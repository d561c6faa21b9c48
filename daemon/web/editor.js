// A text area for a kernel's source, with line numbers and the compiler's diagnostics.
// Tab is left alone, so that a keyboard can get out again.
import { fill, h } from "./dom.js";

/** @param {() => void} onChange */
export function sourceEditor(onChange) {
  const gutter = h("pre", { "aria-hidden": "true" });
  const list = h("ul", { class: "diagnostics" });
  const area = h("textarea", {
    name: "source", "aria-label": "Source", required: true, wrap: "off", spellcheck: "false", autocapitalize: "off",
    placeholder: "Paste a kernel here.",
    scroll: () => (gutter.scrollTop = area.scrollTop),
    input: () => {
      number();
      onChange();
    },
  });

  function number() {
    gutter.textContent = area.value.split("\n").map((_, i) => i + 1).join("\n");
    gutter.scrollTop = area.scrollTop;
  }

  /** @type {(diagnostic: Diagnostic, lines: string[]) => HTMLElement} */
  function describe({ line, column, message }, lines) {
    const text = lines[line - 1];
    if (text === undefined) return h("li", {}, message);
    // A column counts characters, and a selection UTF-16 units.
    const before = [...text].slice(0, Math.max(column - 1, 0)).join("");
    const click = () => {
      const offset = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, before.length);
      area.focus();
      area.setSelectionRange(offset, offset + 1);
      area.scrollTop = (area.scrollHeight * (line - 3)) / lines.length;
    };
    return h("li", {},
      h("button", { type: "button", click }, h("strong", {}, `${line}:${column}`), ` ${message}`),
      h("pre", {}, `${text}\n${before.replace(/[^\t]/gu, " ")}^`));
  }

  number();
  return {
    area,
    element: h("div", { class: "editor" }, gutter, area),
    diagnostics: list,
    /** @param {string} source */
    set(source) {
      area.value = source;
      number();
    },
    /** @param {Diagnostic[]} diagnostics */
    report(diagnostics) {
      const lines = area.value.split("\n");
      area.setAttribute("aria-invalid", `${diagnostics.length > 0}`);
      fill(list, diagnostics.map((diagnostic) => describe(diagnostic, lines)));
    },
  };
}
