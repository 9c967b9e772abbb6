// What one block of the encoder makes of one image, after each task.
import { h } from "../../lib/dom.js";
import { card, select, table, tableRow } from "../../ui/components.js";

const NOTE =
  "The block's liveliest channels, each map on its own scale. A column that keeps its look has kept its feature. To pick another image, click it on the map.";

/** @type {AnalysisView} */
export function featureMapsView({ result, options }, { ask }) {
  /** @type {{stages: string[], maps: number[][][][], channels: number[], blocks: number, sample: number, image: string, label: string}} */
  const { stages, maps, channels, blocks, sample, image, label } = /** @type {any} */ (result);
  const index = h("input", {
    type: "number",
    min: 0,
    oncreate: (input) => (input.valueAsNumber = sample),
    onchange: ({ currentTarget }) => ask({ block: options.block, sample: currentTarget.value }),
  });
  const numbers = Object.fromEntries(Array.from({ length: blocks }, (_, block) => [block + 1, String(block + 1)]));
  const block = select("Block", numbers, String(options.block), (block) => ask({ block, sample }));
  const tools = h("div", { class: "actions" }, block, h("label", { class: "inline" }, "Sample", index));
  const rows = stages.map((stage, at) => tableRow([h("th", {}, stage), ...maps[at].map(painted)]));
  const input = h("figure", {}, h("img", { src: image, alt: label }), h("figcaption", { class: "note" }, label));
  const content = h("div", { class: "feature-maps" }, input, table(["Channel", ...channels], rows));
  return card({ title: "Feature maps", note: NOTE, tools }, content);
}

/** @param {number[][]} map From 0 to 1. */
function painted(map) {
  /** @param {HTMLCanvasElement} canvas */
  function oncreate(canvas) {
    const pixels = map.flat().flatMap((value) => [20 + 300 * value, 10 + 240 * value ** 2, 50 + 110 * value, 255]);
    canvas.getContext("2d")?.putImageData(new ImageData(new Uint8ClampedArray(pixels), canvas.width), 0, 0);
  }
  return h("canvas", { width: map[0].length, height: map.length, oncreate });
}
