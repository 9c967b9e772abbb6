// How well the live version finds each class, with the owner's thresholds; and the pinned sets that guard it.
import { api } from "../../lib/api.js";
import { score, whole } from "../../lib/format.js";
import { mayChange } from "../../lib/session.js";
import { cached } from "../../lib/watch.js";
import { actionButton, button, card, note, table, tableRow } from "../../ui/components.js";
import { confirmed, formDialog } from "../../ui/dialogs.js";
import { field } from "../../ui/form.js";
import { pinDialog } from "./dialogs.js";

/** @returns {ModelTab} */
export function classesTab() {
  const fetchClasses = cached((/** @type {{model_id: string, version: number}} */ params) =>
    api.get("/models/{model_id}/classes", params),
  );
  /** @type {Api["ClassScore"][]} */
  let classes = [];
  /** @param {Model} model */
  const shown = ({ live, tip, versions }) => live ?? tip ?? versions.length;
  return {
    async load(model) {
      const changes = JSON.stringify([model.erasures, model.policy.thresholds]);
      classes = await fetchClasses({ model_id: model.id, version: shown(model) }, changes);
    },
    view: (model) => [classesCard(model, classes, shown(model)), pinsCard(model)],
  };
}

/** @param {Model} model @param {Api["ClassScore"][]} classes @param {number} version */
function classesCard(model, classes, version) {
  const rows = classes.map((one) => {
    const { name, labels, recall, precision, threshold } = one;
    const text = threshold == null ? "None" : String(threshold);
    const open = () => thresholdDialog(model, one);
    const setting = mayChange(model.owner)
      ? button(text, open, "small", { "aria-label": `Threshold of ${name}: ${text}` })
      : text;
    return tableRow([name, whole(labels), score(recall, 1), score(precision, 1), setting], name);
  });
  const about =
    "Recall is the share of a class's samples that are found, and precision the share of its answers that are right; " +
    "both on labels that the head had not seen. A lower threshold finds more of a rare class.";
  return card(
    { title: `Classes of version ${version}`, id: "classes", note: about },
    rows.length
      ? table(["Class", "Labels", "Recall", "Precision", "Threshold"], rows, "rows")
      : note("It has no labels yet. Give some under Teach."),
  );
}

/** @param {Model} model @param {Api["ClassScore"]} one */
function thresholdDialog({ id: model_id }, { name, threshold }) {
  const help = "A chance from 0 to 1, such as 0.2. Empty answers it whenever it is the likeliest.";
  const about = "The class is answered whenever its chance is so high, and otherwise not. This holds at once.";
  formDialog(
    { title: `Threshold of ${name}`, about, verb: "Save", typed: { threshold: String(threshold ?? "") } },
    (form) => field(form, "threshold", { help }),
    (typed) => {
      const text = typed.threshold?.trim().replace(",", ".");
      // What is no number goes as 0, which the server refuses with the range that it takes.
      return api.post(
        "/models/{model_id}/threshold",
        { model_id },
        { name, threshold: text ? Number(text) || 0 : null },
      );
    },
  );
}

/** @param {Model} model */
function pinsCard(model) {
  const { id: model_id, owner, live, tip, pins } = model;
  /** @param {string} name */
  async function unpin(name) {
    if (await confirmed(`Unpin ${name}?`, "The model lets go of its samples, and no longer checks by it.", "Unpin"))
      await api.post("/models/{model_id}/unpin", { model_id }, { name });
  }
  const rows = pins.map(({ name, count, scores, warnings }) => {
    const tool = actionButton("Unpin", () => unpin(name), "small", { "aria-label": `Unpin ${name}` });
    return tableRow(
      [name, whole(count), score(scores[live ?? 0], 1), warnings.join(" "), mayChange(owner) && tool],
      name,
    );
  });
  const about = "Labels that you trust. No version learns from them, and one that loses on them does not go live.";
  const tools = mayChange(owner) && tip != null && actionButton("Pin a set", () => pinDialog(model), "small");
  return card(
    { title: "Pinned sets", id: "pins", note: about, tools },
    rows.length
      ? table(["Set", "Samples", "Live version's score", "Left out", "Let go"], rows)
      : note("None is pinned."),
  );
}
