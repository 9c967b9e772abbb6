import { ApiError, get, request, upload } from "../../lib/api.js";
import { dropZone, notice } from "../../ui/components.js";
import { formDialog } from "../../ui/dialogs.js";
import { fill, h } from "../../lib/dom.js";
import { field, labelOf, optionsOf, parse } from "../../ui/form.js";

/** @param {Model} model @param {ModelPage} page */
export async function batchDialog(model, { path, refresh, signal }) {
  /** @type {Catalog} */
  const catalog = await get("/catalog");
  if (signal.aborted) return;
  /** @type {File | undefined} */
  let file;
  /** @type {Record<string, string>} */
  const typed = {};
  const [chosen, sent] = [h("div", { class: "stack" }), h("progress", { hidden: true, "aria-label": "Upload" })];
  const kinds =
    model.modality === "tables"
      ? "A CSV, JSONL, Parquet or Excel table. Rows may lack their label."
      : "A zip of images, in a folder for each class. Those in a folder named unlabelled need none.";
  const zone = dropZone("Batch to upload", "Drop a file here, or click to choose one", kinds, (files) => {
    file = files.length === 1 ? files[0] : undefined;
    fill(chosen, file ? notice("info", file.name) : notice("error", "Give one file. Pack several into a zip."));
  });
  /** @param {string} key @param {string} label @param {Values} property @param {Values} [more] */
  const option = (key, label, property, more) =>
    field({
      key,
      label,
      property,
      text: "",
      fallback: "",
      origin: "",
      onChange: (text) => (typed[key] = text),
      ...more,
    });
  const sources = catalog.sources.filter(({ own }) => own).map(({ name, title }) => ({ name, description: title }));
  const options = [
    ...optionsOf(catalog, "data").filter(
      ({ key }) => key === (model.modality === "tables" ? "data.label" : "data.labels_from"),
    ),
    ...optionsOf(catalog, "train").filter(
      ({ key }) => model.spec.model.tuning !== "frozen" && /epochs|\.learning_rate/.test(key),
    ),
  ];

  async function send() {
    if (!file && !typed.source?.trim()) throw new ApiError(422, "Choose a file, or name data that is on the server.");
    sent.hidden = !file;
    const uploading =
      file && upload(`/datasets?name=${encodeURIComponent(file.name)}`, file, (share) => (sent.value = share));
    const source = uploading ? (await uploading.finally(() => (sent.hidden = true))).id : typed.source.trim();
    const set = options.flatMap(({ key, property }) => parse(typed[key] ?? "", property).map((value) => [key, value]));
    await request("POST", `${path}/updates`, {
      source,
      name: typed.name?.trim() || null,
      set: Object.fromEntries(set),
    });
    await refresh();
  }

  formDialog(
    {
      title: "Add a batch",
      note: "The model needs it only once. Samples that it has seen are passed over.",
      action: "Update",
    },
    send,
    zone,
    chosen,
    sent,
    h(
      "div",
      { class: "fields" },
      option(
        "source",
        "Or data on the server",
        { description: "A dataset, or a path under the data root." },
        { choices: sources },
      ),
      option("name", "Batch name", { description: "Its samples' ids begin with it. Empty takes the file's." }),
      options.map(({ key, property }) => {
        const [group, name] = key.split(".");
        return option(key, labelOf(key), property, { fallback: String(model.spec[group][name] ?? "") });
      }),
    ),
  );
}

/** @param {Model} model @param {ModelPage} page */
export function settingsDialog({ name, policy }, { path, refresh }) {
  /** @type {Record<string, [string, string]>} */
  const words = {
    tolerance: ["Tolerance", "The loss, in points, that the release check lets pass."],
    check_samples: ["Check samples", "How many are kept for the check. The encoder never trains on them."],
    to_label: ["Samples to label", "How many unlabelled ones are kept, to be shown under Teach."],
  };
  const { wait: waits, ...numbers } = policy;
  const typed = Object.fromEntries(Object.entries({ name, ...numbers }).map(([key, value]) => [key, String(value)]));
  const wait = h("input", { type: "checkbox", checked: waits });
  /** @param {string} key @param {string} own @param {string} label @param {string} [description] */
  const option = (key, own, label, description) =>
    field({
      key,
      label,
      property: { description },
      text: typed[own],
      fallback: "",
      onChange: (text) => (typed[own] = text),
    });
  async function send() {
    const { name, ...policy } = typed;
    await request("PATCH", path, { name, policy: { ...policy, wait: wait.checked } });
    await refresh();
  }
  formDialog(
    { title: "Settings", note: "They hold from the next version on.", action: "Save" },
    send,
    h(
      "div",
      { class: "fields" },
      option("name", "name", "Name"),
      Object.entries(words).map(([own, told]) => option(`policy.${own}`, own, ...told)),
    ),
    h("label", { class: "tick" }, wait, "A version that passes the check waits for me to promote it"),
  );
}
