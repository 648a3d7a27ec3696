// The Rust tests that take a PostgreSQL server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startPostgres } from "./postgres.ts";
import { ROOT, run } from "./support.ts";

const env = { ...process.env, TRUNKLINE_TEST_POSTGRES: (await startPostgres()).url };

async function passes(binary: string, ...filter: string[]): Promise<void> {
  const { stdout } = await run("cargo", ["test", "--test", binary, "--", ...filter], { cwd: ROOT, env });
  assert.match(stdout, /test result: ok\. [1-9]/);
}

test("the store's tests pass unchanged on PostgreSQL", () => passes("gateway", "store::"));
test("the library's PostgreSQL example works", () => passes("library", "--ignored", "postgres"));
