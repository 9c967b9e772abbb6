import { card, select, table } from "../../ui/components.js";
import { fill, h } from "../../lib/dom.js";

/** @param {HTMLElement} root @param {Analysis} analysis @param {Inside} inside */
export function showFeatureMaps(root, { result, options }, { ask }) {
  /** @type {{stages: string[], maps: number[][][][], channels: number[], blocks: number, sample: number, image: string, label: string}} */
  const { stages, maps, channels, blocks, sample, image, label } = result;
  const index = h("input", { type: "number", min: 0, value: sample });
  index.addEventListener("change", () => ask({ block: options.block, sample: index.value }));
  const numbers = Object.fromEntries(Array.from({ length: blocks }, (_, block) => [block + 1, String(block + 1)]));
  const tools = h(
    "div",
    { class: "actions" },
    select("Block", numbers, String(options.block), (block) => ask({ block, sample })),
    h("label", { class: "inline" }, "Sample", index),
  );
  const rows = stages.map((stage, at) =>
    h(
      "tr",
      {},
      h("th", {}, stage),
      maps[at].map((map) => h("td", {}, painted(map))),
    ),
  );
  const note =
    "The block's liveliest channels, each map on its own scale. A column that keeps its look has kept its feature. To pick another image, click it on the map.";
  const input = h("figure", {}, h("img", { src: image, alt: label }), h("figcaption", { class: "note" }, label));
  fill(
    root,
    card(
      { title: "Feature maps", note, tools },
      h("div", { class: "feature-maps" }, input, table(["Channel", ...channels], rows)),
    ),
  );
}

/** @param {number[][]} map From 0 to 1. */
function painted(map) {
  const canvas = h("canvas", { width: map[0].length, height: map.length });
  const pixels = map.flat().flatMap((value) => [20 + 300 * value, 10 + 240 * value ** 2, 50 + 110 * value, 255]);
  canvas.getContext("2d")?.putImageData(new ImageData(new Uint8ClampedArray(pixels), canvas.width), 0, 0);
  return canvas;
}
