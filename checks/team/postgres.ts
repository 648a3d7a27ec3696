// A scratch PostgreSQL server on loopback.

import type { ChildProcess } from "node:child_process";
import { chownSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { eventually, freePort, run, scratch, serve, stop } from "./support.ts";

const VERSIONS = "/usr/lib/postgresql";
const NOBODY = 65534;

export async function startPostgres() {
  const programs = join(VERSIONS, String(Math.max(...readdirSync(VERSIONS).map(Number))), "bin");
  const [data, port] = [join(scratch, "postgres"), await freePort()];
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  // It refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  mkdirSync(data, { mode: 0o700 });
  if (user) chownSync(data, user.uid, user.gid);
  const options = { cwd: data, ...user };
  await run(join(programs, "initdb"), ["-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N"], options);

  const query = (sql: string) => run(join(programs, "psql"), ["-X", url, "-c", sql]);
  let server: ChildProcess;
  async function start(): Promise<void> {
    const args = ["-D", data, "-h", "127.0.0.1", "-p", String(port), "-k", ""];
    server = await serve(port, join(programs, "postgres"), args, { ...options, stdio: "ignore" });
    await eventually(() => query("SELECT 1"));
  }
  await start();
  return { url, query, start, crash: () => stop(server, "SIGQUIT") };
}
