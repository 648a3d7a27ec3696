// The benchmark's server on the official TypeScript SDK: `sdk.ts DATA [HOST:PORT]`.

import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, Server, type Tool } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const [path = "", address] = process.argv.slice(2);
const data: { text: string; table: Record<string, unknown>; fillers: Tool[] } = JSON.parse(readFileSync(path, "utf8"));
const text = (value: string) => ({ content: [{ type: "text" as const, text: value }] });

// The low-level server, which is the SDK's fastest: it builds no schemas for each request.
function peer(): Server {
  const server = new Server({ name: "peer", version: "1.0.0" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", () => ({ tools: data.fillers }));
  server.setRequestHandler("tools/call", ({ params }) => {
    if (params.name === "rows") return { ...text(JSON.stringify(data.table)), structuredContent: data.table };
    return text(params.name === "text" ? data.text : String(params.arguments?.text));
  });
  return server;
}

if (address) {
  const { hostname, port } = new URL(`http://${address}`);
  createServer(toNodeHandler(createMcpHandler(peer))).listen(Number(port), hostname);
} else {
  serveStdio(peer);
}
