// The official TypeScript client. Carries out the plan in its argument, as `harness.call_with_sdk` writes it.

import { setTimeout as sleep } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

interface Plan {
  era: "legacy" | "modern";
  target: [string, ...string[]];
  root: string;
  calls: { name: string; arguments: Record<string, unknown> }[];
}

function textOf(blocks: { type: string; text?: string }[]): string {
  return blocks.flatMap((block) => block.text ?? []).join("\n");
}

/** Polls, because a cold gateway lists its servers as they come up. */
async function waitForTools(client: Client, names: string[]): Promise<void> {
  const deadline = Date.now() + 60_000;
  for (;;) {
    const { tools } = await client.listTools(undefined, { cacheMode: "bypass" });
    const missing = names.filter((name) => !tools.some((tool) => tool.name === name));
    if (missing.length === 0) return;
    if (Date.now() > deadline) throw new Error(`never listed: ${missing.join(", ")}`);
    await sleep(250);
  }
}

const plan: Plan = JSON.parse(process.argv[2] ?? "");
const client = new Client(
  { name: "interop-typescript", version: "1.0.0" },
  {
    capabilities: { sampling: {}, elicitation: { form: {} }, roots: {} },
    versionNegotiation: { mode: plan.era === "legacy" ? "legacy" : "auto" },
  },
);

// Each answer quotes its question, so a check on the answer covers both directions.
client.setRequestHandler("sampling/createMessage", ({ params }) => ({
  role: "assistant",
  model: "stand-in",
  content: { type: "text", text: `sampled: ${textOf(params.messages.flatMap((message) => message.content))}` },
}));
client.setRequestHandler("elicitation/create", ({ params }) => ({
  action: "accept",
  content: { name: `elicited: ${params.message}` },
}));
client.setRequestHandler("roots/list", () => ({ roots: [{ uri: plan.root }] }));

const [first, ...args] = plan.target;
await client.connect(
  first.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(first))
    : new StdioClientTransport({ command: first, args, env: process.env as Record<string, string> }),
);
try {
  const names = plan.calls.map((call) => call.name);
  await waitForTools(client, names);
  const texts = [];
  for (const call of plan.calls) {
    const result = await client.callTool(call, { timeout: 30_000 });
    if (result.isError) throw new Error(`${call.name} failed: ${textOf(result.content)}`);
    texts.push(textOf(result.content));
  }
  console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion(), texts }));
} finally {
  await client.close();
}
