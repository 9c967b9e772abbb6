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

/** @param {HeldSample} sample @param {Model} model */
export function closeUp({ number, id, cells }, model) {
  if (!cells) return h("img", { class: "close-up", src: imageUrl(model, number), alt: id });
  if (cells.length === 1) return h("blockquote", { class: "prose", dir: "auto", tabindex: 0 }, cells[0]);
  return factList(cells.map((cell, place) => [model.columns[place], cell]));
}

/**
 * Pictures in a grid, or rows in a table. Each is a button.
 * @param {HeldSample[]} samples @param {Model} model
 * @param {(sample: HeldSample) => {text: string, kind?: string, current?: boolean, onclick: (event: Event) => void}} look
 */
export function gallery(samples, model, look) {
  /** @param {HeldSample} sample */
  function button(sample) {
    const { text, kind = "", current, onclick } = look(sample);
    const src = imageUrl(model, sample.number);
    return h(
      "button",
      {
        type: "button",
        key: sample.number,
        class: `sample ${kind}`,
        title: sample.id,
        "aria-current": current && "true",
        onclick,
      },
      !sample.cells && h("img", { src, alt: "", loading: "lazy" }),
      h("span", {}, text),
    );
  }
  if (!model.columns.length) return h("div", { class: "thumbnails" }, samples.map(button));
  /** A text says more than its id, and so comes first. @type {(id: string, cells: Child[]) => Child[]} */
  const ordered = (id, cells) => (cells.length === 1 ? [...cells, id] : [id, ...cells]);
  const rows = samples.map((sample) => tableRow([button(sample), ...ordered(sample.id, sampleCells(sample.cells))]));
  return table(["Class", ...ordered("Id", model.columns)], rows, "rows");
}

/** @param {Neighbour[]} neighbours */
export function neighbourTable(neighbours) {
  const rows = neighbours.map(({ id, text, label, similarity }) =>
    tableRow([...sampleCells([text ?? id]), label ?? "–", similarity.toFixed(3)]),
  );
  return table(["Nearest samples", "Label", "Cosine"], rows, "rows");
}
