// Forms made of JSON Schemas. What has no control of its own is typed as JSON; the gateway validates.

import { h, select } from "./dom.js";
import { parseJson, pretty } from "./format.js";

/** @import { Json } from "./mcp.js" */
/** @typedef {{ element: HTMLElement, read: () => Json }} Control `read` gives `undefined` for what is left empty */

/** Deeper objects are typed as JSON, which also ends a schema that refers to itself. */
const MOST_LEVELS = 3;
const PLACEHOLDERS = new Map(Object.entries({ array: "[ … ]", object: "{ … }" }));

/**
 * Follows a local `$ref`, and takes `T` out of "T or null".
 * @type {(schema: Json, root: Json) => Json}
 */
function resolve(schema, root) {
  const variants = (schema?.anyOf ?? schema?.allOf)?.filter?.((/** @type {Json} */ it) => it?.type !== "null");
  const own = { ...(variants?.length === 1 && variants[0]), ...schema };
  const path = String(own.$ref).startsWith("#/") ? String(own.$ref).split("/").slice(1) : undefined;
  const whole = { ...path?.reduce((part, key) => part?.[key], root), ...own };
  const types = [whole.type].flat().filter((type) => type !== "null");
  return { ...whole, type: types.length === 1 ? types[0] : undefined };
}

/** @type {(schema: Json) => { value: Json, title: string }[] | undefined} */
function choicesOf(schema) {
  /** @type {(value: Json, title: Json) => { value: Json, title: string }} */
  const choice = (value, title) => ({
    value,
    title: String(title ?? (typeof value === "string" ? value : pretty(value))),
  });
  const values = schema.type === "boolean" ? [true, false] : schema.enum;
  if (Array.isArray(values)) return values.map((value, index) => choice(value, schema.enumNames?.[index]));
  const titled = schema.oneOf ?? schema.anyOf;
  if (!Array.isArray(titled) || titled.some((it) => it?.const === undefined)) return undefined;
  return titled.map((it) => choice(it.const, it.title));
}

/** @type {(name: string, schema: Json, root: Json, required: boolean) => Control} */
function control(name, schema, root, required) {
  const multiple = schema.type === "array";
  const choices = choicesOf(multiple ? resolve(schema.items, root) : schema);
  if (choices) {
    const element = Object.assign(select(name, []), { multiple, required: required && !multiple });
    if (!multiple && schema.default === undefined) element.add(new Option("", ""));
    for (const [index, { value, title }] of choices.entries()) {
      element.add(new Option(title, String(index), false, [schema.default].flat().includes(value)));
    }
    const read = () => {
      const chosen = choices.filter((_, index) => [...element.selectedOptions].some((it) => it.value === `${index}`));
      return multiple && (required || chosen.length > 0) ? chosen.map((it) => it.value) : chosen[0]?.value;
    };
    return { element, read };
  }
  const isText = schema.type === "string";
  const element = h("textarea", { rows: 1, spellcheck: false, ariaLabel: name, required: required && !isText });
  if (schema.default !== undefined && schema.default !== null) {
    element.value = isText ? schema.default : JSON.stringify(schema.default);
  }
  element.placeholder = isText ? (schema.format ?? "") : (PLACEHOLDERS.get(schema.type) ?? "");
  const read = () => {
    if (element.value === "") return required ? "" : undefined;
    try {
      return isText ? element.value : parseJson(element.value);
    } catch {
      if (!schema.type) return element.value;
      element.focus();
      throw new Error(`${name} must be a JSON ${schema.type}.`);
    }
  };
  return { element, read };
}

/**
 * The fields for an object's properties.
 * @type {(schema: Json, root?: Json, level?: number, isNeeded?: boolean) => Control}
 */
export function fields(schema, root = schema, level = 1, isNeeded = true) {
  const { properties, required } = resolve(schema, root);
  const members = Object.entries(properties ?? {}).map(([name, given]) => {
    const member = resolve(given, root);
    const isRequired = isNeeded && Array.isArray(required) && required.includes(name);
    const isGroup = level < MOST_LEVELS && Object.keys(member.properties ?? {}).length > 0;
    const title = String(member.title ?? name);
    const { element, read } = isGroup
      ? fields(member, root, level + 1, isRequired)
      : control(title, member, root, isRequired);
    const remarks = [member.type, isRequired && "required"].filter(Boolean).join(", ");
    const label = h("span", {}, h("b", {}, title), " ", h("small", {}, remarks));
    const help = member.description && h("small", {}, String(member.description));
    return { name, read, element: h(isGroup ? "fieldset" : "label", "field", label, element, help) };
  });
  const read = () => {
    const given = members.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined);
    return isNeeded || given.length > 0 ? Object.fromEntries(given) : undefined;
  };
  return { element: h("div", "stack fields", ...members.map((member) => member.element)), read };
}

/**
 * A form that Enter sends. Shift+Enter makes a new line.
 * @type {(send: () => void, ...children: import("./dom.js").Child[]) => HTMLFormElement}
 */
export function form(send, ...children) {
  const element = h("form", "stack", ...children);
  element.onsubmit = (event) => {
    event.preventDefault();
    send();
  };
  element.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    if (!(event.target instanceof HTMLTextAreaElement)) return;
    event.preventDefault();
    element.requestSubmit();
  };
  return element;
}
