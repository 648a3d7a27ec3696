import { badge, button, difference, empty, find, h, heading, notice, table, tableRow } from "../dom.js";
import { moment } from "../format.js";
import { request } from "../mcp.js";
import { watch } from "../watch.js";

/**
 * @typedef {object} Call
 * @property {string} id
 * @property {string} time
 * @property {string} client
 * @property {string} tool
 * @property {string} arguments one on each line
 * @property {string} why
 * @property {boolean} canBeGranted
 * @property {string | null} difference
 */
/**
 * @typedef {object} Change
 * @property {string} server
 * @property {string} item
 * @property {string} digest
 * @property {string} difference
 * @property {string | null} held
 * @property {boolean} isNew
 * @property {boolean} isRejected
 */
/** @typedef {{ calls: Call[], changes: Change[], grants: string[] }} Review */
/** @typedef {(label: string, judgement: Record<string, string>, said: string) => HTMLElement} Choice */

/**
 * Counts what waits in the navigation and the tab's title.
 * @param {Review} review
 */
export function showWaiting({ calls, changes }) {
  const count = calls.length + changes.filter((change) => !change.isRejected).length;
  const text = count > 0 ? `${count}` : "";
  if (find("#waiting").textContent !== text) find("#waiting").textContent = text;
  document.title = count > 0 ? `(${count}) Trunkline` : "Trunkline";
  return count;
}

/** @param {AbortSignal} signal */
export function review(signal) {
  const list = h("div", "stack");
  const refresh = watch(list, signal, () => request("console/review"), draw);

  /** @type {Choice} */
  function choice(label, judgement, said) {
    const judge = () =>
      request("console/judge", judgement)
        .then(() => notice(said))
        .finally(refresh);
    const className = judgement.verdict === "approve" ? "primary" : "";
    return button(label, judge, { className, id: Object.values(judgement).join(" ") });
  }

  /** @param {Review} data */
  function draw(data) {
    const advice = "Calls that need your approval, and tools whose definitions change, appear here as they come.";
    const grants = data.grants.map((name) =>
      tableRow(h("code", {}, name), choice("Take back", { on: "grant", name }, `${name} will ask again.`)),
    );
    return [
      showWaiting(data) === 0 && empty("Nothing waits for you", advice),
      ...data.calls.map((call) => callCard(call, choice)),
      ...data.changes.map((change) => changeCard(change, choice)),
      grants.length > 0 && table(["Always allowed", ""], grants),
    ];
  }

  return [heading("Review", "What waits for your word, from all of your apps."), list];
}

/** @type {(call: Call, choice: Choice) => HTMLElement} */
function callCard(call, choice) {
  const { id, tool, client } = call;
  const title = h("h2", "grow", `${client === "unknown" ? "An app" : client} wants to call ${tool}`);
  const choices = [
    choice(
      "Approve once",
      { on: "call", id, verdict: "approve" },
      "Approved. Let the app repeat it within ten minutes.",
    ),
    call.canBeGranted &&
      choice("Always allow", { on: "call", id, verdict: "always" }, `${tool} is now always allowed.`),
    choice("Reject", { on: "call", id, verdict: "reject" }, `Rejected the call to ${tool}.`),
  ];
  return h(
    "article",
    "card stack",
    h("div", "row", title, h("span", "quiet", moment(call.time)), badge("pending call", "warn")),
    h("p", "quiet", `It asks because ${call.why}.`),
    call.arguments && h("pre", { tabIndex: 0 }, call.arguments.replaceAll("\n  ", "\n").trim()),
    call.difference && difference(call.difference),
    h("div", "row", ...choices),
  );
}

/** @type {(change: Change, choice: Choice) => HTMLElement} */
function changeCard({ server, item, digest, held, isNew, isRejected, difference: lines }, choice) {
  const subject = { on: "change", server, item, digest };
  const state = isRejected ? badge("rejected", "bad") : badge(isNew ? "new definition" : "changed definition", "info");
  const choices = [
    choice("Approve", { ...subject, verdict: "approve" }, `Approved the ${item}.`),
    !isRejected && choice("Reject", { ...subject, verdict: "reject" }, `Rejected the ${item}.`),
  ];
  return h(
    "article",
    "card stack",
    h("div", "row", h("h2", "grow", `${server}: ${item}`), state),
    held
      ? h("p", "alert bad", `Held: ${held}`)
      : h("p", "quiet", "Models see none of the new wording until you approve."),
    difference(lines),
    h("div", "row", ...choices),
  );
}
