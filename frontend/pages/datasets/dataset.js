// One dataset: how it is read and split, before any training. The choices live in the link, and the
// dataset remembers the last ones that worked.
import { linkTo } from "../../lib/address.js";
import { get, request } from "../../lib/api.js";
import { mayChange } from "../../lib/session.js";
import { card, heading, notice, select, setTitle } from "../../ui/components.js";
import { confirmed } from "../../ui/dialogs.js";
import { fill, h, throttled } from "../../lib/dom.js";
import { asTyped, field, labelOf, optionsOf, parse, showProblems } from "../../ui/form.js";
import { made, plural, size } from "../../lib/format.js";
import { classCounts, howItWasRead, skippedFiles, taskGlimpses } from "./preview.js";

const SPLITTING = {
  images: ["labels_from", "scenario", "tasks", "size", "fit", "test_fraction", "labelled"],
  table: ["label", "scenario", "task_column", "time_column", "tasks", "test_fraction", "labelled"],
};
const READING = {
  images: ["label", "task_column", "time_column", "encoding", "separator", "day_first", "white"],
  table: ["separator", "decimal", "encoding", "header", "skip_rows", "day_first", "sheet"],
};
/** The preset, the button's text and the seeds. A frozen encoder gives the same with any. */
const TRAININGS = {
  images: [
    ["pretrained", "Train on this", "0"],
    ["laptop", "Train from scratch", "0 1 2"],
  ],
  table: [["tables", "Train on this", "0 1 2"]],
};
/** A preset may prepare the samples for its network, but what is trained on is cut as it is previewed. */
const OF_THE_PRESET = ["data.numbers", "data.size", "data.enlarge"];
const KINDS = { number: "number", category: "category", ignored: "left out" };

/** @type {Mount} */
export async function mountDataset(root, { id, duplicate, ...linked }, signal) {
  /** @type {[Dataset, Catalog]} */
  const [dataset, catalog] = await Promise.all([get(`/datasets/${id}`), get("/catalog")]);
  if (signal.aborted) return;
  setTitle(dataset.name);
  const kind = dataset.kind === "table" ? "table" : "images";
  const trainings = TRAININGS[kind].map(([preset, text, seeds], place) => ({
    launch: { preset, seeds },
    /** @type {Promise<Record<string, Values>>} */
    values: get(`/catalog/presets/${preset}`),
    link: h("a", { class: place ? "button" : "button primary", hidden: true }, text),
  }));
  const typed = { ...textsOf(dataset.options), ...linked };
  /** Opening a link changes nothing; a choice made here is kept. */
  let isEdited = false;
  const options = optionsOf(catalog, "data");
  const [feedback, preview, columns] = Array.from({ length: 3 }, () => h("div", { class: "stack" }));
  const update = throttled(show, 400, signal);

  /** @param {string[]} names */
  const fields = (names) =>
    names.flatMap((name) =>
      options
        .filter(({ key }) => key === `data.${name}`)
        .map(({ key, property }) => {
          const fallback = name === "tasks" ? "as many as suit" : String(property.default ?? "");
          const choices = /label|column/.test(name) ? [] : undefined;
          return field({
            key,
            label: labelOf(key),
            property,
            fallback,
            choices,
            origin: "",
            text: typed[key] ?? "",
            onChange: (text) => choose({ [key]: text }),
          });
        }),
    );
  const form = h("aside", { class: "stack" });
  const showForm = () =>
    fill(
      form,
      card(
        { title: "Tasks and labels" },
        fields(SPLITTING[kind]),
        h("details", {}, h("summary", {}, "Reading the files"), h("div", { class: "stack" }, fields(READING[kind]))),
      ),
    );
  showForm();
  const facts = [
    dataset.path ?? "uploaded",
    plural(dataset.files, "file"),
    size(dataset.bytes),
    `id ${id}`,
    made(dataset),
    `hash ${dataset.content_hash.slice(0, 16)}`,
  ];
  fill(
    root,
    heading(["Datasets", "#/datasets"], h("h1", {}, dataset.name), facts.join(" · "), [
      mayChange(dataset.owner) && h("button", { class: "danger", onclick: remove }, "Delete"),
      trainings.map(({ link }) => link),
    ]),
    duplicate && notice("info", "The same content had been added before, so this is that dataset."),
    h("div", { class: "with-aside" }, h("div", { class: "stack" }, feedback, preview, columns), form),
  );
  fill(preview, h("p", { class: "loading" }, "Reading the data…"));
  update();
  addEventListener("reconnected", update, { signal });

  /** @param {Record<string, string>} texts */
  function choose(texts) {
    Object.assign(typed, texts);
    isEdited = true;
    update();
  }

  async function show() {
    const given = Object.fromEntries(Object.entries(typed).filter(([, text]) => text));
    history.replaceState(null, "", linkTo(`/datasets/${id}`, given));
    const set = Object.fromEntries(
      options.flatMap(({ key, property }) => parse(given[key] ?? "", property).map((value) => [key, value])),
    );
    preview.classList.add("stale");
    for (const { link } of trainings) link.hidden = true;
    /** @type {{problems: Problem[], inspection: Inspection | null, glimpses: Glimpse[]}} */
    const { problems, inspection, glimpses } = await request("POST", `/datasets/${id}/preview`, { set });
    if (inspection && isEdited && mayChange(dataset.owner)) await request("PUT", `/datasets/${id}/options`, { set });
    showProblems(form, problems);
    fill(
      feedback,
      problems.map(({ field, message }) => notice("error", `${field}: ${message}`)),
      inspection && howItWasRead(inspection, (other) => (choose(textsOf(other)), showForm())),
    );
    if (!inspection) {
      preview.querySelector(".loading")?.remove();
      // A column that cannot be read has to be offered here, since no list of columns comes back.
      const name = problems[0].message.match(/^column '(.+?)' holds/)?.[1];
      const undo = () => choose({ "data.columns": "" });
      const isOverridden = problems[0].field === "data.columns" && typed["data.columns"];
      const mends = [name && kindChooser(name, ""), isOverridden && h("button", { onclick: undo }, "Reset the types")];
      const wrong = /** @type {HTMLElement | null} */ (form.querySelector('[aria-invalid="true"]'));
      const jump = wrong && h("button", { onclick: () => wrong.focus() }, "Set it");
      feedback.append(h("div", { class: "actions" }, mends, jump));
      return;
    }
    preview.classList.remove("stale");
    fill(preview, taskGlimpses(inspection, glimpses), classCounts(inspection), skippedFiles(inspection));
    if (inspection.columns) showColumns(inspection.columns, inspection.ignored ?? {});
    for (const { launch, values, link } of trainings) {
      const { finetune: ofPreset } = await values;
      const undone = options
        .filter(
          ({ key, property }) => !OF_THE_PRESET.includes(key) && asTyped(ofPreset[key]) !== asTyped(property.default),
        )
        .map(({ key, property }) => [key, asTyped(property.default)]);
      const data = { ...given, "data.source": id, "data.tasks": String(inspection.tasks.length) };
      Object.assign(link, {
        href: linkTo("/new", { ...launch, ...Object.fromEntries(undone), ...data }),
        hidden: false,
      });
    }
  }

  /** @param {string} name @param {string} type */
  function kindChooser(name, type) {
    return select(name, type ? KINDS : { "": "read as…", ...KINDS }, type, (chosen) => {
      choose(textsOf({ "data.columns": { ...JSON.parse(typed["data.columns"] || "{}"), [name]: chosen } }));
    });
  }

  /** @param {Record<string, string>} kinds @param {Record<string, string>} why */
  function showColumns(kinds, why) {
    const names = Object.keys(kinds);
    for (const list of form.querySelectorAll("datalist")) {
      fill(
        list,
        [...names, ...(list.id.includes("label") ? ["none"] : [])].map((value) => h("option", { value })),
      );
    }
    const cells = names.map((name) => {
      const role = kinds[name] === "label" ? "the label" : /^(makes|says)/.test(why[name]) && why[name];
      return h(
        "div",
        {},
        role
          ? h("p", { class: "inline" }, name, h("span", { class: "pill running" }, role))
          : [kindChooser(name, kinds[name]), why[name] && h("p", { class: "note" }, `Left out: ${why[name]}`)],
      );
    });
    fill(
      columns,
      card(
        { title: "Columns", note: "Dates are read as numbers.", id: "columns" },
        h("div", { class: "columns" }, cells),
      ),
    );
  }

  async function remove() {
    const consequence = dataset.path
      ? "Its files stay where they are. Their decoded copies are removed."
      : "The uploaded files and their decoded copies are removed for good.";
    if (!(await confirmed(`Delete ${dataset.name}?`, consequence, "Delete dataset"))) return;
    await request("DELETE", `/datasets/${id}`).then(
      () => (location.hash = "#/datasets"),
      (error) => fill(feedback, notice("error", error.message)),
    );
  }
}

/** @param {Values} values @returns {Record<string, string>} */
const textsOf = (values) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, value == null ? "" : asTyped(value)]));
