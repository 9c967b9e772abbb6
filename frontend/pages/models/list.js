// The models, and making one.
import { paging } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { capitalised, made, score, whole } from "../../lib/format.js";
import { partsOf } from "../../lib/parts.js";
import { mayChange } from "../../lib/session.js";
import {
  actionButton,
  button,
  card,
  choice,
  emptyState,
  heading,
  pager,
  pill,
  setTitle,
  table,
  tableRow,
  viewerNote,
} from "../../ui/components.js";
import { formDialog } from "../../ui/dialogs.js";
import { field, fields } from "../../ui/form.js";
import { waitField } from "./dialogs.js";

const PAGE = 50;
const ABOUT =
  "A model learns each month's photos, rows or texts, needs none of them afterwards, and says whether the new version is safe to ship. The demo needs no download: it learns three months of handwritten digits, and is then asked about something new.";
const PRESETS = {
  pretrained: "For photos. A frozen DINOv2: an update only embeds its batch, and cannot forget.",
  adapt: "The same encoder, adapted to each batch by EDSR through LoRA. Best on a GPU.",
  laptop: "A small network that learns your images from scratch, with no download.",
  tables: "For the rows of one table.",
  text: "For tickets, intents and messages. A frozen sentence encoder: a new class needs no training.",
  vectors: "For embeddings that you have already, of anything. No encoder, and no download.",
};

/** Makes a model, and opens its page. @param {Partial<Api["ModelRequest"]>} wanted */
export async function createModel(wanted) {
  location.hash = `#/models/${(await api.post("/models", {}, wanted)).id}`;
}

/** @type {Page} */
export async function modelsPage(_, visit) {
  setTitle("Models");
  const [page, catalog] = await Promise.all([visit.watch(() => api.get("/models", paging(PAGE))), api.get("/catalog")]);
  return () => {
    const { items, total } = page.value;
    const actions = !mayChange()
      ? viewerNote("make a model")
      : [
          actionButton("Try the demo", () => createModel({ demo: true }), total ? "" : "primary"),
          button("New model", () => newDialog(catalog), total ? "primary" : ""),
        ];
    const words = {
      title: "On this server",
      id: "models",
      note: "A completed run can become a model too, from its own page.",
    };
    const list = table(
      ["Name", "Needs a person", "Learns", "Live", "Accuracy", "Classes", "Samples", "Made"],
      items.map(row),
    );
    return [
      heading({ actions: total > 0 && actions }, h("h1", {}, "Models")),
      total ? card(words, list, pager(page.value)) : emptyState("No models yet", ABOUT, actions),
    ];
  };
}

/** Why it needs a person. Each leads to where that is dealt with. @param {ModelSummary} model */
export const needPills = ({ id, needs }) =>
  needs.map(({ kind, title, text, version }) => {
    const place = { version: `?version=${version}`, job: "/jobs", folder: "/follow", drift: "/watch" }[kind];
    const href = `#/models/${encodeURIComponent(id)}${place}`;
    return h("a", { class: `pill ${kind === "job" ? "failed" : "warning"}`, href, title: text }, title);
  });

/** @param {ModelSummary} model */
function row(model) {
  const { id, name, problem, needs, modality, live, is_busy, accuracy, classes, samples, created_at, owner } = model;
  const link = h("a", { class: "run-name", href: `#/models/${encodeURIComponent(id)}` }, name);
  const reasons = needPills(model).map((one, at) => h("div", {}, one, h("p", { class: "note" }, needs[at].text)));
  const cells = [
    h("div", { class: "pills" }, link, is_busy && pill("Working", "running")),
    h("td", { class: "needs" }, problem ? h("span", { class: "problem" }, problem) : needs.length ? reasons : "–"),
    capitalised(modality ?? ""),
    live ? `Version ${live}` : "–",
    score(accuracy, 1),
    whole(classes.length),
    whole(samples),
    made({ created_at, owner }),
  ];
  return tableRow(cells, id);
}

/** @param {Catalog} catalog */
function newDialog(catalog) {
  /** @param {Texts} typed */
  function send({ wait, ...typed }) {
    const given = Object.entries(typed).flatMap(([key, text]) => (text.trim() ? [[key, text.trim()]] : []));
    const { name, preset, ...set } = Object.fromEntries(given);
    return createModel({ name, preset, set: { ...set, "policy.wait": Boolean(wait) } });
  }
  const words = { title: "New model", about: "It is empty until you give it a first batch.", verb: "Create" };
  formDialog({ ...words, typed: { preset: "pretrained" } }, (form) => newModelView(form, catalog), send);
}

/** @param {Form} form @param {Catalog} catalog */
function newModelView(form, catalog) {
  const presets = Object.entries(PRESETS).map(([value, text]) => {
    const radio = { type: "radio", name: "preset", value, checked: value === form.typed.preset };
    return choice(h("input", { ...radio, onchange: () => form.change("preset", value) }), capitalised(value), text);
  });
  const choices = partsOf(catalog, "method");
  return [
    h("div", { class: "choices", role: "radiogroup", "aria-label": "Preset" }, presets),
    fields(
      field(form, "name", { help: "Such as the thing that it tells apart." }),
      field(form, "model.backbone", {
        label: "Encoder",
        help: "Empty keeps the preset's. Or hf/OWNER/NAME, timm/NAME or a path.",
      }),
      field(form, "method.name", { label: "Method", help: "How an encoder that is not frozen learns.", choices }),
    ),
    waitField(form),
  ];
}
