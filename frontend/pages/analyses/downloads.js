import { API } from "../../lib/api.js";
import { card, commandBox, table } from "../../ui/components.js";
import { fill, h } from "../../lib/dom.js";
import { size } from "../../lib/format.js";

/** @type {Record<string, string>} */
const FILES = {
  "encoder.pt2": "The encoder with its preprocessing, as a torch.export program. It needs only torch.",
  "inputs.json": "What that program takes.",
  "encoder.safetensors": "The weights of the backbone and the projector.",
  "embeddings.parquet": "Every sample's embedding, with its id, its task, its split and its label.",
};

const EMBED_AN_IMAGE = `import numpy as np
import torch
from PIL import Image, ImageOps

encoder = torch.export.load("encoder.pt2").module()
image = ImageOps.exif_transpose(Image.open("photo.jpg")).convert("RGB")
embeddings = encoder(torch.from_numpy(np.array(image))[None])
print(embeddings)`;

const EMBED_ROWS = `import csv
import json
from datetime import date

import torch

TABLE = 0  # Its place in inputs.json, if the run had several.
with open("inputs.json", encoding="utf-8") as file:
    tables = json.load(file)["tables"]


def value(column, cell):
    if "categories" in column:
        names = column["categories"]
        return names.index(cell) if cell in names else len(names)
    if cell and column["kind"] == "date":
        return (date.fromisoformat(cell[:10]) - date(1970, 1, 1)).days
    return float(cell or "nan")


columns = tables[TABLE]["columns"]
zeros = [0] * (max(len(table["columns"]) for table in tables) - len(columns))
with open("rows.csv", encoding="utf-8-sig") as file:
    rows = [[TABLE, *(value(c, row[c["name"]]) for c in columns), *zeros] for row in csv.DictReader(file)]
encoder = torch.export.load("encoder.pt2").module()
embeddings = encoder(torch.tensor(rows, dtype=torch.float64))
print(embeddings)`;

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
  fill(
    root,
    card(
      { title: "Take the encoder away", note: `As it was ${result.stages.at(-1).toLowerCase()}.` },
      table([], rows),
      commandBox(result.images ? EMBED_AN_IMAGE : EMBED_ROWS),
    ),
  );
}
