// An experiment's name, tags and notes.
import { linkTo } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { formDialog } from "../../ui/dialogs.js";
import { control, field } from "../../ui/form.js";

/** @param {string[]} tags */
export const tagLinks = (tags) => tags.map((tag) => h("a", { class: "pill running", href: linkTo("/", { tag }) }, tag));

/** @param {Experiment} experiment */
export function describeDialog({ id: experiment_id, name, tags, notes }) {
  const typed = { name, tags: tags.join(", "), notes };
  formDialog(
    { title: "Describe this experiment", about: "The search looks through all of these.", verb: "Save", typed },
    (form) => [
      field(form, "name"),
      field(form, "tags", { help: "With commas between, as in: paper, ablation." }),
      h(
        "div",
        { class: "field" },
        h("label", { for: "notes" }, "Notes"),
        control(form, "notes", { id: "notes", rows: 5 }, "textarea"),
      ),
    ],
    ({ name, tags, notes }) =>
      api.patch(
        "/experiments/{experiment_id}",
        { experiment_id },
        { name, notes, tags: tags.split(",").filter((tag) => tag.trim()) },
      ),
  );
}
