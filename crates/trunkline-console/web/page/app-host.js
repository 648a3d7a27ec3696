// The host's side of the MCP Apps extension.

import { offerLink } from "./dialogs.js";
import { failure, fill, h, messageOf } from "./dom.js";
import { APP_TYPE, RpcError, request } from "./mcp.js";
import { theme } from "./theme.js";

/** @import { Json } from "./mcp.js" */
/**
 * @typedef {object} Showing
 * @property {import("./workbench.js").Entry} entry the tool
 * @property {Json} input its arguments
 * @property {Promise<Json>} outcome its call
 * @property {(direction: string, message: Json) => void} log
 * @property {AbortSignal} signal ends the App
 */

const REVISION = "2026-01-26";
const MOST_HEIGHT = 1200;
const TEARDOWN_TIME = 1000;
const DOMAIN_LISTS = ["connectDomains", "resourceDomains", "frameDomains", "baseUriDomains"];

/** @param {Showing} showing */
export function mountApp(showing) {
  const holder = h("div", "stack");
  load(showing, holder).catch((error) => fill(holder, failure(error)));
  return holder;
}

/** @type {(showing: Showing, holder: HTMLElement) => Promise<void>} */
async function load(showing, holder) {
  const { entry, signal } = showing;
  const [{ sandbox, version }, { contents }] = await Promise.all([
    request("console/about"),
    request("resources/read", { uri: entry.page, appOf: entry.server }, { signal, asker: entry.name }),
  ]);
  const page = contents?.find((/** @type {Json} */ it) => it.mimeType?.replaceAll(" ", "") === APP_TYPE);
  if (!page) throw new Error(`${entry.page} is not of the type ${APP_TYPE}, so it cannot be shown as an App.`);
  const html = page.text ?? new TextDecoder().decode(Uint8Array.from(atob(page.blob), (it) => it.charCodeAt(0)));
  const csp = page._meta?.ui?.csp;
  const domains = DOMAIN_LISTS.flatMap((list) => [csp?.[list] ?? []].flat().map((domain) => [list, `${domain}`]));
  const frame = h("iframe", { title: `App of ${entry.server}`, src: `${sandbox}/?${new URLSearchParams(domains)}` });
  frame.sandbox.add("allow-scripts", "allow-same-origin", "allow-forms");
  signal.throwIfAborted();
  bridge(showing, frame, { html, csp }, version);
  const reach = [...new Set(domains.map(([, domain]) => domain))].join(", ");
  fill(
    holder,
    frame,
    h("p", "quiet", reach ? `Sandboxed. It may reach ${reach}.` : "Sandboxed. It can load nothing from the network."),
  );
}

/** @type {(showing: Showing, frame: HTMLIFrameElement, resource: Json, version: string) => void} */
function bridge({ entry, input, outcome, log, signal }, frame, resource, version) {
  const [{ origin }, ended] = [new URL(frame.src), new AbortController()];
  const options = { signal: ended.signal, asker: `the App of ${entry.server}` };
  let isInitialized = false;

  /** @param {Json} fields */
  function send(fields) {
    const message = JSON.parse(JSON.stringify({ jsonrpc: "2.0", ...fields }));
    log("To the App", message);
    frame.contentWindow?.postMessage(message, origin);
  }
  /** @type {(name: string, params: Json) => void} */
  const notify = (name, params) => send({ method: `ui/notifications/${name}`, params });

  // Only these members are passed on, so an App can neither name another server nor answer the guard's question.
  /** @type {Record<string, (params: Json) => Json>} */
  const requests = {
    ping: () => ({}),
    "tools/call": (it) =>
      request("tools/call", { name: it.name, arguments: it.arguments, appOf: entry.server }, options),
    "resources/read": ({ uri }) => request("resources/read", { uri, appOf: entry.server }, options),
    "ui/request-display-mode": () => ({ mode: "inline" }),
    "ui/open-link": async ({ url }) => {
      if (!(await offerLink(url, "It wants to open this page.", options))) throw new Error("the link was not opened");
      return {};
    },
    "ui/initialize": () => ({
      protocolVersion: REVISION,
      hostInfo: { name: "trunkline-console", version },
      hostCapabilities: { serverTools: {}, serverResources: {}, openLinks: {}, logging: {} },
      hostContext: {
        toolInfo: { tool: entry.definition },
        theme: theme(),
        displayMode: "inline",
        availableDisplayModes: ["inline"],
        containerDimensions: { maxHeight: MOST_HEIGHT },
        locale: navigator.language,
        timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
        platform: "web",
      },
    }),
  };

  /** @param {Json} message */
  async function answer({ id, method, params }) {
    try {
      const handler = Object.hasOwn(requests, method) && requests[method];
      if (!handler) throw new RpcError({ code: -32601, message: `the console does not offer ${method}` });
      send({ id, result: await handler(params ?? {}) });
    } catch (error) {
      send({ id, error: error instanceof RpcError ? error.body : { code: -32000, message: messageOf(error) } });
    }
  }

  /** @param {MessageEvent} event */
  function receive({ source, origin: sender, data }) {
    if (source !== frame.contentWindow || sender !== origin || data?.jsonrpc !== "2.0") return;
    log("From the App", data);
    if (data.method === undefined) {
      if (data.id === "teardown") ended.abort();
    } else if (data.id !== undefined) answer(data);
    else if (data.method === "ui/notifications/sandbox-proxy-ready") notify("sandbox-resource-ready", resource);
    else if (data.method === "ui/notifications/size-changed" && data.params?.height > 0) {
      frame.style.height = `${Math.min(data.params.height, MOST_HEIGHT)}px`;
    } else if (data.method === "ui/notifications/initialized" && !isInitialized) {
      isInitialized = true;
      notify("tool-input", { arguments: input });
      addEventListener("theme", () => notify("host-context-changed", { theme: theme() }), { signal });
      outcome.then(
        (result) => notify("tool-result", result),
        (error) => notify("tool-cancelled", { reason: messageOf(error) }),
      );
    }
  }

  addEventListener("message", receive, { signal: ended.signal });
  ended.signal.addEventListener("abort", () => frame.remove());
  signal.addEventListener("abort", () => {
    if (!isInitialized) return ended.abort();
    // Where the browser can move a frame without reloading it, the App gets time to save its state.
    frame.hidden = true;
    if (frame.isConnected) Reflect.get(document.body, "moveBefore")?.call(document.body, frame, null);
    send({ id: "teardown", method: "ui/resource-teardown", params: { reason: "closed" } });
    setTimeout(() => ended.abort(), TEARDOWN_TIME);
  });
}
