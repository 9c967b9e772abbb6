// Taking a run's encoder away.
import { api } from "../../lib/api.js";
import { card, commandBox, numberCell, table, tableRow } from "../../ui/components.js";
import { h } from "../../lib/dom.js";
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
with torch.no_grad():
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
with torch.no_grad():
    embeddings = encoder(torch.tensor(rows, dtype=torch.float64))
print(embeddings)`;

const EMBED_TEXTS = `import json

import torch
from tokenizers import Tokenizer

with open("inputs.json", encoding="utf-8") as file:
    tokenizer = Tokenizer.from_str(json.load(file)["tokenizer"])
tokens = [encoding.ids for encoding in tokenizer.encode_batch(["Where is my card?", "Hello"])]
encoder = torch.export.load("encoder.pt2").module()
with torch.no_grad():
    embeddings = encoder(torch.tensor(tokens))
print(embeddings)`;

/** @type {Texts} */
const EXAMPLES = { images: EMBED_AN_IMAGE, tables: EMBED_ROWS, text: EMBED_TEXTS };

/** A link to one of an analysis's files. @param {string} analysis_id @param {string} name */
export const fileLink = (analysis_id, name) =>
  h("a", { href: api.url("/analyses/{analysis_id}/files/{name}", { analysis_id, name }), download: name }, name);

/** @type {AnalysisView} */
export function downloadsView({ id, result }, { run }) {
  const example = EXAMPLES[run.modality ?? ""];
  const rows = Object.entries(result.files).map(([name, bytes]) =>
    tableRow([fileLink(id, name), FILES[name], numberCell(size(bytes), "muted")]),
  );
  return card(
    { title: "Take the encoder away", note: `As it was ${result.stages.at(-1).toLowerCase()}.` },
    table([], rows),
    example && commandBox(example),
  );
}
