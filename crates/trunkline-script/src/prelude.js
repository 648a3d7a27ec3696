// Sets up a script's globals, and gives the engine the functions that drive it.
(log, isHalted, refuseCall, maxCalls) => {
  const { parse, stringify, rawJSON } = JSON;
  const define = (object, name, value) =>
    Object.defineProperty(object, name, { value, writable: true, configurable: true });

  // Integers that a double would round are BigInts, in replies and in text that the script parses itself.
  const exact = (value, source) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
  const parseExactly = (text, reviver) => {
    if (!/\d{16}/.test(text)) return parse(text, reviver);
    return parse(text, function (key, value, context) {
      value = exact(value, context.source);
      return typeof reviver === "function" ? reviver.call(this, key, value, context) : value;
    });
  };
  define(JSON, "parse", parseExactly);
  define(BigInt.prototype, "toJSON", function () { return rawJSON(String(this)); });

  // JSON would silently turn each of these into {}.
  define(Error.prototype, "toJSON", function () { return { name: this.name, message: this.message, ...this }; });
  define(Map.prototype, "toJSON", function () { return Object.fromEntries(this); });
  define(Set.prototype, "toJSON", function () { return [...this]; });
  define(Promise.prototype, "toJSON", () => { throw new TypeError("a promise is not data; await it first"); });

  // Promise's functions turn an interrupt into a rejection, so a loop around one would outlive its limit. Spinning
  // here draws the next interrupt to a place where nothing swallows it.
  const NativePromise = Promise;
  Object.defineProperty(globalThis, "Promise", {
    get() {
      while (isHalted());
      return NativePromise;
    },
  });

  const show = (value) => {
    if (typeof value !== "object" || value instanceof Error) return String(value);
    try {
      return stringify(value);
    } catch {
      return String(value);
    }
  };
  const print = (...values) => log(values.map(show).join(" ").toWellFormed());
  globalThis.console = { log: print, info: print, warn: print, error: print, debug: print };

  // Calls stay here until they are answered, so that their arguments count against the memory limit.
  const calls = [];
  let sent = 0;
  const call = (tool, args) => {
    // Made now, while the caller's line is on the stack.
    const error = new Error();
    if (calls.length >= maxCalls) {
      refuseCall();
      throw error;
    }
    const json = stringify(args ?? {});
    if (json?.[0] !== "{") throw new TypeError(`${tool} takes one object of arguments`);
    return new Promise((resolve, reject) => calls.push({ tool, json, error, resolve, reject }));
  };
  // `await` and JSON probe every object for these two names.
  const isTool = (name) => typeof name === "string" && name !== "then" && name !== "toJSON";
  globalThis.tools = new Proxy({}, { get: (_, name) => (isTool(name) ? (args) => call(name, args) : undefined) });

  return {
    async start(script) {
      const value = await script();
      return typeof value === "string" ? value.toWellFormed() : (stringify(value) ?? "null");
    },
    nextCall: () => (sent < calls.length ? calls[sent++] : undefined),
    settle(id, kind, text) {
      const { tool, error, resolve, reject } = calls[id];
      calls[id] = undefined;
      const fail = (why) => reject(define(error, "message", why));
      if (kind === "error") return void fail(text);
      try {
        resolve(kind === "json" ? parseExactly(text) : text);
      } catch (cause) {
        if (!(cause instanceof SyntaxError)) throw cause;
        fail(`${tool} answered with malformed JSON: ${cause.message}`);
      }
    },
  };
};
