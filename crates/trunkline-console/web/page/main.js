import { fill, find, h } from "./dom.js";
import { request } from "./mcp.js";
import { activity } from "./pages/activity.js";
import { apps, catalog } from "./pages/catalog.js";
import { review, showWaiting } from "./pages/review.js";
import { servers } from "./pages/servers.js";
import "./theme.js";
import { watch } from "./watch.js";

/** @type {Map<string, (signal: AbortSignal) => HTMLElement[]>} */
const PAGES = new Map(Object.entries({ servers, catalog, review, activity, apps }));
let [shown, leaving] = ["", new AbortController()];

function route() {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (token) {
    // Not a cookie, which every other port of this host would be sent too.
    localStorage.setItem("token", token);
    history.replaceState(null, "", "/");
  }
  const wanted = location.hash.slice(1).split("/")[0] ?? "";
  const name = PAGES.has(wanted) ? wanted : "servers";
  if (name === shown && !token) return;
  leaving.abort();
  [shown, leaving] = [name, new AbortController()];
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${name}` ? "page" : null;
  }
  fill(find("main"), ...(PAGES.get(name)?.(leaving.signal) ?? []));
  find("main").focus();
}

addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const page = /^\d$/.test(event.key) && [...PAGES.keys()][Number(event.key) - 1];
  if (page) location.hash = page;
  if (event.key !== "/") return;
  event.preventDefault();
  if (!find("[type=search]")) location.hash = "catalog";
  route();
  find("[type=search]").focus();
});

route();
watch(
  h("div"),
  new AbortController().signal,
  () => request("console/review").then(showWaiting),
  () => [],
);
