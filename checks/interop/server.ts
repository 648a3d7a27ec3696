// An `add` tool on the official TypeScript SDK: on stdio, or with `--http HOST:PORT` on HTTP.

import { createServer } from "node:http";
import { parseArgs } from "node:util";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

function adder(): McpServer {
  const server = new McpServer({ name: "adder", version: "1.0.0" });
  server.registerTool("add", { inputSchema: z.object({ a: z.number(), b: z.number() }) }, ({ a, b }) => ({
    content: [{ type: "text", text: String(a + b) }],
  }));
  return server;
}

const { http } = parseArgs({ options: { http: { type: "string" } } }).values;
if (http) {
  const { hostname, port } = new URL(`http://${http}`);
  createServer(toNodeHandler(createMcpHandler(adder))).listen(Number(port), hostname);
} else {
  serveStdio(adder);
}
