// Form fields made from the spec's JSON Schema, so that a new option appears by itself.
import { h } from "../lib/dom.js";
import { capitalised } from "../lib/format.js";
import { partsOf } from "../lib/parts.js";

/**
 * The options of one group, by dotted key. Where the group is a kind of part, those of the chosen parts.
 * @param {Catalog} catalog @param {string} group @param {string[]} chosen
 * @returns {{key: string, property: Values, owners: string[]}[]}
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
      const option = found.get(name) ?? {
        key: `${group}.${name}`,
        property,
        owners: [],
      };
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
  const { type, enum: allowed } = typeOf(property);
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
  if (type === "boolean") return [text === "true"];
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

/**
 * A labelled control with its help, and a place for its error.
 * @param {object} field
 * @param {string} field.key
 * @param {string} field.label
 * @param {Values} field.property
 * @param {string} field.text What the user has typed.
 * @param {string} field.fallback The value that holds while the field is empty.
 * @param {(text: string) => void} field.onChange
 * @param {{name: string, description?: string}[]} [field.choices]
 * @param {string} [field.origin] Where the fallback comes from. Only the preset's options can be swept.
 */
export function field({ key, label, property, text, fallback, onChange, choices, origin = "preset" }) {
  const { type, enum: allowed, examples } = typeOf(property);
  const id = `field-${key}`;
  const common = { id, name: key, "aria-describedby": `${id}-help ${id}-problem` };
  const fixed = type === "boolean" ? ["true", "false"] : allowed;
  const suggestions = choices ?? examples?.map((/** @type {string} */ name) => ({ name }));
  const sweeps = [...new Set([text, origin === "preset" && allowed ? allowed.join(" ") : ""])].filter(
    (list) => list && !fixed?.map(String).includes(list),
  );
  const control = fixed
    ? h(
        "select",
        common,
        h("option", { value: "" }, [fallback || "auto", origin && ` (${origin})`]),
        fixed.map((/** @type {string} */ value) => h("option", { value: String(value) }, String(value))),
        sweeps.map((value) => h("option", { value }, `each of ${value.replaceAll(" ", ", ")}`)),
      )
    : h("input", {
        ...common,
        placeholder: fallback,
        list: suggestions && `${id}-list`,
        autocomplete: "off",
        spellcheck: "false",
      });
  control.value = text;
  control.addEventListener("input", () => onChange(control.value));
  return h(
    "div",
    { class: "field", "data-key": key },
    h("label", { for: id }, label),
    control,
    suggestions &&
      h(
        "datalist",
        { id: `${id}-list` },
        suggestions.map((/** @type {Choice} */ one) => h("option", { value: one.name }, one.description)),
      ),
    h("p", { class: "problem", id: `${id}-problem`, role: "alert" }),
    h("p", { class: "note", id: `${id}-help` }, property.description),
  );
}

/** @param {string} key */
export const labelOf = (key) => capitalised(key.slice(key.indexOf(".") + 1).replaceAll("_", " "));

/**
 * Puts each problem beside its field, and opens the fold that hides it.
 * @param {HTMLElement} form @param {Problem[]} problems
 */
export function showProblems(form, problems) {
  for (const holder of form.querySelectorAll("[data-key]")) {
    const key = holder.getAttribute("data-key");
    const own = problems.filter(
      (problem) => problem.field === key || (key === "seeds" && /^seeds?\b/.test(problem.field)),
    );
    /** @type {Element} */ (holder.querySelector(".problem")).textContent = own
      .map(({ message }) => capitalised(message))
      .join(" ");
    holder.querySelector("input:not([type]), select")?.setAttribute("aria-invalid", String(own.length > 0));
    if (own.length) holder.closest("details")?.setAttribute("open", "");
  }
}
