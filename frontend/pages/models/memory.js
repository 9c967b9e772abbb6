// The samples that a model keeps, and taking any of them out.
import { action } from "../../lib/action.js";
import { remember, remembered } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { plural, whole } from "../../lib/format.js";
import { mayChange } from "../../lib/session.js";
import { actionButton, button, card, notice, pairs, table, tableRow } from "../../ui/components.js";
import { confirmed, formDialog, inform } from "../../ui/dialogs.js";
import { control, newForm, suggestions } from "../../ui/form.js";
import { closeUp, gallery, keptSamples, neighbourTable } from "./samples.js";

const PAGE = 96;
const SETS = /** @type {const} */ ([
  { held: "memory", title: "Replay memory", about: "What the encoder rehearses while it learns a new batch." },
  { held: "check", title: "Check set", about: "What each version is judged on. The encoder never trains on them." },
]);

/** @returns {ModelTab} */
export function memoryTab() {
  const [form, loaders] = [newForm(), SETS.map(({ held }) => keptSamples(held, PAGE))];
  /** @type {Api["Page_Sample_"][]} */
  let pages = [];
  return {
    async load(model) {
      pages = await Promise.all(
        SETS.map(({ held }, at) => loaders[at](model, Math.max(0, parseInt(remembered()[held]) || 0))),
      );
    },
    view: (model) => [
      pages.map((page, at) => page.total > 0 && samplesCard(model, SETS[at], page)),
      pairs(batchesCard(model), mayChange(model.owner) && erasureCard(model, form)),
    ],
  };
}

/** @param {Model} model @param {(typeof SETS)[number]} set @param {Api["Page_Sample_"]} page */
function samplesCard(model, { held, title, about }, { items, total, offset }) {
  /** @param {string} text @param {number} start */
  const turn = (text, start) =>
    start >= 0 && start < total && button(text, () => remember({ [held]: String(start) }), "small");
  const count = h("span", { class: "note" }, `${items.length} of ${plural(total, "sample")}`);
  return card(
    {
      title,
      note: `${about} Choose one to ${mayChange(model.owner) ? "correct or erase it" : "see its neighbours"}.`,
      id: held,
    },
    gallery(items, model, (sample) => ({
      text: sample.label ?? "unlabelled",
      kind: sample.label ? "" : "guessed",
      onclick: action(() => sampleDialog(model, sample)),
    })),
    h("div", { class: "actions" }, turn("Earlier", offset - PAGE), turn("Later", offset + PAGE), count),
  );
}

/** @param {Model} model @param {Sample} sample */
export async function sampleDialog(model, sample) {
  const [address, model_id, { id }] = [location.hash, model.id, sample];
  const [{ neighbours }] = await api.post(
    "/models/{model_id}/neighbours",
    { model_id, version: model.tip },
    { ids: [id] },
  );
  if (location.hash !== address) return;
  const view = h("div", { class: "tried" }, closeUp(sample, model), neighbourTable(neighbours));
  if (!mayChange(model.owner)) return inform(id, view);
  const look = { list: "classes", "aria-label": "Label", autocomplete: "off", autofocus: true };
  const classes = model.classes.map((name) => ({ name }));
  const remove = actionButton("Erase it", () => (dialog.close(), erase(model, id, { ids: [id] })), "danger");
  const about = "Another label makes a new version. An empty one takes the label away.";
  const dialog = formDialog(
    { title: id, about, verb: "Save label", typed: { label: sample.label ?? "" } },
    (form) => [
      view,
      h("div", { class: "actions register" }, control(form, "label", look), suggestions("classes", classes), remove),
    ],
    ({ label }) => api.post("/models/{model_id}/labels", { model_id, wait: 0 }, { labels: { [id]: label || null } }),
  );
}

/** @param {Model} model */
function batchesCard(model) {
  const rows = Object.entries(model.batches).map(([name, count]) => {
    const remove = () => erase(model, `all of ${name}`, { batches: [name] });
    return tableRow(
      [
        name,
        whole(count),
        mayChange(model.owner) && actionButton("Erase", remove, "small danger", { "aria-label": `Erase ${name}` }),
      ],
      name,
    );
  });
  const note = "Of every other sample, the model has only its id, label and vector.";
  return card(
    { title: "Batches", note, id: "batches" },
    table(["Batch", "Samples", mayChange(model.owner) && "From every version"], rows),
  );
}

/** @param {Model} model @param {Form} form */
function erasureCard(model, form) {
  const ids = (form.typed.ids ?? "").split("\n").flatMap((line) => line.trim() || []);
  const onsubmit = action(() => erase(model, plural(ids.length, "sample"), { ids }));
  const look = { rows: 4, required: true, "aria-label": "Ids to erase", placeholder: "january/cat/12.png" };
  const content = [
    control(form, "ids", look, "textarea"),
    h("div", {}, h("button", { class: "danger" }, "Erase these")),
  ];
  return card(
    { title: "Erase samples", note: "An id on each line.", id: "erase" },
    h("form", { class: "stack", onsubmit }, content),
    model.banned > 0 &&
      notice(
        "info",
        `Later batches leave out ${plural(model.banned, "erased sample")}. `,
        mayChange(model.owner) && actionButton("Let them in again", () => readmit(model), "small"),
      ),
  );
}

/** @param {Model} model @param {string} what @param {{ids?: string[], batches?: string[]}} wanted */
async function erase({ id: model_id }, what, wanted) {
  const also = wanted.batches
    ? "Its upload is deleted. A sample that another batch has brought too stays."
    : "They are removed from the model's uploads too, and later batches leave them out.";
  const consequence = `This goes through every version, and cannot be undone. ${also}`;
  if (!(await confirmed(`Erase ${what}?`, consequence, "Erase"))) return;
  await api.post("/models/{model_id}/erase", { model_id, wait: 0 }, wanted);
  scrollTo(0, 0);
}

/** @param {Model} model */
async function readmit({ id: model_id }) {
  const consequence = "A later batch that has any of them will add it to the model again.";
  if (await confirmed("Let erased samples in again?", consequence, "Let them in"))
    await api.post("/models/{model_id}/readmit", { model_id }, { ids: null });
}
