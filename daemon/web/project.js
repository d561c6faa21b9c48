// Says in the page's bar whose project is shown, and lets an admin choose another.
import { get, getAll } from "./api.js";
import { fill, h } from "./dom.js";
import { chooseProject } from "./token.js";
import { choice } from "./widgets.js";

const place = /** @type {HTMLElement} */ (document.getElementById("project"));

/** @param {() => void} onChange Called once another project is chosen */
export async function showProject(onChange) {
  /** @type {Caller} */
  const { id, name, role, project } = await get("v1/caller", {});
  if (!id) return;
  /** @type {{name: string}[]} */
  const projects = role === "admin" ? (await getAll("v1/projects")).items : [];
  const names = new Set([...projects.map((known) => known.name), project]);
  const title = `The token "${name}" has the role ${role}`;
  /** @param {{target: HTMLSelectElement}} event */
  const change = ({ target }) => {
    chooseProject(target.value);
    onChange();
  };
  fill(place, names.size > 1
    ? choice({ "aria-label": "Project", title, change }, [...names].map((known) => [known]), project)
    : h("span", { title }, project));
}
