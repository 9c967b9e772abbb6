// Showing the samples that a model holds.
import { api } from "../../lib/api.js";
import { cached } from "../../lib/watch.js";
import { factList, sampleCells, table, tableRow } from "../../ui/components.js";
import { h } from "../../lib/dom.js";

/** Gives a function that fetches a page of one set of samples, and again only once that may have changed.
 * @param {"to_label" | "memory" | "check"} held @param {number} limit */
export function keptSamples(held, limit) {
  const load = cached(async (/** @type {{model_id: string, version: number | null, offset: number}} */ params) =>
    params.version
      ? api.get("/models/{model_id}/samples", { ...params, held, limit })
      : { items: [], total: 0, limit, offset: 0 },
  );
  return (/** @type {Model} */ { id, tip, erasures }, offset = 0) =>
    load({ model_id: id, version: tip ?? null, offset }, erasures);
}

/** @param {Model} model @param {number} number */
export const imageUrl = ({ id }, number) => api.url("/models/{model_id}/samples/{number}", { model_id: id, number });

/** @param {number | null} confidence */
export const percent = (confidence) => `${Math.round(100 * (confidence ?? 0))}%`;

/** @param {Sample} sample @param {Model} model */
const pictureOf = ({ number, id }, model) =>
  number == null
    ? api.url("/models/{model_id}/requests/{name}", { model_id: model.id, name: id.split("/")[1] })
    : imageUrl(model, number);

/** @param {Sample} sample @param {Model} model */
export function closeUp(sample, model) {
  const { id, cells, is_held } = sample;
  if (!cells && (!is_held || model.columns.length))
    return h("p", { class: "close-up waiting" }, "The model no longer holds this sample. Look it up by its id.");
  if (!cells) return h("img", { class: "close-up", src: pictureOf(sample, model), alt: id });
  if (cells.length === 1) return h("blockquote", { class: "prose", dir: "auto", tabindex: 0 }, cells[0]);
  return factList(cells.map((cell, place) => [model.columns[place], cell]));
}

/**
 * Pictures in a grid, or rows in a table. A sample that the model no longer holds is shown by its id.
 * @param {Sample[]} samples @param {Model} model
 * @param {(sample: Sample) => {text: string, kind?: string, current?: boolean, pressed?: boolean,
 *   onclick?: (event: Event) => void}} look One with `onclick` is a button.
 */
export function gallery(samples, model, look) {
  /** @param {Sample} sample */
  function button(sample) {
    const { text, kind = "", current, pressed, onclick } = look(sample);
    const state = { "aria-current": current && "true", "aria-pressed": pressed === undefined ? null : `${pressed}` };
    const picture = sample.is_held
      ? h("img", { src: pictureOf(sample, model), alt: "", loading: "lazy" })
      : h("small", {}, sample.id);
    return h(
      onclick ? "button" : "div",
      { type: onclick && "button", key: sample.id, class: `sample ${kind}`, title: sample.id, ...state, onclick },
      !model.columns.length && picture,
      h("span", {}, text),
    );
  }
  if (!model.columns.length) return h("div", { class: "gallery" }, samples.map(button));
  /** A text says more than its id, and so comes first. @type {(id: string, cells: Child[]) => Child[]} */
  const ordered = (id, cells) => (cells.length === 1 ? [...cells, id] : [id, ...cells]);
  const blank = model.columns.map(() => "–");
  const rows = samples.map((sample) =>
    tableRow([button(sample), ...ordered(sample.id, sampleCells(sample.cells ?? blank))], sample.id),
  );
  return table(["Class", ...ordered("Id", model.columns)], rows, "rows");
}

/** @param {Neighbour[]} neighbours */
export function neighbourTable(neighbours) {
  const rows = neighbours.map(({ id, text, label, similarity }) =>
    tableRow([...sampleCells([text ?? id]), label ?? "–", similarity.toFixed(3)]),
  );
  return table(["Nearest samples", "Label", "Cosine"], rows, "rows");
}
