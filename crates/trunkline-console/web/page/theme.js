import { find } from "./dom.js";

const choice = /** @type {HTMLSelectElement} */ (find("#theme"));
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** `light` or `dark`. The window gets a `theme` event when it changes. */
export const theme = () => choice.value || (prefersDark.matches ? "dark" : "light");

function apply() {
  localStorage.setItem("theme", choice.value);
  document.documentElement.style.colorScheme = theme();
  dispatchEvent(new Event("theme"));
}

choice.value = localStorage.getItem("theme") ?? "";
choice.onchange = prefersDark.onchange = apply;
apply();
