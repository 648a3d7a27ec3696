// One tool, prompt or resource: its form, its result and the messages between the two.

import { mountApp } from "./app-host.js";
import { contentOf, text } from "./content.js";
import { badge, button, failure, fill, folded, h } from "./dom.js";
import { fields, form } from "./form.js";
import { duration, parseJson, pretty } from "./format.js";
import { request } from "./mcp.js";

/** @import { Json } from "./mcp.js" */
/**
 * @typedef {object} Entry
 * @property {"tool" | "prompt" | "resource" | "template"} kind
 * @property {string} server
 * @property {string} name as clients know it; a resource's is its URI
 * @property {Json} definition as its server has it
 * @property {"read" | "write" | "destructive"} [class]
 * @property {string} [page] the URI of a tool's App
 * @property {boolean} [isAppOnly]
 */

const MOST_MESSAGES = 200;
const CLASSES = { read: ["read-only", "good"], write: ["may write", "warn"], destructive: ["may destroy", "bad"] };

/** @type {(entry: Entry) => { verb: string, method: string, schema: Json, params: (values: Json) => Json }} */
function usage({ kind, name, definition }) {
  /** @param {Json} values */
  const params = (values) => ({ name, arguments: values });
  if (kind === "tool") return { verb: "Run", method: "tools/call", schema: definition.inputSchema, params };
  /** @type {Json[]} */
  const wanted = (kind === "prompt" && definition.arguments) || [];
  const properties = Object.fromEntries(wanted.map(({ name, description }) => [name, { type: "string", description }]));
  const schema = { properties, required: wanted.filter((it) => it.required).map((it) => it.name) };
  if (kind === "prompt") return { verb: "Get", method: "prompts/get", schema, params };
  if (kind === "template") {
    properties.uri = { type: "string", default: name, description: "Replace what stands in braces." };
  }
  return { verb: "Read", method: "resources/read", schema, params: ({ uri }) => ({ uri: uri ?? name }) };
}

/**
 * A schema's form, with a switch to the JSON for what no form can say.
 * @param {Json} schema
 */
function argumentsEditor(schema) {
  const { element, read } = fields(schema);
  const json = h("textarea", { ariaLabel: "Arguments as JSON", spellcheck: false });
  const holder = h("div", "stack arguments", element);
  const toggle = button("Edit as JSON", () => {
    const toJson = element.isConnected;
    if (toJson) json.value = pretty(read());
    fill(holder, toJson ? json : element);
    toggle.textContent = toJson ? "Back to the form" : "Edit as JSON";
  });
  return { holder, toggle, read: () => (json.isConnected ? parseJson(json.value) : read()) };
}

/** @type {(entry: Entry, showsApp: boolean, signal: AbortSignal) => HTMLElement} */
export function workbench(entry, showsApp, signal) {
  const { verb, method, schema, params } = usage(entry);
  const editor = argumentsEditor(schema);
  const output = h("div", "stack");
  let running = new AbortController();
  signal.addEventListener("abort", () => running.abort());

  function run() {
    running.abort();
    running = new AbortController();
    try {
      fill(output, ...attempt(entry, method, params(editor.read()), showsApp, running.signal));
      output.scrollIntoView({ block: "nearest" });
    } catch (error) {
      fill(output, failure(error));
    }
  }

  const [label, tone] = entry.class ? CLASSES[entry.class] : [];
  const badges = [badge(entry.kind), label && badge(label, tone), entry.isAppOnly && badge("for its App only", "info")];
  const appLink = `#apps/${encodeURIComponent(`tool ${entry.name}`)}`;
  const actions = h(
    "div",
    "row",
    h("button", "primary", showsApp ? "Open App" : verb),
    entry.kind === "tool" && editor.toggle,
    !showsApp && entry.page && !entry.isAppOnly && h("a", { href: appLink }, "Open as an App"),
  );
  const card = h(
    "section",
    "card stack",
    h("div", "row", h("h2", { className: "grow", tabIndex: -1 }, entry.name), ...badges),
    entry.definition.description && h("p", "prose quiet", String(entry.definition.description)),
    form(run, editor.holder, actions),
    folded("Definition", text(pretty(entry.definition))),
  );
  return h("div", "stack", card, output);
}

/** @type {(entry: Entry, method: string, params: Json, showsApp: boolean, signal: AbortSignal) => HTMLElement[]} */
function attempt(entry, method, params, showsApp, signal) {
  const [began, cancel] = [performance.now(), new AbortController()];
  const [bar, step, body, messages] = [h("progress"), h("span", "quiet"), h("div", "stack"), h("div", "stack")];
  const stop = button("Cancel", () => cancel.abort());
  const status = h("div", { className: "row", role: "status" }, step, bar, stop);

  /** @type {(direction: string, message: Json) => void} */
  function log(direction, message) {
    const { progress, total, message: words } = message.method === "notifications/progress" ? message.params : {};
    if (total > 0) bar.value = progress / total;
    if (words) step.textContent = words;
    const title = `${direction}: ${message.method ?? (message.error ? "error" : "result")}`;
    const item = folded(title);
    item.addEventListener("toggle", () => item.append(text(pretty(message))), { once: true });
    messages.append(item);
    if (messages.childElementCount > MOST_MESSAGES) messages.firstChild?.remove();
  }
  /** @type {(hasFailed: boolean, content: import("./dom.js").Child[]) => void} */
  function end(hasFailed, content) {
    const time = h("span", "quiet", duration((performance.now() - began) * 1000));
    fill(status, time, hasFailed ? badge("failed", "bad") : badge("ok", "good"));
    fill(body, ...(showsApp && !hasFailed ? [folded("Result", ...content)] : content));
    if (!showsApp) body.scrollIntoView({ block: "nearest" });
  }

  const options = { signal: AbortSignal.any([signal, cancel.signal]), asker: entry.name, onMessage: log };
  const outcome = request(method, params, { ...options, schema: entry.definition.inputSchema });
  outcome
    .then((result) => end(result.isError === true, contentOf(result)))
    .catch((error) => end(true, [failure(cancel.signal.aborted ? "Cancelled." : error)]));
  const head = h("div", "row", h("h2", "grow", showsApp ? `App of ${entry.server}` : "Result"), status);
  const app = showsApp && mountApp({ entry, input: params.arguments, outcome, log, signal });
  return [
    h("section", { className: "card stack", ariaLabel: "Result" }, head, app, body, folded("Raw messages", messages)),
  ];
}
