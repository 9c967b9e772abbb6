// Trying a model out, calling it, and taking it away.
import { action, perform } from "../../lib/action.js";
import { remember, remembered } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h, redraw } from "../../lib/dom.js";
import { wordsFor } from "../../lib/modalities.js";
import { me } from "../../lib/session.js";
import {
  card,
  commandBox,
  downloadLink,
  dropZone,
  emptyState,
  note,
  notice,
  pairs,
  pill,
  select,
  stack,
} from "../../ui/components.js";
import { control, field, fields } from "../../ui/form.js";
import { fileAnswers } from "./file-answers.js";
import { neighbourTable, percent } from "./samples.js";

const [MOST_TRIED, MOST_NAMED] = [12, 6];

/** An image, a request for one sample, or a file of many.
 * @typedef {File | {rows: Texts[]} | {texts: string[]} | {vectors: number[][]} | {many: File}} Question */
/** @typedef {(model: Model, ask: (questions: Question[]) => Promise<void>) => Child} Asker */
/** @typedef {{question: Question, near?: Api["Neighbours"], predictions: Api["Prediction"][]}} Answer */

/** @type {Record<string, Asker[]>} */
const ASKERS = { images: [imageZone], tables: [rowForm, fileZone], text: [textForm, fileZone] };

/** The parameters that name the model and the chosen version, or none for the live one. @param {Model} model */
const target = ({ id, versions }) => ({ model_id: id, version: versions[Number(remembered().version) - 1]?.number });

/** @implements {ModelTab} */
export class UseTab {
  /** The last ones, to be asked again of another version. @type {Question[]} */
  #questions = [];
  /** Null while they are awaited. @type {Answer[] | null} */
  #answers = [];

  /** @param {Model} model */
  view(model) {
    const { version } = target(model);
    const names = Object.fromEntries(
      model.versions.filter(({ is_dropped }) => !is_dropped).map(({ number }) => [number, `Version ${number}`]),
    );
    const menu = select("Answer with", { 0: "The live version", ...names }, String(version ?? 0), (chosen) =>
      remember({ version: Number(chosen) ? chosen : undefined }),
    );
    const ask = (/** @type {Question[]} */ questions) => this.#ask(model, questions);
    const askers = ASKERS[model.modality ?? ""] ?? [arrayForm, fileZone];
    const answers = this.#answers?.map(answerView) ?? h("p", { class: "note", role: "status" }, "Asking…");
    return [
      h("div", { onchange: () => perform(() => ask([...this.#questions])) }, menu),
      version || model.live
        ? pairs(
            card(
              { title: "Try it", id: "try" },
              askers.map((asker) => asker(model, ask)),
              answers,
            ),
            callCard(model),
          )
        : emptyState("Nothing is live", "Promote a version, or choose one above to try it."),
    ];
  }

  /** @param {Model} model @param {Question[]} questions */
  async #ask(model, questions) {
    [this.#questions, this.#answers] = [questions, null];
    redraw();
    /** @type {Answer[]} */
    let answers = [];
    try {
      if (target(model).version ?? model.live) answers = await Promise.all(questions.map((one) => answer(model, one)));
    } finally {
      if (this.#questions === questions) this.#answers = answers; // Or something else has been asked since.
    }
  }
}

/** @param {Model} model @param {Question} question @returns {Promise<Answer>} */
async function answer(model, question) {
  if ("many" in question) {
    const params = { ...target(model), name: question.many.name };
    return { question, predictions: await api.upload("/models/{model_id}/predict", params, question.many) };
  }
  /** @param {"/models/{model_id}/neighbours" | "/models/{model_id}/predict"} path */
  const send = (path) =>
    question instanceof File
      ? api.upload(path, { ...target(model), name: question.name }, question)
      : api.post(path, target(model), question);
  const [[near], predictions] = await Promise.all([
    send("/models/{model_id}/neighbours"),
    model.classes.length ? send("/models/{model_id}/predict") : [],
  ]);
  return /** @type {Answer} */ ({ question, near, predictions });
}

/** @param {Answer} answer */
function answerView({ question, near, predictions }) {
  if ("many" in question) return fileAnswers(question.many.name, predictions);
  if (!near) return null;
  const [prediction] = predictions;
  if (near.error) return notice("error", `${near.id}: ${near.error}`);
  const title = [
    h("strong", { class: "answer" }, prediction?.label ?? "No labels yet"),
    prediction && pill(`${percent(prediction.confidence ?? null)} sure`),
    prediction?.unfamiliar && pill(prediction.warning ?? "Unfamiliar: unlike all that it has seen", "warning"),
    near.truncated && pill("Only its beginning was read", "warning"),
    h("span", { class: "note" }, `Version ${near.version}`),
  ];
  const name = question instanceof File && h("h3", { dir: "auto" }, question.name);
  const words = stack(name, h("div", { class: "title" }, title), neighbourTable(near.neighbours));
  if (!(question instanceof File)) return words;
  /** @param {HTMLImageElement} image */
  function oncreate(image) {
    image.src = URL.createObjectURL(/** @type {File} */ (question));
    image.onload = image.onerror = () => URL.revokeObjectURL(image.src);
  }
  return h("div", { class: "tried" }, h("img", { class: "close-up", alt: question.name, oncreate }), words);
}

/** @type {Asker} */
function imageZone(_, ask) {
  const [title, about] = [
    "Drop images here, or click to choose some",
    `Up to ${MOST_TRIED} at a time. They are not kept.`,
  ];
  return dropZone("Images to try", title, about, (files) => ask(files.slice(0, MOST_TRIED)), true);
}

/** @type {Asker} */
function fileZone(model, ask) {
  const about = `${wordsFor(model).asked} Its answers can be downloaded.`;
  return dropZone("File to answer", "Or drop a file here, or click to choose one", about, ([many]) => ask([{ many }]));
}

/** A field's key is in its ids too, which can have no spaces. @param {string} column */
const keyOf = (column) => `column.${encodeURIComponent(column)}`;

/** @type {Asker} */
function rowForm({ columns, categories }, ask) {
  const form = askingForm();
  const inputs = columns.map((label) => {
    const known = Object.hasOwn(categories, label) ? categories[label] : [];
    const help = known.slice(0, MOST_NAMED).join(", ") + (known.length > MOST_NAMED ? ", …" : "");
    const choices = known.length ? known.map((name) => ({ name })) : undefined;
    return field(form, keyOf(label), { label, help, choices });
  });
  const row = Object.fromEntries(columns.map((name) => [name, form.typed[keyOf(name)] ?? ""]));
  return predictForm(fields(inputs), () => ask([{ rows: [row] }]));
}

/** @type {Asker} */
function textForm(_, ask) {
  const form = askingForm();
  /** @param {KeyboardEvent & {currentTarget: HTMLTextAreaElement}} event */
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.currentTarget.form?.requestSubmit();
  }
  const look = { rows: 3, required: true, dir: "auto", "aria-label": "Text to try", placeholder: "Type a sentence" };
  const input = [
    control(form, "text", { ...look, onkeydown }, "textarea"),
    note("Enter asks. The server does not keep it."),
  ];
  return predictForm(input, () => ask([{ texts: [remembered().text ?? ""] }]));
}

/** @type {Asker} */
function arrayForm(_, ask) {
  const form = askingForm();
  const look = { rows: 3, required: true, "aria-label": "Vector to try", placeholder: "0.12, -0.03, 0.4, …" };
  const numbers = (form.typed.vector ?? "").split(/[\s,;[\]]+/).filter(Boolean);
  return predictForm(control(form, "vector", look, "textarea"), () => ask([{ vectors: [numbers.map(Number)] }]));
}

/** What is typed lives in the address. @returns {Form} */
const askingForm = () => ({
  typed: remembered(),
  problems: [],
  change: (key, text) => remember({ [key]: text || undefined }),
});

/** @param {Child} inputs @param {() => Promise<void>} ask */
const predictForm = (inputs, ask) =>
  h(
    "form",
    { class: "stack", onsubmit: action(ask) },
    inputs,
    h("div", {}, h("button", { class: "primary" }, "Predict")),
  );

/** @param {Model} model */
function callCard(model) {
  const url = new URL(api.url("/models/{model_id}/predict", target(model)), location.href);
  const { request, exported } = wordsFor(model);
  const header = me().needs_token ? ' -H "Authorization: Bearer $RETENTIA_TOKEN"' : "";
  const downloads = [
    downloadLink("Download ONNX", api.url("/models/{model_id}/onnx", target(model))),
    downloadLink("Download the map", api.url("/models/{model_id}/map", target(model))),
  ];
  return card(
    { title: "Call it, or take it away", id: "call" },
    commandBox(`curl${header} ${request} '${url}'`),
    note(
      `/embed and /neighbours take the same. The ONNX file has ${exported}. Its head holds vectors of the model's own samples, so guard it as you would them. The map carries embeddings that you have stored elsewhere from the version before.`,
    ),
    h("div", { class: "actions" }, downloads),
  );
}
