// An experiment's name, tags and notes.
import { linkTo } from "../../lib/address.js";
import { request } from "../../lib/api.js";
import { formDialog } from "../../ui/dialogs.js";
import { h } from "../../lib/dom.js";
import { asTyped, field, parse } from "../../ui/form.js";

/** @param {string[]} tags */
export const tagLinks = (tags) => tags.map((tag) => h("a", { class: "pill running", href: linkTo("/", { tag }) }, tag));

/** @param {Experiment} experiment @param {() => void} refresh */
export function describeDialog({ id, name, tags, notes }, refresh) {
  const typed = { name, tags: asTyped(tags) };
  /** @param {"name" | "tags"} key @param {string} label @param {string} description */
  const input = (key, label, description) =>
    field({
      key,
      label,
      property: { description },
      text: typed[key],
      fallback: "",
      onChange: (text) => (typed[key] = text),
    });
  const text = h("textarea", { id: "field-notes", rows: 5 }, notes);
  const body = () => ({ name: typed.name, tags: parse(typed.tags, { type: "array" })[0] ?? [], notes: text.value });
  formDialog(
    { title: "Describe this experiment", note: "The search looks through all of these.", action: "Save" },
    () => request("PATCH", `/experiments/${id}`, body()).then(refresh),
    input("name", "Name", ""),
    input("tags", "Tags", "With commas between, as in: paper, ablation."),
    h("div", { class: "field" }, h("label", { for: text.id }, "Notes"), text),
  );
}
