// The bearer token, and the dialog that asks for it. It is kept for this tab only.
import { h } from "./dom.js";

const storageKey = "tunerd.token";
const forget = /** @type {HTMLButtonElement} */ (document.getElementById("forget"));

let token = "";
/** @type {Promise<boolean> | null} */
let asking = null;

export const currentToken = () => token;

/** @param {string | null} value null takes the stored one */
function setToken(value) {
  token = value ?? "";
  try {
    token = value ?? sessionStorage.getItem(storageKey) ?? "";
    sessionStorage.setItem(storageKey, token);
  } catch {
    // With no storage, the token lasts until the page is loaded again.
  }
  forget.hidden = !token;
}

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
        token && h("p", { class: "notice bad", role: "alert" }, `The token was refused: ${refusal}`),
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

setToken(null);
forget.addEventListener("click", () => {
  setToken("");
  location.reload();
});
