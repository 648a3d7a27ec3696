// Scratch folders, processes and clients, which all end with the test file.

import assert from "node:assert/strict";
import { type ChildProcess, execFile, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

export const ROOT = join(import.meta.dirname, "../..");
export const EXAMPLES = join(ROOT, "target/debug/examples");
export const ERAS = ["legacy", "modern"] as const;
export const run = promisify(execFile);
const TRUNKLINE = join(ROOT, "target/debug/trunkline");

export const scratch = mkdtempSync(join(tmpdir(), "trunkline-team-"));
// PostgreSQL may run as another user.
chmodSync(scratch, 0o711);
const started: ChildProcess[] = [];
after(async () => {
  for (const child of started.reverse()) await stop(child, "SIGINT");
  rmSync(scratch, { recursive: true, force: true });
});

export function write(name: string, contents: unknown): string {
  writeFileSync(join(scratch, name), typeof contents === "string" ? contents : JSON.stringify(contents));
  return join(scratch, name);
}

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

/** Repeats `attempt` until it does not throw. */
export async function eventually<T>(attempt: () => Promise<T>): Promise<T> {
  for (const deadline = Date.now() + 30_000; ; await sleep(100)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Starts a program, and waits until it listens on `port`. */
export async function serve(port: number, command: string, args: string[], options: SpawnOptions = {}) {
  const child = spawn(command, args, { cwd: scratch, stdio: ["ignore", "ignore", "inherit"], ...options });
  started.push(child);
  await eventually(async () => {
    if (child.exitCode !== null) return;
    const probe = connect(port, "127.0.0.1");
    await once(probe, "connect");
    probe.destroy();
  });
  assert.equal(child.exitCode, null, `${command} did not start`);
  return child;
}

export async function stop(child: ChildProcess, signal: NodeJS.Signals): Promise<void> {
  if (child.kill(signal)) await once(child, "exit");
}

/** A home folder of its own, with a configuration. */
export function home(name: string, config: unknown, variables: Record<string, string> = {}) {
  const cwd = join(scratch, name);
  mkdirSync(cwd);
  write(`${name}/config.json`, config);
  const env = { PATH: process.env.PATH, HOME: cwd, TRUNKLINE_HOME: cwd, TRUNKLINE_OFFLINE: "1", ...variables };
  return {
    cli: async (...args: string[]) => (await run(TRUNKLINE, args, { cwd, env, maxBuffer: 1 << 28 })).stdout.trim(),
    serve: (port: number, options: SpawnOptions = {}) =>
      serve(port, TRUNKLINE, ["serve", "--http", `127.0.0.1:${port}`], { cwd, env, ...options }),
  };
}

/** The official client, which accepts every form. */
export function officialClient(era: (typeof ERAS)[number]): Client {
  const client = new Client(
    { name: "team-check", version: "1.0.0" },
    { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: era === "legacy" ? "legacy" : "auto" } },
  );
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { answer: "indeed" } }));
  return client;
}

export async function connectWith(era: (typeof ERAS)[number], url: string, token: string): Promise<Client> {
  const client = officialClient(era);
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  return client;
}

/** One modern call with no client around it, so that nothing is retried. */
export async function post(url: string, token: string, name: string, args: object = {}) {
  const revision = "2026-07-28";
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": revision,
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const response = await fetch(url, {
    method: "POST",
    headers: {
      authorization: `Bearer ${token}`,
      accept: "application/json",
      "content-type": "application/json",
      "mcp-protocol-version": revision,
      "mcp-method": "tools/call",
      "mcp-name": name,
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args, _meta } }),
  });
  const text = await response.text();
  const result = response.ok ? JSON.parse(text).result : undefined;
  return { status: response.status, text, succeeded: result !== undefined && !result.isError };
}

/** A catalog for the mock server, with the read-only tool `look` and the others named. */
export function mockCatalog(name: string, ...writers: string[]): string {
  const tools = ["look", ...writers].map((tool) => ({
    name: tool,
    inputSchema: { type: "object" },
    annotations: { readOnlyHint: tool === "look" },
  }));
  return write(`${name}.json`, { tools });
}
