import { button, failure, fill, h } from "./dom.js";
import { fields, form } from "./form.js";

/** @import { Child } from "./dom.js" */
/** @import { Json, Options } from "./mcp.js" */

/** An App could ask at the moment of a click that was meant for something else. */
const ARMING_TIME = 500;
/** @type {Promise<unknown>} */
let lastQuestion = Promise.resolve();

/** @type {(title: string, ...children: Child[]) => HTMLDialogElement} */
function open(title, ...children) {
  // The title takes the focus, so keys that were meant for something else answer nothing.
  const head = h("h2", { tabIndex: -1, autofocus: true }, title);
  const dialog = h("dialog", { ariaLabel: title }, h("div", "stack", head, ...children));
  dialog.addEventListener("close", () => dialog.remove());
  document.body.appendChild(dialog).showModal();
  return dialog;
}

/** @type {(title: string, content: Child) => HTMLDialogElement} */
export function show(title, content) {
  const close = button("Close", () => dialog.close());
  const dialog = open(title, h("div", "wide", content), h("div", "row", close));
  return dialog;
}

/**
 * Puts an elicitation to the person, after those that came before it.
 * @type {(question: Json, options: Options) => Promise<Json>}
 */
export function ask({ method, params }, options) {
  if (method !== "elicitation/create") throw new Error(`The server asked for ${method}, which the console lacks.`);
  const answer = lastQuestion.then(() => elicit(params, options));
  lastQuestion = answer.catch(() => {});
  return answer;
}

/**
 * Opens a page if the person agrees, and tells whether they did.
 * @type {(url: string, message: string, options: Options) => Promise<boolean>}
 */
export async function offerLink(url, message, options) {
  const { action } = await ask({ method: "elicitation/create", params: { mode: "url", url, message } }, options);
  return action === "accept";
}

/** @type {(params: Json, options: Options) => Promise<Json>} */
function elicit({ message, mode, url, requestedSchema }, { signal, asker }) {
  signal?.throwIfAborted();
  const page = mode === "url" ? URL.parse(url) : undefined;
  if (page !== undefined && !/^https?:$/.test(page?.protocol ?? "")) return Promise.resolve({ action: "decline" });
  return new Promise((resolve) => {
    /** @param {Json} answer */
    const end = (answer) => {
      resolve(answer);
      dialog.close();
    };
    const [{ element, read }, fault] = [fields(requestedSchema), h("div", "stack")];
    const accept = h("button", { className: "primary", disabled: true }, page ? `Open ${page.host}` : "Accept");
    const decline = button("Decline", () => end({ action: "decline" }));
    const send = () => {
      if (accept.disabled) return;
      try {
        if (page) window.open(page, "_blank", "noopener,noreferrer");
        end({ action: "accept", content: page ? undefined : read() });
      } catch (error) {
        fill(fault, failure(error));
      }
    };
    const body = [h("p", "prose", String(message)), page ? h("pre", {}, page.href) : element, fault];
    const dialog = open(`A question about ${asker}`, form(send, ...body, h("footer", "row", accept, decline)));
    dialog.addEventListener("close", () => resolve({ action: "cancel" }));
    signal?.addEventListener("abort", () => dialog.close());
    setTimeout(() => accept.removeAttribute("disabled"), ARMING_TIME);
  });
}
