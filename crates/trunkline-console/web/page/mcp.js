// The page as an MCP client of its gateway.

import { ask } from "./dialogs.js";
import { parseJson } from "./format.js";

/**
 * JSON whose shape is the protocol's, or a server's to choose.
 * @typedef {ReturnType<typeof JSON.parse>} Json
 */
/**
 * @typedef {object} Options
 * @property {AbortSignal} [signal] cancels the call
 * @property {string} [asker] whom questions are said to come from
 * @property {Json} [schema] a tool's input schema, which may want arguments repeated in headers
 * @property {(direction: "Sent" | "Received", message: Json) => void} [onMessage]
 */

export const APP_TYPE = "text/html;profile=mcp-app";
const REVISION = "2026-07-28";
const META = {
  "io.modelcontextprotocol/protocolVersion": REVISION,
  "io.modelcontextprotocol/clientInfo": { name: "trunkline-console", version: "1" },
  "io.modelcontextprotocol/clientCapabilities": {
    elicitation: { form: {}, url: {} },
    extensions: { "io.modelcontextprotocol/ui": { mimeTypes: [APP_TYPE] } },
  },
};
let lastId = 0;

export class RpcError extends Error {
  /** @param {{ code: number, message: string, data?: Json }} body */
  constructor(body) {
    super(body.message);
    this.body = body;
  }
}

/**
 * Sends a request, and puts its questions to the person until there is a result.
 * @param {string} method
 * @param {Json} params
 * @param {Options} options
 * @returns {Promise<Json>}
 */
export async function request(method, params = {}, options = {}) {
  let result = await exchange(method, params, options);
  while (result.resultType === "input_required") {
    const answers = [];
    for (const [key, question] of Object.entries(result.inputRequests ?? {})) {
      answers.push([key, await ask(question, options)]);
    }
    const round = { inputResponses: Object.fromEntries(answers), requestState: result.requestState };
    result = await exchange(method, { ...params, ...round }, options);
  }
  return result;
}

/** @type {(method: string, params: Json, options: Options) => Promise<Json>} */
async function exchange(method, params, { signal, schema, onMessage }) {
  const id = ++lastId;
  const message = { jsonrpc: "2.0", id, method, params: { ...params, _meta: { ...META, progressToken: id } } };
  const subject = params[method === "resources/read" ? "uri" : "name"];
  const headers = {
    Authorization: `Bearer ${localStorage.getItem("token")}`,
    Accept: "application/json, text/event-stream",
    "Content-Type": "application/json",
    "MCP-Protocol-Version": REVISION,
    "Mcp-Method": method,
    ...(typeof subject === "string" && { "Mcp-Name": headerValue(subject) }),
    ...Object.fromEntries(mirrored(schema, params.arguments)),
  };
  onMessage?.("Sent", message);
  const response = await fetch("/mcp", { method: "POST", headers, body: JSON.stringify(message), signal }).catch(() => {
    throw new Error(signal?.aborted ? "Cancelled." : "The console does not answer. Run `trunkline console` again.");
  });
  if (response.status === 401) {
    throw new Error("This page has no valid token. Open the link that `trunkline console` printed.");
  }
  for await (const text of messagesOf(response)) {
    const received = parseJson(text);
    onMessage?.("Received", received);
    if (received.error) throw new RpcError(received.error);
    if (received.result) return received.result;
  }
  throw new Error("The answer broke off, so the outcome is unknown. Activity has what was recorded.");
}

/** @type {(schema: Json, value: Json) => [header: string, value: string][]} */
function mirrored(schema, value) {
  if (value === undefined || value === null) return [];
  const header = schema?.["x-mcp-header"];
  if (header) return [[`Mcp-Param-${header}`, headerValue(typeof value === "string" ? value : JSON.stringify(value))]];
  return Object.entries(schema?.properties ?? {}).flatMap(([name, member]) => mirrored(member, value[name]));
}

/** @param {string} text */
function headerValue(text) {
  return `=?base64?${btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""))}?=`;
}

/**
 * @param {Response} response one message, or a stream of them
 * @returns {AsyncGenerator<string, void, void>}
 */
async function* messagesOf(response) {
  if (!response.body || response.headers.get("Content-Type") !== "text/event-stream") {
    return yield await response.text();
  }
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield* lines.filter((line) => line.startsWith("data: ")).map((line) => line.slice("data: ".length));
  }
}
