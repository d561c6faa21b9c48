// Making and replacing elements. Strings become text nodes here, and nothing is parsed as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} attributes A function listens for the event of that name; false and
 *     null leave the attribute out.
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces the children. If one had the focus, its like among the new ones gets it, so that a
 * refresh does not throw a keyboard's user back to the top of the page.
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  parent.replaceChildren(.../** @type {(Node | string)[]} */ (children.flat().filter(Boolean)));
  if (!focused || focused === document.activeElement) return;
  /** @param {Element} element */
  const identity = (element) =>
    element.getAttribute("data-key") ?? element.getAttribute("href") ?? element.textContent;
  const heir = [...parent.querySelectorAll(focused.tagName)].find(
    (element) => identity(element) === identity(focused),
  );
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/** @param {Query} query Absent and empty members are left out. */
export function queryText(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, `${value}`])).toString();
  return text && `?${text}`;
}

/**
 * The address of one of the dashboard's pages.
 * @param {string} page
 * @param {string | number} [id]
 * @param {Query} [query]
 */
export function href(page, id = "", query = {}) {
  return `#/${page}${id === "" ? "" : `/${encodeURIComponent(id)}`}${queryText(query)}`;
}
