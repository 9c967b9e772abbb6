// A table's columns, and the type that each is read as.
import { h } from "../../lib/dom.js";
import { card, note, pill, select } from "../../ui/components.js";
import { parse } from "../../ui/form.js";

const TYPES = { number: "number", category: "category", ignored: "left out" };

/** A menu that sets one column's type. @param {Form} form @param {string} name @param {string} found */
function typeChooser(form, name, found) {
  const [given] = /** @type {Values[]} */ (parse(form.typed["data.columns"] ?? "", { type: "object" }));
  const choose = (/** @type {string} */ type) =>
    form.change("data.columns", JSON.stringify({ ...given, [name]: type }));
  return select(name, TYPES, Object.hasOwn(given ?? {}, name) ? given[name] : found, choose);
}

/** @param {Form} form @param {Inspection} inspection */
export function columnsCard(form, { modality, columns, ignored }) {
  if (!columns) return null;
  const cells = Object.entries(columns).map(([name, type]) => {
    const why = ignored?.[name] ?? "";
    const role = ["label", "text", "vector"].includes(type) ? `the ${type}` : /^(makes|says)/.test(why) && why;
    if (role) return h("div", {}, h("p", { class: "inline" }, name, pill(role, "running")));
    if (modality !== "tables") return h("div", {}, h("p", {}, name), note(`Left out: ${why}`));
    return h("div", {}, typeChooser(form, name, type), why && note(`Left out: ${why}`));
  });
  const words = { title: "Columns", note: modality === "tables" && "Dates are read as numbers.", id: "columns" };
  return card(words, h("div", { class: "columns" }, cells));
}
