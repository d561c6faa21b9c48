// The choice of theme. This is a classic script, so that it runs before the first paint.
"use strict";

/** @param {string} theme "light", "dark", or "" for the system's */
function applyTheme(theme) {
  document.documentElement.dataset.theme = theme;
}

// A browser that is told to keep no site data throws at the mere mention of the storage.
try {
  applyTheme(localStorage.getItem("tunerd.theme") ?? "");
} catch {
  applyTheme("");
}

addEventListener("DOMContentLoaded", () => {
  const choice = /** @type {HTMLSelectElement} */ (document.getElementById("theme"));
  choice.value = document.documentElement.dataset.theme ?? "";
  choice.addEventListener("change", () => {
    applyTheme(choice.value);
    localStorage.setItem("tunerd.theme", choice.value);
  });
});
