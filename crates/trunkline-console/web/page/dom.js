// Elements are only ever made here, from text. Nothing that a server says is read as markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties or just its classes
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/**
 * Replaces what an element holds. The focus moves to what has the same id.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement?.id;
  element.replaceChildren(...children.flatMap((child) => child || []));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** @param {string} selector of something in index.html */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {(text: string, tone?: string) => HTMLElement} */
export const badge = (text, tone = "") => h("span", `badge ${tone}`, text);

/** @type {(title: string, ...advice: Child[]) => HTMLElement} */
export const empty = (title, ...advice) => h("div", "empty", h("h2", {}, title), h("p", {}, ...advice));

/** @type {(title: string, purpose: string) => HTMLElement} */
export const heading = (title, purpose) => h("header", {}, h("h1", {}, title), h("p", "quiet", purpose));

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const folded = (title, ...children) => h("details", {}, h("summary", {}, title), h("div", "stack", ...children));

/** @type {(...cells: Child[]) => HTMLElement} */
export const tableRow = (...cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell)));

/** @type {(titles: string[], rows: Child[]) => HTMLElement} */
export function table(titles, rows) {
  const head = h("thead", {}, h("tr", {}, ...titles.map((title) => h("th", {}, title))));
  return h("div", "card", h("table", {}, head, h("tbody", {}, ...rows)));
}

/** @type {(label: string, options: [value: string, text: string][]) => HTMLSelectElement} */
export const select = (label, options) =>
  h("select", { ariaLabel: label }, ...options.map(([value, text]) => new Option(text, value)));

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export const failure = (error) => h("p", { className: "alert bad", role: "alert" }, messageOf(error));

/** @param {string} text */
export function notice(text) {
  const element = find("#notices").appendChild(h("p", {}, text));
  setTimeout(() => element.remove(), 6000);
}

/**
 * A button that is busy while its action runs, and reports a failure.
 * @param {string} label
 * @param {() => unknown} action
 * @param {Partial<HTMLButtonElement>} properties
 */
export function button(label, action, properties = {}) {
  const element = h("button", { type: "button", ...properties }, label);
  element.onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      notice(messageOf(error));
    }
    element.ariaBusy = null;
  };
  return element;
}

/**
 * Lines that begin with `-` or `+`.
 * @param {string} text
 */
export const difference = (text) =>
  h("pre", "difference", ...text.split("\n").map((line) => h("div", line.startsWith("-") ? "bad" : "good", line)));
