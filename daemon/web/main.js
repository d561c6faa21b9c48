// Shows the page that the address names: #/PAGE[/ID][?QUERY].
import { fill, h } from "./dom.js";
import { jobView } from "./job.js";
import { jobsView } from "./jobs.js";
import { missesView } from "./misses.js";
import { overview } from "./overview.js";
import { showProject } from "./project.js";
import { resultView } from "./result.js";
import { resultsView } from "./results.js";
import { submitView } from "./submit.js";
import { heading } from "./widgets.js";

/** @type {Map<string, View>} */
const views = new Map([
  ["", overview],
  ["jobs", jobsView],
  ["jobs/", jobView],
  ["results", resultsView],
  ["results/", resultView],
  ["misses", missesView],
  ["submit", submitView],
]);

/** @type {View} */
const unknownView = () => [heading("No such page", h("a", { href: "#/" }, "Go to the overview"))];

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let visit = new AbortController();

function showPage() {
  const [, page, id = "", search] = /^(?:#\/)?([^/?]*)(?:\/(\w*))?(.*)$/.exec(location.hash) ?? [];
  const isPlain = search === "" || search.startsWith("?");
  const view = (isPlain && views.get(id ? `${page}/` : page)) || unknownView;
  visit.abort();
  visit = new AbortController();
  fill(main, view({ id, query: Object.fromEntries(new URLSearchParams(search)), signal: visit.signal }));
  for (const link of document.querySelectorAll(".bar nav a"))
    link.setAttribute("aria-current", link.getAttribute("href") === `#/${page}` ? "page" : "false");
}

const focusTitle = () => main.querySelector("h1")?.focus({ preventScroll: true });

addEventListener("hashchange", () => {
  showPage();
  // A filter that survived the change keeps the focus.
  if (main.contains(document.activeElement)) return;
  scrollTo(0, 0);
  focusTitle();
});
document.getElementById("skip")?.addEventListener("click", focusTitle);

// Another project has none of this one's jobs and results. If the daemon is away, the page says so.
const nameProject = () => showProject(() => {
  location.hash = location.hash.replace(/^(#\/\w+)\/.*/, "$1");
  showPage();
}).catch(() => {});
addEventListener("signin", nameProject);
nameProject();
showPage();
