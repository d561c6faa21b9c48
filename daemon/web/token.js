// What says who asks: the bearer token, with the dialog that asks for it, and the project that an
// admin acts for. Both are kept for this tab only.
import { h } from "./dom.js";

const storageKey = "tunerd.caller";
const forget = /** @type {HTMLButtonElement} */ (document.getElementById("forget"));

let caller = { token: "", project: "" };
/** @type {Promise<boolean> | null} */
let asking = null;

export const currentToken = () => caller.token;

/** @returns {Record<string, string>} */
export function callerHeaders() {
  const { token, project } = caller;
  return { ...(token && { Authorization: `Bearer ${token}` }), ...(project && { "Tunerd-Project": project }) };
}

/** @param {typeof caller} [value] Without one, the stored one is taken. */
function setCaller(value) {
  caller = value ?? caller;
  try {
    caller = value ?? JSON.parse(sessionStorage.getItem(storageKey) ?? "null") ?? caller;
    sessionStorage.setItem(storageKey, JSON.stringify(caller));
  } catch {
    // With no storage, the token lasts until the page is loaded again.
  }
  forget.hidden = !caller.token;
}

/** @param {string} token */
const setToken = (token) => setCaller({ token, project: "" });

/** @param {string} project */
export const chooseProject = (project) => setCaller({ ...caller, project });

/**
 * Requests that are refused together share one dialog.
 * @param {string} refusal What the daemon said of the last token
 * @returns {Promise<boolean>} Whether a token was given
 */
export function askForToken(refusal) {
  asking ??= new Promise((resolve) => {
    const input = h("input", { type: "password", required: true, autocomplete: "off",
                               pattern: "\\s*[!-~]+\\s*", title: "A token, with no spaces in it" });
    /** @param {Event} event */
    const submit = (event) => {
      event.preventDefault();
      setToken(input.value.trim());
      dialog.close("given");
      dispatchEvent(new Event("signin"));
    };
    const close = () => {
      dialog.remove();
      asking = null;
      resolve(dialog.returnValue === "given");
    };
    /** @type {HTMLDialogElement} */
    const dialog = h("dialog", { "aria-labelledby": "sign-in", close },
      h("form", { class: "stack", submit },
        h("h2", { id: "sign-in" }, "Sign in"),
        h("p", { class: "muted" }, "This daemon wants a token. It is kept until you close this tab."),
        caller.token && h("p", { class: "notice bad", role: "alert" }, `The token was refused: ${refusal}`),
        h("label", {}, "Token", input),
        h("div", { class: "actions" },
          h("button", { class: "primary" }, "Sign in"),
          h("button", { type: "button", click: () => dialog.close() }, "Cancel"))));
    setToken("");
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}

setCaller();
forget.addEventListener("click", () => {
  setToken("");
  location.reload();
});
