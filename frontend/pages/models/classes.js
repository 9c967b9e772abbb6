// A version's classes: how well it finds each, and what its owner can do to them; and the pinned sets that guard it.
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { score, whole } from "../../lib/format.js";
import { mayChange } from "../../lib/session.js";
import { cached } from "../../lib/watch.js";
import { actionButton, button, card, note, notice, pill, table, tableRow } from "../../ui/components.js";
import { confirmed, formDialog } from "../../ui/dialogs.js";
import { field } from "../../ui/form.js";
import { confusionCard, samplesCard, searchIn } from "./browsing.js";
import { pinDialog } from "./dialogs.js";

/** @param {{model_id: string, version: number}} params */
const fetchScores = (params) =>
  Promise.all([api.get("/models/{model_id}/classes", params), api.get("/models/{model_id}/confusion", params)]);

/** @returns {ModelTab} */
export function classesTab() {
  const loadScores = cached(fetchScores);
  const loadSamples = cached((/** @type {{model_id: string}} */ params) =>
    api.get("/models/{model_id}/search", params),
  );
  /** @type {{version: number, classes: Api["ClassScore"][], cells: Api["Confused"][], samples: Api["Page_Sample_"]}} */
  let shown;
  /** @param {Api["ClassScore"][]} classes */
  const namesOf = (classes) => classes.map(({ name }) => name);
  return {
    async load(model) {
      const params = { model_id: model.id, version: model.live ?? model.tip ?? model.versions.length };
      const changes = [model.erasures, model.policy.thresholds];
      const [classes, cells] = await loadScores(params, changes);
      classes.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
      const samples = await loadSamples({ ...params, ...searchIn(model, namesOf(classes)) }, changes);
      shown = { version: params.version, classes, cells, samples };
    },
    view: (model) => [
      classesCard(model, shown.classes, shown.version),
      shown.cells.length > 0 && confusionCard(shown.cells),
      samplesCard(model, namesOf(shown.classes), shown.samples),
      pinsCard(model),
    ],
  };
}

/** @param {Model} model @param {Api["ClassScore"][]} classes @param {number} version */
function classesCard(model, classes, version) {
  const mayDecide = mayChange(model.owner) && model.tip != null;
  const rows = classes.map((one) => {
    const { name, labels, recall, precision, threshold, aliases, is_retired } = one;
    const text = threshold == null ? "None" : String(threshold);
    const open = () => thresholdDialog(model, one);
    const setting = mayDecide ? button(text, open, "small", { "aria-label": `Threshold of ${name}: ${text}` }) : text;
    const called = [
      name,
      " ",
      is_retired && pill("Retired"),
      aliases.length > 0 && note(`Also: ${aliases.join(", ")}`),
    ];
    const figures = [whole(labels), score(recall, 1), score(precision, 1), !is_retired && setting];
    return tableRow([called, ...figures, mayDecide && decisions(model, one)], name);
  });
  const about =
    "Recall is the share of a class's samples that are found, and precision the share of its answers that are right; " +
    "both on labels that the head had not seen. A lower threshold finds more of a rare class.";
  return card(
    { title: `Classes of version ${version}`, id: "classes", note: about },
    rows.length
      ? table(["Class", "Labels", "Recall", "Precision", "Threshold", mayDecide && "Change"], rows, "rows")
      : note("It has no labels yet. Give some under Review."),
  );
}

/** @param {Model} model @param {Api["ClassScore"]} one */
function decisions(model, { name, is_retired }) {
  const params = { model_id: model.id, wait: 0 };
  const named = (/** @type {string} */ verb) => ({ "aria-label": `${verb} ${name}` });
  async function retire() {
    const consequence = "It is no longer answered, from now on. Its samples are kept aside until you bring it back.";
    if (await confirmed(`Retire ${name}?`, consequence, "Retire"))
      await api.post("/models/{model_id}/retire-class", params, { name });
  }
  const restore = () => api.post("/models/{model_id}/restore-class", params, { name });
  const buttons = is_retired
    ? actionButton("Bring back", restore, "small", named("Bring back"))
    : [
        button("Rename", () => renameDialog(model, name), "small", named("Rename")),
        actionButton("Retire", retire, "small", named("Retire")),
      ];
  return h("div", { class: "actions register" }, buttons);
}

/** @param {Model} model @param {string} name */
function renameDialog({ id: model_id, classes }, name) {
  const others = classes.filter((one) => one !== name);
  const about = "This makes a version that goes live at once, and can be rolled back. The old name stays as an alias.";
  /** @param {Form} form */
  function view(form) {
    const into = others.find((one) => one.toLowerCase() === form.typed.to.trim().toLowerCase());
    const look = {
      label: "New name",
      help: "Another class's name merges the two.",
      choices: others.map((name) => ({ name })),
    };
    return [field(form, "to", look), into && notice("warning", `${name} and ${into} become one class, ${into}.`)];
  }
  formDialog({ title: `Rename ${name}`, about, verb: "Rename", typed: { to: name } }, view, ({ to }) =>
    api.post("/models/{model_id}/rename-class", { model_id, wait: 0 }, { name, to }),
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
