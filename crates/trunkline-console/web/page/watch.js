import { failure, fill } from "./dom.js";

const PAUSE = 1500;
const HIDDEN_PAUSE = 15_000;

/**
 * Keeps an element up to date until `signal` ends it, drawing only when the data has changed.
 * @template Data
 * @param {Element} element
 * @param {AbortSignal} signal
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => import("./dom.js").Child[]} draw
 * @returns {() => Promise<void>} loads again at once
 */
export function watch(element, signal, load, draw) {
  let [shown, latest, timer] = ["", 0, 0];
  async function refresh() {
    if (signal.aborted) return;
    const turn = ++latest;
    clearTimeout(timer);
    try {
      const data = await load();
      if (turn !== latest || signal.aborted) return;
      const text = JSON.stringify(data);
      if (text !== shown) fill(element, ...draw(data));
      shown = text;
    } catch (error) {
      if (turn !== latest) return;
      if (shown !== String(error)) fill(element, failure(error));
      shown = String(error);
    }
    timer = setTimeout(refresh, document.hidden ? HIDDEN_PAUSE : PAUSE);
  }
  document.addEventListener("visibilitychange", refresh, { signal });
  refresh();
  return refresh;
}
