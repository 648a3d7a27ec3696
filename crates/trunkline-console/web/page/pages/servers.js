import { barChart } from "../charts.js";
import { offerLink, show } from "../dialogs.js";
import { badge, button, empty, failure, fill, h, heading, messageOf, notice, table, tableRow } from "../dom.js";
import { counted, number } from "../format.js";
import { request } from "../mcp.js";
import { watch } from "../watch.js";

/**
 * @typedef {object} Server
 * @property {string} name
 * @property {string} transport
 * @property {keyof typeof TONES} state
 * @property {string | null} era
 * @property {string | null} revision
 * @property {string | null} failure
 * @property {{ tools: number, prompts: number, resources: number } | null} offers
 */
/**
 * @typedef {object} Costs
 * @property {{ name: string, tokens: number }[]} servers
 * @property {number} full
 * @property {number} deferred
 */

const TONES = { running: "good", idle: "", starting: "info", "needs login": "warn", failed: "bad" };

/** @param {AbortSignal} signal */
export function servers(signal) {
  const [list, chart] = [h("div", "stack"), h("div", "stack")];
  const refresh = watch(list, signal, () => request("console/servers"), draw);

  // One count at a time, or a slow one would replace the chart of a later one.
  let counting = Promise.resolve();
  const drawCosts = () =>
    request("console/costs").then(
      (costs) => fill(chart, costs.full > 0 && costChart(costs)),
      (error) => fill(chart, failure(error)),
    );

  /** @type {(data: { servers: Server[] }) => HTMLElement[]} */
  function draw({ servers }) {
    // Counting tokens takes a while, so it is done only when the list has changed.
    counting = counting.then(drawCosts);
    if (servers.length === 0) {
      return [empty("No servers yet", "Bring in those of your apps with ", h("code", {}, "trunkline import"), ".")];
    }
    const rows = servers.flatMap((server) => rowsOf(server, refresh));
    return [table(["Server", "State", "Protocol", "Offers", ""], rows)];
  }

  return [
    heading("Servers", "The console runs its own copy of each local server, as each of your apps does."),
    list,
    chart,
  ];
}

/** @type {(server: Server, refresh: () => Promise<void>) => import("../dom.js").Child[]} */
function rowsOf({ name, transport, state, era, revision, failure: reason, offers }, refresh) {
  async function restart() {
    const { state } = await request("console/restart", { server: name });
    notice(state === "running" ? `${name} is running.` : `${name} did not start.`);
    await refresh();
  }
  async function signIn() {
    const { id, url } = await request("console/login", { server: name });
    if (!(await offerLink(url, "Sign in at this page, once for all your apps.", { asker: name }))) return;
    // Not awaited, so that the button can be used again if the page is closed.
    request("console/login-outcome", { id }).then(restart, (error) => notice(messageOf(error)));
  }
  const counts = Object.entries(offers ?? {}).filter(([, count]) => count > 0);
  const actions = [
    state === "needs login" && button("Sign in", signIn, { id: `login ${name}`, className: "primary" }),
    transport === "stdio" && button("Logs", () => showLogs(name), { id: `logs ${name}` }),
    button(state === "running" ? "Restart" : "Start", restart, { id: `restart ${name}` }),
  ];
  const row = tableRow(
    h("span", {}, h("b", {}, name), " ", h("small", "quiet", transport)),
    badge(state, TONES[state]),
    h("span", {}, era, " ", h("small", "quiet", revision ?? (state === "idle" ? "known once started" : "–"))),
    h("span", "quiet", counts.map(([kind, count]) => counted(count, kind.slice(0, -1))).join(", ") || "–"),
    h("div", "row", ...actions),
  );
  return [row, reason && h("tr", {}, h("td", { colSpan: 5 }, h("p", `alert ${TONES[state]}`, reason)))];
}

/** @param {string} server */
function showLogs(server) {
  const [log, closing] = [h("pre", { tabIndex: 0 }), new AbortController()];
  show(`What ${server} wrote to stderr`, log).addEventListener("close", () => closing.abort());
  /** @param {{ lines: string[] }} data */
  const draw = ({ lines }) => {
    if (log.scrollTop + log.clientHeight >= log.scrollHeight - 4) queueMicrotask(() => log.scroll(0, log.scrollHeight));
    return [lines.join("\n") || "Nothing so far."];
  };
  watch(log, closing.signal, () => request("console/logs", { server }), draw);
}

/** @param {Costs} costs */
function costChart({ servers, full, deferred }) {
  /** @type {(label: string, value: number, tone: string) => Parameters<typeof barChart>[0][0]} */
  const row = (label, value, tone) => ({ label, value, tone, text: `${number(value)} tokens` });
  const rows = servers.filter(({ tokens }) => tokens > 0).map(({ name, tokens }) => row(name, tokens, "good"));
  const summary = `Listing every tool takes ${number(full)} tokens of each request to a model. Deferred discovery takes ${number(deferred)}.`;
  const title = h("div", {}, h("h2", {}, "Cost in context"), h("p", "quiet", summary));
  return h("section", "card stack", title, barChart([...rows, row("All, deferred", deferred, "info")]));
}
