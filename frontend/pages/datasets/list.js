import { get, request, upload } from "../../lib/api.js";
import { card, dropZone, setTitle, table, tableRow } from "../../ui/components.js";
import { fill, h } from "../../lib/dom.js";
import { capitalised, made, size, whole } from "../../lib/format.js";
import { add, refuse } from "./additions.js";

const PAGE = 50;

/** @type {Mount} */
export async function mountDatasets(root, params, signal) {
  setTitle("Datasets");
  const offset = Math.max(0, parseInt(params.offset) || 0);
  /** @type {[{items: Dataset[], total: number}, Catalog]} */
  const [{ items, total }, catalog] = await Promise.all([
    get(`/datasets?limit=${PAGE}&offset=${offset}`),
    get("/catalog"),
  ]);
  if (signal.aborted) return;

  /** @param {File[]} files */
  function send(files) {
    if (files.length !== 1) return refuse("Give one file. Pack several into a zip.");
    const [file] = files;
    add(file.name, (onProgress) => upload(`/datasets?name=${encodeURIComponent(file.name)}`, file, onProgress));
  }

  const kinds = "A zip or tar of images, NumPy arrays, or a CSV, JSONL, Parquet or Excel table. Labels are optional.";
  const zone = dropZone("File to upload", "Drop a file here, or click to choose one", kinds, send);

  const paths = catalog.sources.filter(({ own, name }) => own && !/^[0-9a-f]{12}$/.test(name));
  const path = h("input", {
    list: "paths",
    required: true,
    "aria-label": "Path",
    placeholder: paths[0]?.name ?? "photos/2024",
  });
  const registration = h(
    "form",
    { class: "actions register" },
    path,
    h(
      "datalist",
      { id: "paths" },
      paths.map(({ name }) => h("option", { value: name })),
    ),
    h("button", {}, "Register"),
  );
  registration.addEventListener("submit", (event) => {
    event.preventDefault();
    add(path.value, () => request("POST", "/datasets/register", { path: path.value }));
  });

  const rows = items.map((dataset) =>
    tableRow([
      h("a", { class: "run-name", href: `#/datasets/${dataset.id}` }, dataset.name),
      capitalised(dataset.kind),
      h("code", {}, dataset.id),
      whole(dataset.files),
      size(dataset.bytes),
      dataset.runs,
      made(dataset),
    ]),
  );
  fill(
    root,
    h("h1", {}, "Datasets"),
    h(
      "div",
      { class: "pairs" },
      card({ title: "Upload" }, zone),
      card(
        { title: "Or use files where they are", note: `A folder or a file under ${catalog.data_root}.` },
        registration,
      ),
    ),
    card(
      { title: "Yours", id: "datasets" },
      rows.length
        ? table(["Name", "Kind", "Id", "Files", "Size", "Runs", "Added"], rows)
        : h("p", { class: "note" }, "None yet. Add one above, to see how it is read before you train on it."),
      offset + PAGE < total && h("a", { href: `#/datasets?offset=${offset + PAGE}` }, "Older"),
    ),
  );
}
