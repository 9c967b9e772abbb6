// The dialogs that give a model a batch, and change its settings.
import { announce } from "../../lib/action.js";
import { ApiError, api } from "../../lib/api.js";
import { h, redraw } from "../../lib/dom.js";
import { wordsFor } from "../../lib/modalities.js";
import { dropZone, notice } from "../../ui/components.js";
import { formDialog } from "../../ui/dialogs.js";
import { field, fields, optionsOf, tickField, valuesOf } from "../../ui/form.js";

const ONE_FILE = "Give one file. Pack several into a zip.";
const POLICY = {
  tolerance: { label: "Tolerance", help: "The loss, in points, that the release check lets pass." },
  check_samples: { label: "Check samples", help: "How many are kept for the check. The encoder never trains on them." },
  to_label: { label: "Samples to label", help: "How many are kept to be shown under Review." },
};

/**
 * @typedef {object} Batch
 * @property {File[]} files
 * @property {number | null} sent The share that has been uploaded, while it is.
 * @property {Map<File, Dataset>} uploads Those that no job has been given. A refused update does not send its file again.
 */

/** @param {Model} model @param {string} [source] Data on the server to begin with. */
export function batchDialog(model, source = "") {
  const about = "The model needs it only once. Samples that it has seen are passed over.";
  return dataDialog(model, "updates", { title: "Add a batch", about, verb: "Update", typed: { source } });
}

/** @param {Model} model @param {string} [source] */
export function pinDialog(model, source = "") {
  const about = "Labelled samples that the model has never learned. It keeps them, and judges every version on them.";
  return dataDialog(model, "pin", { title: "Pin a set", about, verb: "Pin", typed: { source } });
}

/** @param {Model} model @param {"updates" | "pin"} route @param {Parameters<typeof formDialog>[0]} words */
async function dataDialog(model, route, words) {
  const trains = route === "updates" && model.spec.model.tuning !== "frozen";
  const catalog = await api.get("/catalog");
  const options = [
    ...optionsOf(catalog, "data").filter(({ key }) => wordsFor(model).batchOptions.includes(key)),
    ...optionsOf(catalog, "train").filter(({ key }) => trains && /epochs|\.learning_rate/.test(key)),
  ];
  const choices = catalog.sources.filter(({ own }) => own).map(({ name, title }) => ({ name, description: title }));
  /** @type {Batch} */
  const batch = { files: [], sent: null, uploads: new Map() };
  /** @param {Form} form */
  const view = (form) => [
    batchChooser(batch, model),
    fields(
      field(form, "source", {
        label: "Or data on the server",
        help: "A dataset, or a path under the data root.",
        choices,
      }),
      field(form, "name", {
        label: route === "pin" ? "Name" : "Batch name",
        help: "Its samples' ids begin with it. Empty takes the file's.",
      }),
      options.map(({ key, property }) => {
        const [group, name] = key.split(".");
        return field(form, key, { property, fallback: String(model.spec[group][name] ?? "") });
      }),
    ),
  ];
  /** @param {Texts} typed @param {AbortSignal} closed */
  async function send(typed, closed) {
    const source = batch.files.length ? await uploaded(batch, closed) : typed.source?.trim();
    if (!source) throw new ApiError(422, "Choose a file, or name data that is on the server.");
    closed.throwIfAborted();
    const update = { source, name: typed.name?.trim() || null, set: valuesOf(options, typed) };
    const { id: job_id, model_id } = await api.post(
      `/models/{model_id}/${route}`,
      { model_id: model.id, wait: 0 },
      update,
    );
    if (closed.aborted) await api.post("/models/{model_id}/jobs/{job_id}/cancel", { model_id, job_id });
    else for (const [file, { id }] of batch.uploads) if (id === source) batch.uploads.delete(file);
  }
  let sending = Promise.resolve();
  const dialog = formDialog(words, view, (typed, closed) => (sending = send(typed, closed)));
  dialog.addEventListener("close", () => Promise.allSettled([sending]).then(() => discardUploads(batch)));
}

/** @param {Batch} batch @param {Model} model */
function batchChooser(batch, model) {
  const kinds = wordsFor(model).batch;
  const [file, another] = batch.files;
  return [
    dropZone("Batch to upload", "Drop a file here, or click to choose one", kinds, (files) => (batch.files = files)),
    another ? notice("error", ONE_FILE) : file && notice("info", file.name),
    batch.sent !== null && h("progress", { value: batch.sent, "aria-label": "Upload" }),
  ];
}

/** Uploads a batch's file, and gives the id of its dataset. @param {Batch} batch @param {AbortSignal} closed */
async function uploaded(batch, closed) {
  const [file, another] = batch.files;
  if (another) throw new ApiError(422, ONE_FILE);
  const show = (/** @type {number | null} */ share) => ((batch.sent = share), redraw());
  const dataset =
    batch.uploads.get(file) ??
    (await api.upload("/datasets", { name: file.name }, file, show, closed).finally(() => show(null)));
  batch.uploads.set(file, dataset);
  return dataset.id;
}

/** Deletes what a dialog has uploaded in vain. A duplicate was on the server before, and stays. @param {Batch} batch */
async function discardUploads({ uploads }) {
  for (const { id: dataset_id, duplicate } of uploads.values())
    if (!duplicate) await api.delete("/datasets/{dataset_id}", { dataset_id }).catch(announce);
}

/** @param {Form} form */
export const waitField = (form) =>
  tickField(form, "wait", "A version that passes the check waits for me to promote it");

/** @param {Model} model */
export function settingsDialog({ id: model_id, name, policy }) {
  const names = /** @type {(keyof POLICY)[]} */ (Object.keys(POLICY));
  const numbers = Object.fromEntries(names.map((own) => [`policy.${own}`, String(policy[own])]));
  const typed = { name, wait: policy.wait ? "on" : "", ...numbers };
  formDialog(
    { title: "Settings", about: "They hold from the next version on.", verb: "Save", typed },
    (form) => [
      fields(field(form, "name"), ...names.map((own) => field(form, `policy.${own}`, POLICY[own]))),
      waitField(form),
    ],
    (typed) => {
      const policy = { ...Object.fromEntries(names.map((own) => [own, typed[`policy.${own}`]])), wait: !!typed.wait };
      return api.patch("/models/{model_id}", { model_id }, { name: typed.name, policy });
    },
  );
}
