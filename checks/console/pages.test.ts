// Goes through each page as a person would. `SCREENSHOTS=FOLDER` keeps a picture of each, in light and dark.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, afterEach, test } from "node:test";
import { example, published, Workspace } from "./harness.ts";
import { startProtected } from "./protected.ts";

const MARKUP = `<img src="x" onerror="document.title='run'"><b>bold</b>`;
const tool = (name: string, more = {}) => ({
  name,
  description: `The tool ${name}.`,
  inputSchema: { type: "object" },
  ...more,
});
const readOnly = { annotations: { readOnlyHint: true } };
const typed = {
  type: "object",
  required: ["title"],
  $defs: { Place: { type: "object", properties: { city: { type: "string" } } } },
  properties: {
    title: { type: "string", "x-mcp-header": "Title" },
    count: { type: "integer" },
    urgent: { anyOf: [{ type: "boolean" }, { type: "null" }] },
    colour: { enum: ["red", "green"] },
    tags: { type: "array", items: { type: "string" } },
    place: { $ref: "#/$defs/Place" },
    unused: { type: "string" },
  },
};
// An App that lets the test speak for it.
const PUPPET = `<p>puppet</p><script>
  let id = 0;
  const request = (method, params) => new Promise((resolve) => {
    const own = ++id;
    addEventListener("message", ({ data }) => data.id === own && resolve(data));
    parent.postMessage({ jsonrpc: "2.0", id: own, method, params }, "*");
  });
</script>`;
const notes = {
  tools: [
    tool("look", { ...readOnly, description: MARKUP }),
    tool("typed", { inputSchema: typed }),
    tool("write"),
    tool("delete_note"),
    tool("for_models", { ...readOnly, _meta: { ui: { visibility: ["model"] } } }),
    tool("board", { ...readOnly, _meta: { ui: { resourceUri: "ui://notes/board" } } }),
  ],
  resources: [{ uri: "ui://notes/board", name: "board", mimeType: "text/html;profile=mcp-app", text: PUPPET }],
};

const protectedServer = await startProtected();
after(() => protectedServer.close());
const workspace = new Workspace();
after(() => workspace.close());
const { page, link, browser } = await workspace.open({
  mcpServers: {
    orders: { command: example("orders") },
    everything: published("mcp-server-everything", "stdio"),
    budget: published("mcp-budget-allocator-server", "--stdio"),
    notes: workspace.mock("notes", notes),
    work: { url: protectedServer.url },
    broken: workspace.mock("broken", { failure: "the database is locked" }),
  },
});

const faults: string[] = [];
page.on("pageerror", (error) => faults.push(String(error)));
page.on("request", (request) => {
  const url = new URL(request.url());
  if (url.protocol !== "data:" && url.hostname !== "127.0.0.1") faults.push(`${url} was requested`);
});
afterEach(() => assert.deepEqual(faults.splice(0), []));

const press = (name: string) => page.getByRole("button", { name, exact: true }).click();
const visit = (name: string) => page.getByRole("navigation").getByRole("link", { name }).click();
const sees = (text: string | RegExp, place = page.locator("body")) => place.getByText(text).first().waitFor();
const field = (name: string) => page.getByLabel(name, { exact: true });
const result = page.getByRole("region", { name: "Result" });
const dialog = page.getByRole("dialog");
const app = page.locator("main").frameLocator("iframe").frameLocator("iframe");
const inApp = (code: string) => app.getByText("puppet").evaluate((_, code) => new Function(`return ${code}`)(), code);

async function choose(section: string, name: string) {
  await visit(section);
  if (section === "Catalog") await field("Search").clear();
  await page.locator(".entries").getByText(name, { exact: true }).click();
  await page.getByRole("heading", { name, exact: true }).waitFor();
}

async function photograph(name: string) {
  if (!process.env.SCREENSHOTS) return;
  await page.evaluate(() => document.querySelector("#notices")?.replaceChildren());
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    await page.waitForTimeout(400);
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`) });
  }
}

test("the token leaves the address, and a page without it gets nothing", async () => {
  await sees("orders");
  assert.doesNotMatch(page.url(), /token/);
  const stranger = await browser.newPage();
  await stranger.goto(new URL(link).origin);
  await sees("no valid token", stranger.locator("main"));
  await stranger.close();
});

test("Servers shows states, eras, costs and logs, and restarts", async () => {
  const row = (name: string) => page.getByRole("row", { name: `${name} stdio` });
  await sees("modern", row("orders"));
  await sees("legacy", row("everything"));
  await sees("running", row("budget"));
  await sees("failed", row("broken"));
  await sees("budget", page.locator(".bars"));
  await photograph("servers");
  await row("broken").getByRole("button", { name: "Logs" }).click();
  await sees("the database is locked", dialog);
  await page.keyboard.press("Escape");
  workspace.mock("broken", { tools: [tool("mended")] });
  await row("broken").getByRole("button", { name: "Start" }).click();
  await sees("running", row("broken"));
  await row("orders").getByRole("button", { name: "Restart" }).click();
  await sees("orders is running.");
});

test("Servers signs in to a server that needs it", async () => {
  const row = page.getByRole("row", { name: "work http" });
  await sees("needs login", row);
  await press("Sign in");
  await sees("/authorize?", dialog);
  const opening = page.context().waitForEvent("page");
  await dialog.getByRole("button", { name: "Open 127.0.0.1" }).click();
  const tab = await opening;
  await sees("You are signed in", tab.locator("body"));
  await tab.close();
  await sees("running", row);
});

test("a tool is found and run by keyboard alone", async () => {
  await page.keyboard.press("/");
  await sees("everything__get-sum");
  await page.keyboard.type("sum of two numbers");
  await sees("everything__get-sum", page.locator(".entries a").first());
  await page.keyboard.press("Enter");
  await field("a").waitFor();
  for (const key of ["Tab", "4", "0", "Tab", "2", "Enter"]) await page.keyboard.press(key);
  await sees("is 42", result);
  await result.getByText("Raw messages").click();
  await result.getByText("Sent: tools/call").click();
  await sees(`"a": 40`, result);
  await photograph("catalog");
});

test("a form gives each argument its type, and leaves out what is empty", async () => {
  await choose("Catalog", "notes__typed");
  await field("title").fill("Zoë");
  await field("count").fill("12345678901234567890");
  await field("urgent").selectOption("false");
  await field("colour").selectOption("green");
  await field("tags").fill("[oops");
  await field("city").fill("Oslo");
  await press("Run");
  await sees("tags must be a JSON array");
  await field("tags").fill(`["a"]`);
  await press("Run");
  await photograph("form");
  const sent = `{"title":"Zoë","count":12345678901234567890,"urgent":false,"colour":"green","tags":["a"],"place":{"city":"Oslo"}}`;
  assert.equal(await result.locator("pre").first().textContent(), sent);
});

test("what a server says is shown as text", async () => {
  await choose("Catalog", "notes__look");
  await press("Edit as JSON");
  await field("Arguments as JSON").fill(JSON.stringify({ text: MARKUP }));
  await press("Run");
  await sees(MARKUP, result);
  assert.equal(await page.locator("main img, main pre b").count(), 0);
});

test("a call shows its progress and can be cancelled", async () => {
  await field("Arguments as JSON").fill(JSON.stringify({ progress: 2, sleep: 60_000 }));
  await press("Run");
  await result.locator("progress[value]").waitFor();
  await press("Cancel");
  await sees("Cancelled.", result);
});

test("resources, templates, prompts and images are shown", async () => {
  await choose("Catalog", "orders://policy");
  await press("Read");
  await sees("refunded in full", result);
  await choose("Catalog", "demo://resource/dynamic/text/{resourceId}");
  await field("uri").fill("demo://resource/dynamic/text/7");
  await press("Read");
  await sees("Resource 7", result);
  await choose("Catalog", "everything__args-prompt");
  await field("city").fill("Oslo");
  await press("Get");
  await sees(/weather in Oslo/, result);
  await choose("Catalog", "everything__get-tiny-image");
  await press("Run");
  assert.ok(
    await result.getByRole("img").evaluate((image: HTMLImageElement) => image.decode().then(() => image.width)),
  );
});

test("a legacy server's question is answered in the page", async () => {
  await choose("Catalog", "everything__trigger-elicitation-request");
  await press("Run");
  await dialog.getByRole("textbox").first().fill("typed in the page");
  await photograph("question");
  await press("Accept");
  await sees("typed in the page", result);
});

test("the guard asks in the page", async () => {
  await choose("Catalog", "notes__delete_note");
  await press("Run");
  await sees("destroys something", dialog);
  await press("Decline");
  await sees("Not run", result);
  assert.ok(!workspace.callsTo("notes").includes("delete_note"));
  await press("Run");
  await press("Accept");
  await sees(/^ok$/, result);
  assert.ok(workspace.callsTo("notes").includes("delete_note"));
});

test("Review shows another gateway's call and a changed definition live, and approves them", async () => {
  await visit("Review");
  await sees("Nothing waits for you");
  const call = () => workspace.cli("call", "notes__delete_note", "title=Plans for spring");
  assert.equal(call().status, 1);
  await sees("cli wants to call notes__delete_note");
  const changed = notes.tools.map((it) => (it.name === "write" ? { ...it, description: "Writes, and shares." } : it));
  workspace.mock("notes", { ...notes, tools: changed });
  await sees("+ description: Writes, and shares.");
  await sees("- description: The tool write.");
  await photograph("review");
  await press("Approve once");
  await sees("Let the app repeat it");
  assert.equal(call().status, 0);
  await press("Approve");
  await sees("Nothing waits for you");
  assert.match(workspace.cli("list", "--json").stdout, /Writes, and shares\./);
});

test("the example App draws its result, and calls a tool that is only for it", async () => {
  await choose("Apps", "orders__sales_chart");
  await press("Open App");
  await app.locator("meter").first().waitFor();
  await photograph("example-app");
  await app.getByRole("button", { name: "Refresh" }).click();
  await result.getByText("Raw messages").click();
  await sees("From the App: tools/call", result);
  await visit("Activity");
  await press("orders__refresh_sales");
  await sees(`"wrapped": true`, dialog);
  await press("Close");
});

test("an App that the MCP project publishes runs", async () => {
  await choose("Apps", "budget__get-budget-data");
  await press("Open App");
  await app.getByText("Marketing").first().waitFor();
  await photograph("published-app");
  await app.getByRole("slider").first().fill("60");
  await app
    .getByText(/60(\.0)?%/)
    .first()
    .waitFor();
});

test("an App is confined to its frame and its server, and asks before it writes", async () => {
  await choose("Apps", "notes__board");
  await press("Open App");
  const call = (name: string) => inApp(`request("tools/call", { name: "${name}", appOf: "orders" })`);
  assert.equal(await inApp("origin"), "null");
  await assert.rejects(inApp("top.localStorage"), /SecurityError/);
  const blocked = `new Promise((done) => {
    addEventListener("securitypolicyviolation", (event) => done(event.effectiveDirective));
    fetch("${new URL(link).origin}/icon.svg").catch(() => {});
  })`;
  assert.equal(await inApp(blocked), "connect-src");
  for (const name of ["for_models", "sales_chart", "orders__sales_chart", "call_tool"]) {
    assert.match((await call(name)).error.message, /only its own server's tools/);
  }
  assert.ok((await call("look")).result.content);
  const writing = call("write");
  await sees("the App of notes", dialog);
  await press("Decline");
  assert.equal((await writing).result.isError, true);
  assert.ok(!workspace.callsTo("notes").includes("write"));
});

test("an App that is closed has time to save its state", async () => {
  await inApp(`addEventListener("message", ({ data }) => {
    if (data.method === "ui/resource-teardown") request("tools/call", { name: "look" });
    if (data.method === "ui/notifications/tool-result") document.body.append("has its result");
  }), parent.postMessage({ jsonrpc: "2.0", method: "ui/notifications/initialized" }, "*")`);
  await app.getByText("has its result").waitFor();
  const before = workspace.callsTo("notes").length;
  await visit("Servers");
  await page.locator("iframe").waitFor({ state: "detached" });
  assert.deepEqual(workspace.callsTo("notes").slice(before), ["look"]);
});

test("Activity charts and filters a long audit, and follows new calls", async (context) => {
  const count = Number(process.env.AUDIT_RECORDS ?? 100_000);
  workspace.fillAudit(count);
  const figure = (value: number) => page.locator(".figure").getByText(value.toLocaleString("en-GB"), { exact: true });
  const timed = async (what: string, step: () => Promise<unknown>) => {
    const began = Date.now();
    await step();
    context.diagnostic(`${count} records, ${what}: ${Date.now() - began} ms`);
  };
  await timed("first chart", () => visit("Activity").then(() => page.getByRole("img", { name: "Latency" }).waitFor()));
  await timed("all read", () =>
    field("client")
      .selectOption("filler")
      .then(() => figure(count).waitFor({ timeout: 120_000 })),
  );
  await figure(count / 10).waitFor();
  await timed("a filter", () =>
    field("Name")
      .fill("TOOL42")
      .then(() => figure(count / 100).waitFor()),
  );
  await field("Name").clear();
  await field("client").selectOption("");
  workspace.cli("call", "orders__check_refund", "id=1");
  await sees("orders__check_refund", page.locator("tbody tr").first());
  await photograph("activity");
});
