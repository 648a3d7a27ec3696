import { timeChart } from "../charts.js";
import { text } from "../content.js";
import { show } from "../dialogs.js";
import { badge, button, empty, h, heading, select, table, tableRow } from "../dom.js";
import { compact, duration, moment, number, pretty } from "../format.js";
import { request } from "../mcp.js";
import { watch } from "../watch.js";

/** @import { Json } from "../mcp.js" */
/** @typedef {{ ok: number, failed: number, notRun: number, median: number | null, p95: number | null }} Tally */
/**
 * @typedef {object} Report
 * @property {number} since
 * @property {number} step
 * @property {number} progress the share of the audit that has been read
 * @property {Tally} total
 * @property {Tally[]} periods
 * @property {Json[]} calls
 * @property {Record<string, string[]>} choices
 */

const PERIODS = 48;
const PAGE = 50;
const MOST_CALLS = 1000;
/** @type {[hours: string, label: string][]} */
const RANGES = [
  ["1", "Last hour"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
  ["8760", "Last year"],
];

/** @param {AbortSignal} signal */
export function activity(signal) {
  const name = h("input", { type: "search", className: "grow", ariaLabel: "Name", placeholder: "Filter by tool" });
  const range = Object.assign(select("Range", RANGES), { value: "24" });
  const filters = ["client", "server", "outcome"].map((name) =>
    Object.assign(select(name, [["", `Any ${name}`]]), { name }),
  );
  const body = h("div", "stack");
  let limit = PAGE;

  async function load() {
    const step = (Number(range.value) * 3_600_000) / PERIODS;
    const since = (Math.floor(Date.now() / step) + 1 - PERIODS) * step;
    const chosen = Object.fromEntries(filters.map((filter) => [filter.name, filter.value]));
    const report = await request("console/activity", {
      since,
      step,
      periods: PERIODS,
      limit,
      name: name.value,
      ...chosen,
    });
    if (report.progress < 1) setTimeout(refresh);
    return { ...report, since, step };
  }

  /** @param {Report} report */
  function draw(report) {
    for (const filter of filters) {
      const fresh = report.choices[filter.name]?.filter((it) => [...filter.options].every(({ value }) => value !== it));
      filter.append(...(fresh ?? []).map((choice) => new Option(choice, choice)));
    }
    const reading =
      report.progress < 1 && h("p", "alert info", `Reading the audit: ${Math.floor(report.progress * 100)}%`);
    if (report.calls.length === 0) {
      return [
        reading || empty("No calls here", "Try a longer range or fewer filters, or run a tool from the Catalog."),
      ];
    }
    const more = () => {
      limit *= 2;
      return refresh();
    };
    return [
      reading,
      figures(report.total),
      charts(report),
      table(["Time", "Client", "Call", "Decision", "Outcome", "Took"], report.calls.map(callRow)),
      limit < MOST_CALLS && countOf(report.total) > limit && button("Show more", more, { id: "more" }),
    ];
  }

  const refresh = watch(body, signal, load, draw);
  const controls = h("div", { className: "row", oninput: refresh }, name, ...filters, range);
  return [heading("Activity", "Every call from every app, as the audit has it."), controls, body];
}

/** @param {Tally} tally */
const countOf = ({ ok, failed, notRun }) => ok + failed + notRun;

/** @param {Tally} total */
function figures(total) {
  const all = {
    Calls: number(countOf(total)),
    Failed: number(total.failed),
    "Not run": number(total.notRun),
    "Median time": duration(total.median),
    "95th percentile": duration(total.p95),
  };
  const cards = Object.entries(all).map(([label, value]) =>
    h("div", "card", h("p", "quiet", label), h("p", "figure", value)),
  );
  return h("div", "columns", ...cards);
}

/** @param {Report} report */
function charts({ since, step, periods }) {
  const style = new Intl.DateTimeFormat(undefined, step > 3_600_000 ? { dateStyle: "medium" } : { timeStyle: "short" });
  const dated = periods.map((period, index) => ({ ...period, start: style.format(since + index * step) }));
  const calls = dated.map(({ start, ok, failed, notRun }) => ({
    start,
    values: [ok, notRun, failed],
    text: `${number(ok)} ok, ${number(notRun)} not run, ${number(failed)} failed`,
  }));
  const times = dated.map(({ start, median, p95 }) => ({
    start,
    values: [median ?? 0, (p95 ?? 0) - (median ?? 0)],
    text: `median ${duration(median)}, 95th percentile ${duration(p95)}`,
  }));
  return h(
    "div",
    "columns",
    timeChart(
      "Calls",
      [
        ["ok", "good"],
        ["not run", "warn"],
        ["failed", "bad"],
      ],
      calls,
      compact,
    ),
    timeChart(
      "Latency",
      [
        ["median", "info"],
        ["95th percentile", "faint"],
      ],
      times,
      duration,
    ),
  );
}

/** @param {Json} call */
function callRow(call) {
  const name = call.tool ?? call.prompt ?? call.resource;
  const tone = ["not run", "asked"].includes(call.outcome) ? "warn" : "bad";
  return tableRow(
    h("span", "quiet", moment(call.time)),
    call.client,
    button(name, () => show(name, text(pretty(call))), { className: "plain", id: `call ${call.id}` }),
    h("span", { className: "quiet", title: call.rule ?? "" }, call.decision),
    badge(call.outcome, call.outcome === "ok" ? "good" : tone),
    duration(call.micros),
  );
}
