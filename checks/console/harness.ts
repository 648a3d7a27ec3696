// A console with a scratch home, and Chromium in front of it.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export const ROOT = resolve(import.meta.dirname, "../..");
const TRUNKLINE = process.env.BINARY ?? join(ROOT, "target/debug/trunkline");
const QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"];

export const example = (name: string) => join(ROOT, "target/debug/examples", name);

/** An entry for a server from npm. */
export function published(name: string, ...args: string[]) {
  const places = ["checks/console", "checks"].map((folder) => join(ROOT, folder, "node_modules/.bin", name));
  return { command: places.find(existsSync), args };
}

export class Workspace {
  folder = mkdtempSync(join(tmpdir(), "trunkline-console-"));
  #env = { PATH: process.env.PATH, HOME: this.folder, TRUNKLINE_HOME: this.folder, TRUNKLINE_OFFLINE: "1" };
  #endings: (() => unknown)[] = [() => rmSync(this.folder, { recursive: true })];

  write(name: string, content: object) {
    const path = join(this.folder, name);
    writeFileSync(`${path}.draft`, JSON.stringify(content));
    renameSync(`${path}.draft`, path);
    return path;
  }

  /** Writes a mock's catalog, and gives its entry. */
  mock(name: string, catalog: object) {
    return { command: example("mock"), args: [this.write(`${name}.json`, catalog)] };
  }

  /** The tools that calls have reached in a mock. */
  callsTo(mock: string): string[] {
    const lines = readFileSync(join(this.folder, `${mock}.log`), "utf8")
      .trim()
      .split("\n");
    return lines.map((line) => JSON.parse(line)).flatMap((it) => (it.event === "tools/call" ? it.params.name : []));
  }

  cli(...args: string[]) {
    return spawnSync(TRUNKLINE, args, { env: this.#env, cwd: this.folder, encoding: "utf8" });
  }

  /** Writes `count` calls into the audit, evenly over the last 20 hours. Every tenth has failed. */
  fillAudit(count: number) {
    const [perFile, now] = [50_000, Date.now()];
    mkdirSync(join(this.folder, "audit"), { recursive: true });
    for (let first = 0; first < count; first += perFile) {
      const lines = Array.from({ length: Math.min(perFile, count - first) }, (_, place) => {
        const index = first + place;
        const time = new Date(now - ((count - index) / count) * 20 * 3_600_000);
        const call = {
          time,
          id: `filler-${index}`,
          client: "filler",
          server: "bulk",
          tool: `bulk__tool${index % 100}`,
        };
        const outcome = index % 10 === 0 ? "error" : "ok";
        const rest = { arguments: { index }, decision: "allowed", outcome, requestBytes: 9, resultBytes: 99 };
        return `${JSON.stringify({ ...call, ...rest, micros: 1000 + (index % 977), hash: "0".repeat(32) })}\n`;
      });
      writeFileSync(join(this.folder, "audit", `filler.${first / perFile}.jsonl`), lines.join(""));
    }
  }

  /** Starts the console and opens its link. `CONSOLE_FROM_DISK=1` serves the page from its sources, unbuilt. */
  async open(config: object) {
    this.write("config.json", config);
    const child = spawn(TRUNKLINE, ["console", "--port", "0"], {
      env: { ...this.#env, BROWSER: "true" },
      cwd: this.folder,
    });
    child.stderr.pipe(process.stderr);
    const exit = once(child, "exit");
    this.#endings.push(() => child.kill() && exit);
    const [link] = await once(createInterface(child.stdout), "line", { signal: AbortSignal.timeout(30_000) });

    const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
    const browser = await chromium.launch({
      executablePath,
      args: [...QUIET, "--disable-component-update", "--disable-sync"],
      env: this.#env,
    });
    this.#endings.push(() => browser.close());
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, locale: "en-GB" });
    page.setDefaultTimeout(20_000);
    if (process.env.CONSOLE_FROM_DISK) {
      await page.route(`${new URL(link).origin}/**/*.{js,css}`, (route) =>
        route.fulfill({
          path: join(ROOT, "crates/trunkline-console/web/page", new URL(route.request().url()).pathname),
        }),
      );
    }
    // This is the file that a person's browser is given.
    const launcher = readdirSync(this.folder).find((name) => name.endsWith(".html"));
    await page.goto(`file://${this.folder}/${launcher}`, { waitUntil: "commit" });
    await page.getByRole("heading", { name: "Servers" }).waitFor();
    return { page, link, browser };
  }

  async close() {
    for (const end of this.#endings.reverse()) await end();
  }
}
