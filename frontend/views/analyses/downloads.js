import { API } from "../../api.js";
import { card, commandBox, table } from "../../components.js";
import { fill, h } from "../../dom.js";
import { size } from "../../format.js";

/** @type {Record<string, string>} */
const FILES = {
  "encoder.pt2": "The encoder with its preprocessing, as a torch.export program. It needs only torch.",
  "inputs.json": "What that program takes.",
  "encoder.safetensors": "The weights of the backbone and the projector.",
  "embeddings.parquet": "Every sample's embedding, with its task, its split and its label.",
};

/** @param {HTMLElement} root @param {Analysis} analysis */
export function showDownloads(root, { id, result }) {
  const rows = Object.entries(result.files).map(([name, bytes]) =>
    h(
      "tr",
      {},
      h("td", {}, h("a", { href: `${API}/analyses/${id}/files/${name}`, download: name }, name)),
      h("td", {}, FILES[name]),
      h("td", { class: "number muted" }, size(bytes)),
    ),
  );
  const call = result.images
    ? "encoder(images)  # uint8 RGB, N × H × W × 3"
    : "encoder(rows)  # float64, laid out as in inputs.json";
  const example = `import torch\n\nencoder = torch.export.load("encoder.pt2").module()\nembeddings = ${call}`;
  fill(
    root,
    card(
      { title: "Take the encoder away", note: `As it was ${result.stages.at(-1).toLowerCase()}.` },
      table([], rows),
      commandBox(example),
    ),
  );
}
