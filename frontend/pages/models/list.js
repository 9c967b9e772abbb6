import { get, request } from "../../lib/api.js";
import { card, emptyState, notice, setTitle, table, tableRow } from "../../ui/components.js";
import { formDialog } from "../../ui/dialogs.js";
import { fill, h } from "../../lib/dom.js";
import { field } from "../../ui/form.js";
import { capitalised, made, score, whole } from "../../lib/format.js";
import { partsOf } from "../../lib/parts.js";

const PAGE = 50;
const PRESETS = {
  pretrained: "For photos. A frozen DINOv2: an update only embeds its batch, and cannot forget.",
  adapt: "The same encoder, adapted to each batch by EDSR through LoRA. Best on a GPU.",
  laptop: "A small network that learns your images from scratch, with no download.",
  tables: "For the rows of one table.",
};

/** @param {Values} wanted */
export async function createModel(wanted) {
  location.hash = `#/models/${(await request("POST", "/models", wanted)).id}`;
}

/** @type {Mount} */
export async function mountModels(root, params, signal) {
  setTitle("Models");
  const offset = Math.max(0, parseInt(params.offset) || 0);
  /** @type {[{items: ModelSummary[], total: number}, Catalog]} */
  const [{ items, total }, catalog] = await Promise.all([
    get(`/models?limit=${PAGE}&offset=${offset}`),
    get("/catalog"),
  ]);
  if (signal.aborted) return;
  const feedback = h("div", { class: "stack" });
  const demo = h("button", { class: total ? "" : "primary" }, "Try the demo");
  demo.addEventListener("click", () => {
    demo.disabled = true;
    createModel({ demo: true }).catch((error) => {
      demo.disabled = false;
      fill(feedback, notice("error", error.message));
    });
  });
  const actions = [
    demo,
    h("button", { class: total ? "primary" : "", onclick: () => newDialog(catalog) }, "New model"),
  ];
  const about =
    "A model learns each month's photos or rows, needs none of them afterwards, and says whether the new version is " +
    "safe to ship. The demo learns three months of handwritten digits, with no download.";
  fill(
    root,
    h("header", { class: "heading" }, h("h1", {}, "Models"), total > 0 && h("div", { class: "actions" }, actions)),
    feedback,
    total
      ? card(
          { title: "Yours", id: "models", note: "A completed run can become a model too, from its own page." },
          table(["Name", "Learns", "Live", "Accuracy", "Classes", "Samples", "Made"], items.map(row)),
          offset + PAGE < total && h("a", { href: `#/models?offset=${offset + PAGE}` }, "Older"),
        )
      : emptyState("No models yet", about, actions),
  );
}

/** @param {ModelSummary} model */
function row({ id, name, problem, modality, live, is_busy, accuracy, classes, samples, created_at, owner }) {
  const state = is_busy && h("span", { class: "pill running" }, "Working");
  const cells = [
    h("div", { class: "pills" }, h("a", { class: "run-name", href: `#/models/${id}` }, name), state),
    problem ? h("span", { class: "problem" }, problem) : capitalised(modality ?? ""),
    live ? `Version ${live}` : "–",
    score(accuracy, 1),
    whole(classes.length),
    whole(samples),
    made({ created_at, owner }),
  ];
  return tableRow(cells);
}

/** @param {Catalog} catalog */
function newDialog(catalog) {
  /** @type {Record<string, string>} */
  const typed = {};
  /** @param {string} key @param {string} label @param {string} description @param {Part[]} [choices] */
  const option = (key, label, description, choices) =>
    field({
      key,
      label,
      property: { description },
      text: "",
      fallback: "",
      choices,
      onChange: (text) => (typed[key] = text.trim()),
    });
  const choices = h(
    "div",
    { class: "choices", role: "radiogroup", "aria-label": "Preset" },
    Object.entries(PRESETS).map(([value, text], place) =>
      h(
        "label",
        { class: "choice" },
        h("strong", {}, capitalised(value)),
        h("input", { type: "radio", name: "preset", value, checked: !place }),
        h("span", { class: "note" }, text),
      ),
    ),
  );
  const wait = h("input", { type: "checkbox" });
  function send() {
    const { name, ...set } = Object.fromEntries(Object.entries(typed).filter(([, text]) => text));
    const preset = choices.querySelector(":checked")?.getAttribute("value");
    return createModel({ name, preset, set: { ...set, "policy.wait": wait.checked } });
  }
  formDialog(
    { title: "New model", note: "It is empty until you give it a first batch.", action: "Create" },
    send,
    choices,
    h(
      "div",
      { class: "fields" },
      option("name", "Name", "Such as the thing that it tells apart."),
      option("model.backbone", "Encoder", "Empty keeps the preset's. Or hf/OWNER/NAME, timm/NAME or a path."),
      option("method.name", "Method", "How an encoder that is not frozen learns.", partsOf(catalog, "method")),
    ),
    h("label", { class: "tick" }, wait, "A version that passes the check waits for me to promote it"),
  );
}
