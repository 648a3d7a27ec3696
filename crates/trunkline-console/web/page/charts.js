import { h } from "./dom.js";

/** @type {(tone: string, side: "width" | "height", share: number) => HTMLElement} */
function bar(tone, side, share) {
  const element = h("i", tone);
  element.style[side] = `${100 * share}%`;
  return element;
}

/** @param {{ label: string, value: number, text: string, tone: string }[]} rows */
export function barChart(rows) {
  const most = Math.max(1, ...rows.map((row) => row.value));
  const cells = rows.flatMap(({ label, value, text, tone }) => [
    h("span", {}, label),
    h("div", {}, bar(tone, "width", value / most)),
    h("span", "quiet", text),
  ]);
  return h("div", "bars", ...cells);
}

/**
 * A round number that is at least `value`, and whose half is whole.
 * @param {number} value
 */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return power * ([2, 4, 6, 8].find((factor) => factor * power >= value) ?? 10);
}

/**
 * Stacked columns over time.
 * @param {string} title
 * @param {[label: string, tone: string][]} series
 * @param {{ start: string, values: number[], text: string }[]} periods
 * @param {(value: number) => string} format
 */
export function timeChart(title, series, periods, format) {
  const top = ceiling(Math.max(...periods.map(({ values }) => values.reduce((sum, value) => sum + value))));
  const columns = periods.map(({ start, values, text }) => {
    const bars = values.map((value, index) => value > 0 && bar(series[index]?.[1] ?? "", "height", value / top));
    return h("div", { title: `${start}\n${text}` }, ...bars);
  });
  /** @param {(string | undefined)[]} labels */
  const axis = (labels) => h("div", "axis", ...labels.map((label) => h("span", {}, label)));
  const keys = series.map(([label, tone]) => h("span", `key ${tone}`, label));
  const plot = h(
    "div",
    { className: "plot", role: "img", ariaLabel: `${title} over time` },
    axis([format(top), format(top / 2), "0"]),
    h("div", "periods", ...columns),
    axis([periods[0]?.start, periods[periods.length >> 1]?.start, "now"]),
  );
  return h("section", "card stack", h("div", "row", h("h2", "grow", title), ...keys), plot);
}
