// Form fields made from the spec's JSON Schema, so that a new option appears by itself.
import { h, redraw } from "../lib/dom.js";
import { capitalised } from "../lib/format.js";
import { partsOf } from "../lib/parts.js";
import { button, notice, tick } from "./components.js";

/** @typedef {{key: string, property: Values}} Option */

/**
 * The options of one group, by dotted key. Where the group is a kind of part, those of the chosen parts.
 * @param {Catalog} catalog @param {string} group @param {string[]} chosen
 * @returns {(Option & {owners: string[]})[]}
 */
export function optionsOf(catalog, group, chosen = []) {
  const { $ref } = catalog.schema.properties[group];
  const schemas = $ref
    ? [{ name: "", options: catalog.schema.$defs[$ref.split("/").pop()] }]
    : partsOf(catalog, group).filter(({ name }) => chosen.includes(name));
  const found = new Map();
  for (const { name: owner, options } of schemas) {
    for (const [name, property] of Object.entries(options.properties)) {
      if (name === "name" || property["x-steered"]) continue;
      const option = found.get(name) ?? { key: `${group}.${name}`, property, owners: [] };
      option.owners.push(owner);
      found.set(name, option);
    }
  }
  return [...found.values()];
}

/** An option that may be empty is described as a choice between its type and null. @param {Values} property */
const typeOf = (property) => ({
  ...property,
  ...property.anyOf?.find((/** @type {Values} */ one) => one.type !== "null"),
});

/**
 * What the user typed, as the option's values; several numbers or choices make a sweep. Text that does not parse is sent as it is,
 * for the server to say what is wrong with it.
 * @param {string} text @param {Values} property @returns {unknown[]}
 */
export function parse(text, property) {
  const { type, enum: allowed, maxLength } = typeOf(property);
  if (maxLength <= 2 && text) return [text]; // A single character, which may well be a space.
  if (!text.trim()) return [];
  if (text.startsWith(type === "array" ? "[[" : "[")) {
    try {
      return JSON.parse(text); // Any values at all can be given as a list in JSON.
    } catch {
      // It only starts like one.
    }
  }
  if (property.anyOf && text === "none" && type !== "string") return [null];
  if (allowed) return text.split(" ");
  if (type === "boolean") return [{ true: true, false: false }[text] ?? text];
  if (type === "array")
    return [
      text
        .split(",")
        .map((part) => part.trim())
        .filter(Boolean),
    ];
  if (type === "number" || type === "integer") {
    // Only a space separates, or 0,5 would silently be two runs.
    return text
      .trim()
      .split(/[,;]?\s+/)
      .map((part) => (Number.isFinite(Number(part)) ? Number(part) : part));
  }
  try {
    return [type === "object" ? JSON.parse(text) : text];
  } catch {
    return [text];
  }
}

/** What would be typed for a value. @param {unknown} value */
export function asTyped(value) {
  if (Array.isArray(value)) return value.join(", ");
  return value == null ? "none" : typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** The value of each option that has been typed, for a form that makes no sweep. @param {Option[]} options @param {Texts} typed */
export function valuesOf(options, typed) {
  const parsed = options.map(({ key, property }) => ({ key, values: parse(typed[key] ?? "", property) }));
  const given = parsed.filter(({ values }) => values.length);
  return Object.fromEntries(given.map(({ key, values }) => [key, values.length === 1 ? values[0] : typed[key]]));
}

/** The state of a form that is not kept in the address. @param {Texts} typed @returns {Form} */
export const newForm = (typed = {}) => ({
  typed,
  problems: [],
  change: (key, text) => ((typed[key] = text), redraw()),
});

/** An input that shows and changes one entry of a form. @param {Form} form @param {string} key @param {Values} more
 * @param {"input" | "select" | "textarea"} tag @param {...Child} options */
export function control(form, key, more, tag = "input", ...options) {
  const value = form.typed[key] ?? "";
  return h(tag, { value, oninput: ({ currentTarget }) => form.change(key, currentTarget.value), ...more }, options);
}

/**
 * A labelled control with its help and its error.
 * @param {Form} form
 * @param {string} key
 * @param {object} [look]
 * @param {string} [look.label]
 * @param {Values} [look.property] Its JSON Schema.
 * @param {string} [look.help] By default the schema's description.
 * @param {string} [look.fallback] The value that holds while the field is empty.
 * @param {{name: string, description?: string}[]} [look.choices] Suggestions.
 * @param {boolean} [look.sweeps] Whether it is laid over a preset, and can have several values.
 * @param {Values} [look.input] Further attributes of the control.
 * @param {...Child} below
 */
export function field(form, key, look = {}, ...below) {
  const { label = labelOf(key), property = {}, help = property.description, fallback = "", sweeps } = look;
  const { type, enum: allowed, examples } = typeOf(property);
  const [id, problem] = [`field-${key}`, problemText(form, key)];
  const common = { id, name: key, "aria-describedby": `${id}-help ${id}-problem`, "aria-invalid": `${!!problem}` };
  /** @type {string[] | undefined} */
  const fixed = type === "boolean" ? ["true", "false"] : allowed?.map(String);
  /** @type {typeof look.choices} */
  const choices = look.choices ?? examples?.map((/** @type {string} */ name) => ({ name }));
  const lists = new Set([form.typed[key], sweeps && allowed?.join(" ")].filter((one) => one && !fixed?.includes(one)));
  const options = fixed && [
    h("option", { value: "" }, fallback || "auto", sweeps && " (preset)"),
    fixed.map((value) => h("option", { value }, value)),
    [...lists].map((value) =>
      h("option", { value }, value.includes(" ") ? `each of ${value.replaceAll(" ", ", ")}` : value),
    ),
  ];
  const free = { placeholder: fallback, list: choices && `${id}-list`, autocomplete: "off", spellcheck: "false" };
  return h(
    "div",
    { class: "field", key, "data-key": key },
    h("label", { for: id }, label),
    fixed ? control(form, key, common, "select", options) : control(form, key, { ...common, ...free, ...look.input }),
    choices && suggestions(`${id}-list`, choices),
    !form.typed[key] && fallback.includes("; ") && h("p", { class: "note differing" }, fallback), // Too long for the box.
    h("p", { class: "problem", id: `${id}-problem`, role: "alert" }, problem),
    h("p", { class: "note", id: `${id}-help` }, help),
    below,
  );
}

/** A checkbox whose entry in the form is empty while it is off. @param {Form} form @param {string} key @param {string} label */
export const tickField = (form, key, label) =>
  tick(label, Boolean(form.typed[key]), (isOn) => form.change(key, isOn ? "on" : ""));

/** Fields, side by side. @param {...Child} content */
export const fields = (...content) => h("div", { class: "fields" }, content);

/** @param {string} id @param {{name: string, description?: string}[]} choices */
export const suggestions = (id, choices) =>
  h("datalist", { id }, ...choices.map(({ name, description }) => h("option", { value: name }, description)));

/** What is wrong with one entry of a form. @param {Form} form @param {string} key */
export const problemText = ({ problems }, key) =>
  problems
    .filter(({ field }) => field === key || (key === "seeds" && /^seeds?\b/.test(field)))
    .map(({ message }) => capitalised(message))
    .join(" ");

/**
 * A problem, with a button for each of the server's ways to mend it.
 * @param {Problem} problem @param {Form} form @param {Values} [defaults] What holds where the form's entry is empty.
 */
export function problemNotice({ field, message, choices }, form, defaults = {}) {
  /** @param {Values} set */
  function apply(set) {
    for (const [key, value] of Object.entries(set)) {
      const [present = defaults[key]] = parse(form.typed[key] ?? "", { type: "object" });
      const isMerged = [present, value].every((one) => one?.constructor === Object);
      form.change(key, value === null ? "" : asTyped(isMerged ? { ...Object(present), ...value } : value));
    }
  }
  const buttons = choices.map(({ title, set }) => [" ", button(title, () => apply(set), "small")]);
  return notice("error", `${field}: ${message}`, buttons);
}

/** Whether a fold with these fields has to be open. @param {Form} form @param {Option[]} options */
export const isAnyWrong = (form, options) => options.some(({ key }) => problemText(form, key));

/** Puts the cursor in the page's first field that is wrong. */
export function focusProblem() {
  const wrong = /** @type {HTMLElement | null} */ (document.querySelector('[aria-invalid="true"]'));
  wrong?.closest("details")?.setAttribute("open", "");
  wrong?.focus();
}

/** @param {string} key */
export const labelOf = (key) => capitalised(key.slice(key.indexOf(".") + 1).replaceAll("_", " "));
