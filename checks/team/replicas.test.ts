// Two replicas on PostgreSQL, behind nginx as deploy/nginx.conf sets it up.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "@modelcontextprotocol/client";
import { startPostgres } from "./postgres.ts";
import {
  connectWith,
  ERAS,
  EXAMPLES,
  eventually,
  freePort,
  home,
  mockCatalog,
  post,
  ROOT,
  scratch,
  serve,
  stop,
  write,
} from "./support.ts";

const at = (port: number, path = "/mcp") => `http://127.0.0.1:${port}${path}`;

async function remote(example: string, first: string) {
  const port = await freePort();
  await serve(port, join(EXAMPLES, example), [first, `127.0.0.1:${port}`]);
  return { url: at(port) };
}

const database = await startPostgres();
const config = {
  mcpServers: {
    remote: await remote("mock", mockCatalog("remote", "write", "asked", "denied", "limited")),
    local: { command: join(EXAMPLES, "mock"), args: [mockCatalog("local")] },
    fixture: { ...(await remote("conformance", "server")), prefix: false },
    old: await remote("mock", write("old.json", { era: "legacy", tools: [{ name: "look", inputSchema: {} }] })),
  },
  trunkline: {
    store: database.url,
    discovery: "full",
    maxResultChars: 20_000,
    policy: [
      { tool: "remote__asked", action: "ask" },
      { tool: "remote__denied", action: "deny" },
      { tool: "remote__limited", rate: { calls: 3, seconds: 3600 } },
    ],
  },
};
const OWNER = "the-owners-token-in-this-check";
const variables = { TRUNKLINE_TOKEN: OWNER, TRUNKLINE_LOG_FORMAT: "json" };
// The administrator's home shares nothing with the replicas but the database.
const admin = home("admin", config, variables);

async function replica(name: string) {
  const [gateway, port] = [home(name, config, variables), await freePort()];
  const start = () => gateway.serve(port, { stdio: ["ignore", "ignore", "pipe"] });
  return { port, url: at(port), start, process: await start() };
}
const [one, two] = await Promise.all([replica("one"), replica("two")]);

async function balancer(name: string, change: (shipped: string) => string): Promise<string> {
  const port = await freePort();
  const site = change(readFileSync(join(ROOT, "deploy/nginx.conf"), "utf8"))
    .replace("replica-1:8765", `127.0.0.1:${one.port}`)
    .replace("replica-2:8765", `127.0.0.1:${two.port}`)
    .replace("listen 8080", `listen 127.0.0.1:${port}`);
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${name};`);
  const file = write(
    `${name}.conf`,
    `daemon off; master_process off; pid ${name}.pid; events {} http { access_log off; ${folders.join(" ")}\n${site} }`,
  );
  await serve(port, "nginx", ["-p", scratch, "-e", `${name}.log`, "-c", file]);
  return at(port);
}
const sticky = await balancer("sticky", (shipped) => shipped);
const roundRobin = await balancer("round-robin", (shipped) => shipped.replace(/^ *hash .*$/m, ""));
const ada = await admin.cli("token", "create", "ada");

async function answer(client: Client, name: string, args: Record<string, unknown> = {}): Promise<string> {
  const result = await client.callTool({ name, arguments: args });
  assert.ok(!result.isError, JSON.stringify(result));
  return JSON.stringify(result.content);
}

const lines = (text: string) => text.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
/** The `mark` argument of each call that has reached the remote server. */
const arrived = (): unknown[] =>
  lines(readFileSync(join(scratch, "remote.log"), "utf8"))
    .filter((line) => line.event === "tools/call")
    .flatMap((line) => line.params?.arguments?.mark ?? []);
const audit = async () => lines(await admin.cli("audit", "--json"));

for (const era of ERAS) {
  test(`a ${era} client has elicitation and approval through the shipped configuration`, async () => {
    const client = await connectWith(era, sticky, ada);
    for (const tool of ["remote__look", "local__look", "old__look", "remote__asked"]) {
      assert.match(await answer(client, tool, { elicit: "Sure?" }), /indeed/);
    }
    await client.close();
  });
}

test("modern calls of several rounds work round robin", async () => {
  const client = await connectWith("modern", roundRobin, ada);
  const chains = new Set<string>();
  for (let call = 0; call < 4; call++) {
    assert.match(await answer(client, "test_input_required_result_multi_round"), /Both steps are done/);
    assert.match(await answer(client, "remote__asked", { text: "approved" }), /approved/);
  }
  await client.close();
  const records = (await audit()).filter((record) => record.tool.endsWith("multi_round"));
  for (const record of records) chains.add(record.id.split("-")[0]);
  assert.deepEqual([records.length, chains.size], [4, 2]);
});

test("without affinity, what lives on one replica fails with a clear error", async () => {
  const legacy = async () => answer(await connectWith("legacy", roundRobin, ada), "remote__look");
  await assert.rejects(legacy, /affinity/);
  const modern = await connectWith("modern", roundRobin, ada);
  await assert.rejects(answer(modern, "old__look", { elicit: "Sure?" }), /affinity/);
  await modern.close();
});

test("replicas share results, approvals, rate limits and pins", async () => {
  const handle = (await post(one.url, ada, "remote__look", { bytes: 100_000 })).text.match(/res_\w+/)?.[0];
  assert.match((await post(two.url, ada, "read_result", { handle, offset: 90_000 })).text, /line \d+/);
  assert.ok(!(await post(two.url, OWNER, "read_result", { handle })).succeeded);

  const pending = (await post(one.url, ada, "remote__asked")).text.match(/trunkline approve (\w+)/);
  await admin.cli("approve", pending?.[1] ?? "");
  assert.ok((await post(two.url, ada, "remote__asked")).succeeded);
  assert.ok(!(await post(one.url, ada, "remote__asked")).succeeded);

  const calls = await Promise.all([one, two, one, two, one, two].map(({ url }) => post(url, OWNER, "remote__limited")));
  assert.equal(calls.filter((call) => call.succeeded).length, 3);

  mockCatalog("local", "added");
  const added = () => Promise.all([one, two].map(({ url }) => post(url, ada, "local__added")));
  await eventually(async () => assert.ok((await added()).every(({ text }) => /needs the user's approval/.test(text))));
  await admin.cli("approve", "local");
  await eventually(async () => assert.ok((await added()).every((call) => call.succeeded)));
});

test("killing a replica under load fails only what it held, repeats no write and loses no record", async () => {
  const WORKERS = 8;
  const [held, spared] = [await connectWith("legacy", one.url, ada), await connectWith("legacy", two.url, ada)];
  const [answered, failed]: [string[], string[]] = [[], []];
  let [next, isLoaded] = [0, true];
  const load = Array.from({ length: WORKERS }, async () => {
    while (isLoaded) {
      const mark = `load-${next++}`;
      const call = await post(roundRobin, ada, "remote__write", { mark, sleep: 30 }).catch(() => undefined);
      (call?.succeeded ? answered : failed).push(mark);
    }
  });
  const reach = (count: number) => eventually(async () => assert.ok(answered.length >= count));
  try {
    await reach(200);
    assert.deepEqual(failed, []);
    await stop(one.process, "SIGKILL");
    await reach(answered.length + 200);
  } finally {
    isLoaded = false;
    await Promise.all(load);
  }
  assert.ok(failed.length <= WORKERS, `${failed.length} calls failed`);
  await assert.rejects(answer(held, "remote__look"));
  await answer(spared, "remote__look");
  await Promise.all([held.close(), spared.close()]);

  const outcomes = new Map((await audit()).map((record) => [record.arguments?.mark, record.outcome]));
  assert.equal(new Set(arrived()).size, arrived().length);
  assert.ok(answered.every((mark) => outcomes.get(mark) === "ok"));
  assert.ok(arrived().every((mark) => outcomes.has(mark)));
  assert.match(await admin.cli("audit", "--verify"), /intact/);
  console.log(`${answered.length} calls answered, ${failed.length} failed`);
  one.process = await one.start();
});

test("while the database is down nothing more is allowed, and service resumes by itself", async () => {
  const revoked = await admin.cli("token", "create", "leaver");
  assert.ok((await post(two.url, revoked, "remote__look")).succeeded);
  await admin.cli("token", "revoke", "leaver");
  for (const { url } of [one, two]) assert.ok((await post(url, OWNER, "remote__look")).succeeded);
  await database.crash();
  await sleep(1000);

  const mark = "outage";
  const refused = await Promise.all([
    post(two.url, revoked, "remote__look", { mark }),
    ...["asked", "denied", "limited", "write"].map((tool) => post(two.url, OWNER, `remote__${tool}`, { mark })),
  ]);
  assert.ok(refused.every((call) => !call.succeeded));
  assert.ok(!arrived().includes(mark));
  const reads = await Promise.all([one, two].map(({ url }) => post(url, OWNER, "remote__look", { mark: url })));
  assert.ok(reads.every((call) => call.succeeded));
  // Its record is on its disk alone.
  await stop(one.process, "SIGKILL");
  const health = () =>
    Promise.all(["/healthz", "/readyz"].map(async (path) => (await fetch(at(two.port, path))).status));
  assert.deepEqual(await health(), [200, 503]);

  await database.start();
  one.process = await one.start();
  for (const { url } of [one, two]) {
    await eventually(async () => assert.ok((await post(url, ada, "remote__write")).succeeded));
  }
  assert.deepEqual(await health(), [200, 200]);
  assert.equal((await post(two.url, revoked, "remote__look")).status, 401);
  await eventually(async () => {
    const marks = (await audit()).map((record) => record.arguments?.mark);
    assert.ok(marks.includes(one.url) && marks.includes(two.url));
  });
  assert.match(await admin.cli("audit", "--verify"), /intact/);
});

test("on SIGTERM a replica finishes its calls while the other takes new ones, and logs JSON", async () => {
  const slow = post(one.url, ada, "remote__write", { mark: "slow", sleep: 3000 });
  await eventually(async () => assert.ok(arrived().includes("slow")));
  const [log, exit] = [one.process.stderr?.toArray(), once(one.process, "exit")];
  one.process.kill("SIGTERM");
  await sleep(200);
  for (let call = 0; call < 4; call++) assert.ok((await post(roundRobin, ada, "remote__write")).succeeded);
  assert.ok((await slow).succeeded);
  assert.deepEqual(await exit, [0, null]);
  assert.ok(lines((await log)?.join("") ?? "").some((line) => line.level === "INFO" && /stopping/.test(line.message)));
});

test("an audit record that is edited in the database is noticed", async () => {
  await database.query("UPDATE records SET value = replace(value, 'slow', 'fast') WHERE kind = 'audit-piece'");
  await assert.rejects(admin.cli("audit", "--verify"), { stdout: /was edited/ });
});
