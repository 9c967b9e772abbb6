// One dataset: how it is read and split, before any training. The choices live in the link.
import { get, request } from "../api.js";
import { card, confirmed, heading, notice, select, setTitle } from "../components.js";
import { fill, h, throttled } from "../dom.js";
import { field, labelOf, optionsOf, parse, showProblems } from "../form.js";
import { plural, size } from "../format.js";
import { classCounts, skippedFiles, taskGlimpses } from "./dataset-preview.js";

const SPLITTING = {
  images: ["scenario", "tasks", "size", "test_fraction"],
  table: ["label", "scenario", "task_column", "time_column", "tasks", "test_fraction"],
};
const READING = ["separator", "decimal", "encoding", "header", "skip_rows", "day_first", "sheet"];
const KINDS = { number: "number", category: "category", ignored: "left out" };

/** @type {Mount} */
export async function mountDataset(root, { id, ...typed }, signal) {
  /** @type {[Dataset, Catalog]} */
  const [dataset, catalog] = await Promise.all([get(`/datasets/${id}`), get("/catalog")]);
  if (signal.aborted) return;
  setTitle(dataset.name);
  const isTable = dataset.kind === "table";
  const options = optionsOf(catalog, "data");
  const [feedback, preview, columns] = Array.from({ length: 3 }, () => h("div", { class: "stack" }));
  const train = h("a", { class: "button primary", hidden: true }, "Train on this");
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
            onChange: (text) => ((typed[key] = text), update()),
          });
        }),
    );
  const form = h(
    "aside",
    { class: "stack" },
    card(
      { title: "Tasks and labels" },
      fields(SPLITTING[isTable ? "table" : "images"]),
      isTable && h("details", {}, h("summary", {}, "Reading the file"), h("div", { class: "stack" }, fields(READING))),
    ),
  );
  const facts = [
    dataset.path ?? "uploaded",
    plural(dataset.files, "file"),
    size(dataset.bytes),
    `id ${id}`,
    `hash ${dataset.content_hash.slice(0, 16)}`,
  ];
  fill(
    root,
    heading(["Datasets", "#/datasets"], h("h1", {}, dataset.name), facts.join(" · "), [
      h("button", { class: "danger", onclick: remove }, "Delete"),
      train,
    ]),
    h("div", { class: "with-aside" }, h("div", { class: "stack" }, feedback, preview, columns), form),
  );
  fill(preview, h("p", { class: "loading" }, "Reading the data…"));
  update();

  async function show() {
    const given = Object.fromEntries(Object.entries(typed).filter(([, text]) => text));
    history.replaceState(null, "", `#/datasets/${id}?${new URLSearchParams(given)}`.replace(/\?$/, ""));
    const set = Object.fromEntries(
      options.flatMap(({ key, property }) => parse(given[key] ?? "", property).map((value) => [key, value])),
    );
    preview.classList.add("stale");
    train.hidden = true;
    /** @type {{problems: Problem[], inspection: Inspection | null, glimpses: Glimpse[]}} */
    const { problems, inspection, glimpses } = await request("POST", `/datasets/${id}/preview`, { set });
    showProblems(form, problems);
    fill(
      feedback,
      problems.map(({ field, message }) => notice("error", `${field}: ${message}`)),
      inspection?.warnings.map((warning) => notice("warning", warning)),
    );
    if (!inspection) {
      preview.querySelector(".loading")?.remove();
      // A column that cannot be read has to be offered here, since no list of columns comes back.
      const name = problems[0].message.match(/^column '(.+?)' holds/)?.[1];
      if (name) feedback.append(h("div", { class: "actions" }, kindChooser(name, "")));
      return;
    }
    preview.classList.remove("stale");
    fill(preview, taskGlimpses(inspection, glimpses), classCounts(inspection), skippedFiles(inspection));
    if (inspection.columns) showColumns(inspection.columns, inspection.ignored ?? {});
    const launch = {
      preset: isTable ? "tables" : "laptop",
      seeds: "0 1 2",
      ...given,
      "data.source": id,
      "data.tasks": String(inspection.tasks.length),
    };
    Object.assign(train, { href: `#/new?${new URLSearchParams(launch)}`, hidden: false });
  }

  /** @param {string} name @param {string} kind */
  function kindChooser(name, kind) {
    return select(name, kind ? KINDS : { "": "read as…", ...KINDS }, kind, (chosen) => {
      typed["data.columns"] = JSON.stringify({ ...JSON.parse(typed["data.columns"] || "{}"), [name]: chosen });
      update();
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
      const role = kinds[name] === "label" ? "the label" : why[name] === "makes the tasks" && why[name];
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
    const consequence = dataset.path ? "Its files stay where they are." : "The uploaded files are removed for good.";
    if (!(await confirmed("Delete this dataset?", consequence, "Delete dataset"))) return;
    await request("DELETE", `/datasets/${id}`).then(
      () => (location.hash = "#/datasets"),
      (error) => fill(feedback, notice("error", error.message)),
    );
  }
}
