// Showing the samples that a model holds.
import { API } from "../../lib/api.js";
import { table, tableRow } from "../../ui/components.js";
import { h } from "../../lib/dom.js";

/** @param {number | null} confidence */
export const percent = (confidence) => `${Math.round(100 * (confidence ?? 0))}%`;

/** @param {HeldSample} sample @param {Model} model */
export function closeUp({ number, id, cells }, model) {
  if (!cells) return h("img", { class: "close-up", src: `${API}/models/${model.id}/samples/${number}`, alt: id });
  return h(
    "dl",
    { class: "facts" },
    cells.map((cell, place) => [h("dt", {}, model.columns[place]), h("dd", {}, cell)]),
  );
}

/**
 * Pictures in a grid, or rows in a table. Each is a button.
 * @param {HeldSample[]} samples @param {Model} model
 * @param {(sample: HeldSample) => {text: string, kind?: string, current?: boolean, onclick: () => void}} look
 */
export function gallery(samples, model, look) {
  /** @param {HeldSample} sample */
  function button(sample) {
    const { text, kind = "", current, onclick } = look(sample);
    const src = `${API}/models/${model.id}/samples/${sample.number}`;
    return h(
      "button",
      { type: "button", class: `sample ${kind}`, title: sample.id, "aria-current": current && "true", onclick },
      !sample.cells && h("img", { src, alt: "", loading: "lazy" }),
      h("span", {}, text),
    );
  }
  if (model.modality !== "tables") return h("div", { class: "thumbnails" }, samples.map(button));
  const rows = samples.map((sample) => tableRow([button(sample), sample.id, ...(sample.cells ?? [])]));
  return table(["Class", "Id", ...model.columns], rows, "rows");
}

/** @param {Neighbour[]} neighbours */
export const neighbourTable = (neighbours) =>
  table(
    ["Nearest samples", "Label", "Cosine"],
    neighbours.map(({ id, label, similarity }) => tableRow([id, label ?? "–", similarity.toFixed(3)])),
    "rows",
  );
