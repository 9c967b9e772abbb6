// The samples that a model keeps, and taking any of them out.
import { getAgain, request } from "../../lib/api.js";
import { card, table, tableRow } from "../../ui/components.js";
import { confirmed, formDialog } from "../../ui/dialogs.js";
import { h, refill } from "../../lib/dom.js";
import { plural, whole } from "../../lib/format.js";
import { closeUp, gallery, neighbourTable } from "./samples.js";

const PAGE = 96;
const SETS = {
  memory: ["Replay memory", "What the encoder rehearses while it learns a new batch."],
  check: ["Check set", "What each version is judged on. The encoder never trains on them."],
};

/** @type {ModelTab} */
export function heldTab({ path, act, refresh, signal }) {
  /** @type {Model} */
  let model;
  const batches = h("div");
  const sets = Object.entries(SETS).map(([held, [title, note]]) => {
    const content = h("div", { class: "stack" });
    const element = card({ title, note: `${note} Choose one to correct or erase it.`, id: held }, content);
    return { held, content, element, offset: 0, fetched: "" };
  });

  /** @param {string} what @param {{ids?: string[], batches?: string[]}} wanted */
  async function erase(what, wanted) {
    const consequence =
      "This goes through every version, and cannot be undone. The upload that it came in is deleted too, whole.";
    if (!(await confirmed(`Erase ${what}?`, consequence, "Erase"))) return;
    await act(() => request("POST", `${path}/erase?wait=0`, wanted));
    scrollTo(0, 0);
  }

  /** @param {HeldSample} sample */
  async function open(sample) {
    const [{ neighbours }] = await request("POST", `${path}/neighbours?version=${model.tip}`, { ids: [sample.id] });
    if (signal.aborted) return;
    const label = h("input", {
      value: sample.label,
      list: "classes",
      "aria-label": "Label",
      autocomplete: "off",
      autofocus: true,
    });
    const remove = h("button", { type: "button", class: "danger" }, "Erase it");
    remove.addEventListener("click", () => (remove.closest("dialog")?.close(), erase(sample.id, { ids: [sample.id] })));
    const classes = model.classes.map((value) => h("option", { value }));
    formDialog(
      {
        title: sample.id,
        note: "Another label makes a new version. An empty one takes the label away.",
        action: "Save label",
      },
      () => request("POST", `${path}/labels?wait=0`, { labels: { [sample.id]: label.value || null } }).then(refresh),
      h("div", { class: "tried" }, closeUp(sample, model), neighbourTable(neighbours)),
      h("div", { class: "actions register" }, label, h("datalist", { id: "classes" }, classes), remove),
    );
  }

  /** @param {(typeof sets)[number]} set */
  async function showSet(set) {
    const key = `${model.tip} ${model.erasures} ${set.offset}`;
    if (key === set.fetched) return;
    const page = model.tip
      ? await getAgain(`${path}/samples?held=${set.held}&limit=${PAGE}&offset=${set.offset}`, signal)
      : { items: [], total: 0 };
    if (!page) return;
    /** @param {string} text @param {number} offset */
    const turn = (text, offset) =>
      offset >= 0 &&
      offset < page.total &&
      h("button", { class: "small", onclick: () => ((set.offset = offset), refresh()) }, text);
    set.element.hidden = !page.total;
    refill(set.content, (set.fetched = key), () => [
      gallery(page.items, model, (sample) => ({
        text: sample.label ?? "unlabelled",
        kind: sample.label ? "" : "guessed",
        onclick: () => act(() => open(sample)),
      })),
      h(
        "div",
        { class: "actions" },
        turn("Earlier", set.offset - PAGE),
        turn("Later", set.offset + PAGE),
        h("span", { class: "note" }, `${page.items.length} of ${plural(page.total, "sample")}`),
      ),
    ]);
  }

  /** @param {Model} latest */
  async function show(latest) {
    model = latest;
    /** @param {string} name */
    const button = (name) =>
      h(
        "button",
        {
          class: "small danger",
          "aria-label": `Erase ${name}`,
          onclick: () => erase(`all of ${name}`, { batches: [name] }),
        },
        "Erase",
      );
    refill(batches, model.batches, () =>
      table(
        ["Batch", "Samples", "From every version"],
        Object.entries(model.batches).map(([name, count]) => tableRow([name, whole(count), button(name)])),
      ),
    );
    await Promise.all(sets.map(showSet));
  }

  const ids = h("textarea", {
    rows: 4,
    required: true,
    "aria-label": "Ids to erase",
    placeholder: "january/cat/12.png",
  });
  const form = h("form", { class: "stack" }, ids, h("div", {}, h("button", { class: "danger" }, "Erase these")));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const listed = ids.value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
    erase(plural(listed.length, "sample"), { ids: listed });
  });
  const erasing = h(
    "div",
    { class: "pairs" },
    card(
      { title: "Batches", note: "Of every other sample, the model has only its id, label and vector.", id: "batches" },
      batches,
    ),
    card({ title: "Erase samples", note: "An id on each line.", id: "erase" }, form),
  );
  return {
    element: h(
      "div",
      { class: "stack" },
      sets.map(({ element }) => element),
      erasing,
    ),
    show,
  };
}
