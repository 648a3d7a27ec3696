// Results of tools, prompts and resources.

import { badge, folded, h } from "./dom.js";
import { number, pretty } from "./format.js";

/** @import { Child } from "./dom.js" */
/** @import { Json } from "./mcp.js" */

/** Laying out megabytes of text would freeze the page. */
const MOST_CHARS = 200_000;

/** @param {string} whole */
export function text(whole) {
  if (whole.length <= MOST_CHARS) return h("pre", { tabIndex: 0 }, whole);
  const rest = download(`data:text/plain,${encodeURIComponent(whole.toWellFormed())}`, "Download it whole");
  const note = h("p", "quiet", `This is the start of ${number(whole.length)} characters. `, rest);
  return h("div", "stack", h("pre", { tabIndex: 0 }, whole.slice(0, MOST_CHARS)), note);
}

/** @type {(href: string, label: string) => HTMLElement} */
const download = (href, label) => h("a", { href, download: "result" }, label);

/** @type {(block: Json) => Child} */
function block(item) {
  const { text: words, data, blob, mimeType, uri, resource } = item ?? {};
  if (resource) return h("div", "stack", h("code", "quiet", String(resource.uri)), block(resource));
  if (typeof words === "string") return text(words);
  const bytes = data ?? blob;
  if (typeof bytes !== "string")
    return uri ? h("p", {}, badge("link"), " ", h("code", {}, `${uri}`)) : text(pretty(item));
  const kind = /^(image|audio)\/[\w.+-]+$/.exec(mimeType)?.[1];
  const src = `data:${kind ? mimeType : "application/octet-stream"};base64,${bytes}`;
  if (kind === "image") return h("img", { src, className: "media", alt: "An image from the server" });
  return kind ? h("audio", { src, controls: true }) : download(src, `Download ${mimeType ?? "the file"}`);
}

/** @type {(result: Json) => Child[]} */
export function contentOf({ content, contents, messages, structuredContent }) {
  const turns = [messages ?? []].flat().flatMap((turn) => [h("p", "quiet", `${turn.role}`), block(turn.content)]);
  const blocks = [...[content ?? contents ?? []].flat().map(block), ...turns];
  if (structuredContent === undefined) return blocks.length > 0 ? blocks : [h("p", "quiet", "The result is empty.")];
  const structured = text(pretty(structuredContent));
  return blocks.length > 0 ? [...blocks, folded("Structured content", structured)] : [structured];
}
