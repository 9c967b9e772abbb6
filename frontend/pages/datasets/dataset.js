// One dataset: how it is read and split, before any training. The choices live in the address, and the dataset
// remembers the last ones that worked.
import { remember, remembered } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { dotted, made, plural, size } from "../../lib/format.js";
import { deleteShown } from "../../lib/router.js";
import { mayChange } from "../../lib/session.js";
import { cached, never } from "../../lib/watch.js";
import { actionButton, button, card, heading, notice, setTitle, stack } from "../../ui/components.js";
import { confirmed, inform } from "../../ui/dialogs.js";
import { asTyped, field, focusProblem, isAnyWrong, optionsOf, problemNotice, valuesOf } from "../../ui/form.js";
import { formFor, usualMethods } from "../launch/draft.js";
import { columnsCard } from "./columns.js";
import { classCounts, howItWasRead, skippedFiles, taskGlimpses } from "./preview.js";

const LAYOUTS = {
  images: {
    splitting: ["labels_from", "scenario", "tasks", "size", "fit", "test_fraction", "labelled"],
    reading: ["label", "task_column", "time_column", "encoding", "separator", "day_first", "white"],
    // A frozen encoder gives the same with any seed.
    trainings: [
      { preset: "pretrained", text: "Train on this", seeds: [0] },
      { preset: "laptop", text: "Train from scratch", seeds: [0, 1, 2] },
    ],
  },
  table: {
    splitting: ["label", "scenario", "task_column", "time_column", "tasks", "test_fraction", "labelled"],
    reading: ["separator", "decimal", "encoding", "header", "skip_rows", "day_first", "sheet"],
    trainings: [{ preset: "tables", text: "Train on this", seeds: [0, 1, 2] }],
  },
  text: {
    splitting: ["text", "label", "scenario", "task_column", "time_column", "tasks", "test_fraction", "labelled"],
    reading: ["separator", "encoding", "header", "skip_rows", "day_first", "sheet"],
    trainings: [
      { preset: "text", text: "Train on this", seeds: [0] },
      { preset: "adapt-text", text: "Adapt the encoder", seeds: [0] },
    ],
  },
  vectors: {
    splitting: ["label", "scenario", "task_column", "time_column", "tasks", "test_fraction", "labelled"],
    reading: ["encoding"],
    trainings: [{ preset: "vectors", text: "Train on this", seeds: [0] }],
  },
};
/** A preset may prepare the samples for its network, but what is trained on is cut as it is previewed. */
const OF_THE_PRESET = ["data.numbers", "data.size", "data.enlarge", "data.modality"];

/**
 * @typedef {object} State
 * @property {Dataset} dataset
 * @property {Catalog} catalog
 * @property {import("../../ui/form.js").Option[]} options Every `data.` option.
 * @property {Record<string, Values>} presets What each training's preset sets.
 * @property {Form} form
 * @property {Api["Preview"] | null} preview The last that could be made.
 * @property {boolean} isCurrent Whether that is of the choices as they are now.
 */

/** A table is one of text once its column of texts is named. @param {Pick<State, "dataset" | "form">} state */
function layoutOf({ dataset: { kind }, form }) {
  const name = /** @type {keyof LAYOUTS} */ (form.typed["data.text"] ? "text" : kind);
  return LAYOUTS[name] ?? LAYOUTS.images;
}

/** @param {Values} values @returns {Texts} */
const textsOf = (values) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, value == null ? "" : asTyped(value)]));

/** @type {Page} */
export async function datasetPage({ id: dataset_id }, visit) {
  const [watched, catalog] = await Promise.all([
    visit.watch(() => api.get("/datasets/{dataset_id}", { dataset_id })),
    api.get("/catalog"),
  ]);
  const dataset = watched.value;
  const presetOf = async (/** @type {{preset: string}} */ { preset }) => [
    preset,
    (await api.get("/catalog/presets/{preset}", { preset })).finetune,
  ];
  const trainings = Object.values(LAYOUTS).flatMap((layout) => layout.trainings);
  const [options, presets] = [
    optionsOf(catalog, "data"),
    Object.fromEntries(await Promise.all(trainings.map(presetOf))),
  ];
  visit.signal.throwIfAborted();
  const { duplicate, ...linked } = remembered();
  remember({ ...textsOf(dataset.options), ...linked, duplicate: undefined });
  const chosen = () => valuesOf(options, remembered());
  /** Opening a link changes nothing; a choice made here is kept. */
  let isEdited = false;
  const look = cached(async (/** @type {Values} */ set) => {
    const preview = await api.post("/datasets/{dataset_id}/preview", { dataset_id }, { set });
    if (preview.inspection && isEdited && mayChange(dataset.owner))
      await api.put("/datasets/{dataset_id}/options", { dataset_id }, { set });
    return preview.inspection ? { set, problems: [], preview } : { ...latest.value, problems: preview.problems };
  });
  /** @type {Watcher<{set: Values | null, problems: Problem[], preview: Api["Preview"] | null}>} */
  const latest = await visit.watch(() => look(chosen()), {
    every: never,
    initial: { set: null, problems: [], preview: null },
  });
  /** @type {Form["change"]} */
  const change = (key, text) => ((isEdited = true), remember({ [key]: text }));
  return () => {
    const { set, problems, preview } = latest.value;
    const [form, isCurrent] = [
      { typed: remembered(), problems, change },
      JSON.stringify(set) === JSON.stringify(chosen()),
    ];
    return datasetView(
      { dataset: watched.value, catalog, options, presets, form, preview, isCurrent },
      Boolean(duplicate),
    );
  };
}

/** @param {State} state @param {boolean} isDuplicate */
function datasetView(state, isDuplicate) {
  const { dataset, form, preview, isCurrent } = state;
  const { id, name, path, files, bytes, content_hash } = dataset;
  setTitle(name);
  const note = dotted(
    path ?? "uploaded",
    plural(files, "file"),
    size(bytes),
    `id ${id}`,
    made(dataset),
    `hash ${content_hash.slice(0, 16)}`,
  );
  const actions = [
    mayChange(dataset.owner) && actionButton("Delete", () => remove(dataset), "danger"),
    mayChange() && trainingLinks(state),
  ];
  const inspection = preview?.inspection;
  const choose = (/** @type {Values} */ other) =>
    Object.entries(textsOf(other)).forEach((entry) => form.change(...entry));
  const main = stack(
    form.problems.length
      ? problemsView(state)
      : inspection
        ? howItWasRead(inspection, choose)
        : h("p", { class: "loading" }, "Reading the data…"),
    inspection && [
      h(
        "div",
        { class: isCurrent ? "stack" : "stack stale" },
        taskGlimpses(inspection, preview.glimpses),
        classCounts(inspection),
        skippedFiles(inspection),
      ),
      columnsCard(form, inspection),
    ],
  );
  return [
    heading({ crumb: ["Datasets", "#/datasets"], note, actions }, h("h1", {}, name)),
    isDuplicate && notice("info", "The same content had been added before, so this is that dataset."),
    dataset.runs > 0 && h("p", { class: "note" }, usedBy(dataset)),
    h("div", { class: "with-aside" }, main, h("aside", {}, optionsCard(state))),
  ];
}

/** Why there is no preview, and the ways out. @param {State} state */
function problemsView({ dataset, form }) {
  const { splitting, reading } = layoutOf({ dataset, form });
  const ways = form.problems.map(({ field }) =>
    [...splitting, ...reading].includes(field.replace("data.", ""))
      ? button("Set it", focusProblem)
      : form.typed[field] &&
        button(field === "data.columns" ? "Reset the types" : `Reset ${field}`, () => form.change(field, "")),
  );
  return [form.problems.map((problem) => problemNotice(problem, form)), h("div", { class: "actions" }, ways)];
}

/** @param {State} state */
function optionsCard({ dataset, options, form, preview }) {
  const columns = Object.keys(preview?.inspection?.columns ?? {});
  const named = (/** @type {string[]} */ names) =>
    names.flatMap((name) => options.filter(({ key }) => key === `data.${name}`));
  /** @param {State["options"][number]} option */
  function input({ key, property }) {
    const fallback = key === "data.tasks" ? "as many as suit" : String(property.default ?? "");
    const names = key === "data.label" ? [...columns, "none"] : /_column$|\.text$/.test(key) ? columns : undefined;
    return field(form, key, { property, fallback, choices: names?.map((name) => ({ name })) });
  }
  const [splitting, reading] = [
    named(layoutOf({ dataset, form }).splitting),
    named(layoutOf({ dataset, form }).reading),
  ];
  const fold = h(
    "details",
    { open: isAnyWrong(form, reading) },
    h("summary", {}, "Reading the files"),
    stack(reading.map(input)),
  );
  return card({ title: "Tasks and labels" }, splitting.map(input), fold);
}

/** Links to the form, filled to train on what the preview shows. @param {State} state */
function trainingLinks({ dataset, catalog, options, presets, form, preview, isCurrent }) {
  if (!isCurrent || !preview?.inspection) return null;
  const shown = {
    "data.source": dataset.id,
    ...valuesOf(options, form.typed),
    "data.tasks": preview.inspection.tasks.length,
  };
  return layoutOf({ dataset, form }).trainings.map(({ preset, text, seeds }, place) => {
    // The preview has the default wherever a field is empty, so neither the preset nor the dataset may fill that in.
    const undone = options
      .filter(
        ({ key, property }) =>
          key in dataset.options ||
          (!OF_THE_PRESET.includes(key) && asTyped(presets[preset][key]) !== asTyped(property.default)),
      )
      .map(({ key, property }) => [key, property.default ?? null]);
    const [set, grid] = [{ ...Object.fromEntries(undone), ...shown }, { "method.name": usualMethods(catalog, preset) }];
    const href = formFor({ preset, set, grid, seeds });
    return h("a", { class: place ? "button" : "button primary", href }, text);
  });
}

/** @param {Dataset} dataset */
const usedBy = ({ runs, experiments }) => [
  `It is the data of ${plural(runs, "run")}, in `,
  experiments.map(({ id, name }, place) => [place > 0 && "; ", h("a", { href: `#/experiments/${id}` }, name)]),
  ".",
];

/** @param {Dataset} dataset */
async function remove(dataset) {
  const { id: dataset_id, name, path, runs } = dataset;
  if (runs)
    return inform(
      `${name} is in use`,
      h("p", {}, usedBy(dataset), ` Delete ${runs === 1 ? "that run" : "those runs"} first.`),
    );
  const consequence = path
    ? "Its files stay where they are. Their decoded copies are removed."
    : "The uploaded files and their decoded copies are removed for good.";
  if (await confirmed(`Delete ${name}?`, consequence, "Delete dataset"))
    await deleteShown(() => api.delete("/datasets/{dataset_id}", { dataset_id }), "#/datasets");
}
