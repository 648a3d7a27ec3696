/** @param {number} count */
export const number = (count) => count.toLocaleString();

/** @param {number} count */
export const compact = (count) => count.toLocaleString(undefined, { notation: "compact" });

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number | null} micros */
export function duration(micros) {
  if (micros === null) return "–";
  const [amount, unit] = micros < 1e6 ? [micros / 1e3, "ms"] : [micros / 1e6, "s"];
  return `${amount.toLocaleString(undefined, { maximumFractionDigits: amount < 10 ? 1 : 0 })} ${unit}`;
}

/** @param {string | number} time */
export function moment(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(
    undefined,
    isToday ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" },
  );
}

/** @param {unknown} value */
export const pretty = (value) => JSON.stringify(value, null, 2);

/**
 * Parses JSON so that integers too big for a number are written back as they came, where the browser can.
 * @param {string} text
 */
export function parseJson(text) {
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const keep = (_, value, context) =>
    context?.source && Number.isInteger(value) && !Number.isSafeInteger(value)
      ? Reflect.get(JSON, "rawJSON")(context.source)
      : value;
  return JSON.parse(text, /\d{16}/.test(text) ? keep : undefined);
}
