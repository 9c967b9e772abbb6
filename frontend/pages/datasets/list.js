// The datasets, and the two ways to add one.
import { action } from "../../lib/action.js";
import { paging } from "../../lib/address.js";
import { ApiError, api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { capitalised, made, size, whole } from "../../lib/format.js";
import { mayChange } from "../../lib/session.js";
import { card, dropZone, note, pager, pairs, setTitle, table, tableRow, viewerNote } from "../../ui/components.js";
import { control, newForm, suggestions } from "../../ui/form.js";
import { addDataset } from "./additions.js";

const PAGE = 50;
const KINDS = "A zip or tar of images, NumPy arrays, or a CSV, JSONL, Parquet or Excel table. Labels are optional.";

/** @type {Page} */
export async function datasetsPage(_, visit) {
  setTitle("Datasets");
  const [page, catalog] = await Promise.all([
    visit.watch(() => api.get("/datasets", paging(PAGE))),
    api.get("/catalog"),
  ]);
  const form = newForm();
  return () => [
    h("h1", {}, "Datasets"),
    !mayChange()
      ? viewerNote("add a dataset")
      : pairs(
          card(
            { title: "Upload" },
            dropZone("File to upload", "Drop a file here, or click to choose one", KINDS, upload),
          ),
          registrationCard(form, catalog),
        ),
    card(
      { title: "On this server", id: "datasets" },
      page.value.items.length
        ? table(["Name", "Kind", "Id", "Files", "Size", "Runs", "Added"], page.value.items.map(row))
        : note("None yet.", mayChange() && " Add one above, to see how it is read before you train on it."),
      pager(page.value),
    ),
  ];
}

/** It does not wait for the upload, so that the next file can be given meanwhile. @param {File[]} files */
function upload([file, ...more]) {
  if (more.length) throw new ApiError(422, "Give one file. Pack several into a zip.");
  addDataset(file.name, (onProgress) => api.upload("/datasets", { name: file.name }, file, onProgress));
}

/** @param {Form} form @param {Catalog} catalog */
function registrationCard(form, { sources, data_root }) {
  const paths = sources.filter(({ own, name }) => own && !/^[0-9a-f]{12}$/.test(name)).map(({ name }) => ({ name }));
  const { path } = form.typed;
  const onsubmit = action(() => addDataset(path, () => api.post("/datasets/register", {}, { path })));
  const look = { list: "paths", required: true, "aria-label": "Path", placeholder: paths[0]?.name ?? "photos/2024" };
  const content = [control(form, "path", look), suggestions("paths", paths), h("button", {}, "Register")];
  return card(
    { title: "Or use files where they are", note: `A folder or a file under ${data_root}.` },
    h("form", { class: "actions register", onsubmit }, content),
  );
}

/** @param {Dataset} dataset */
function row(dataset) {
  const { id, name, kind, files, bytes, runs } = dataset;
  const link = h("a", { class: "run-name", href: `#/datasets/${id}` }, name);
  return tableRow([link, capitalised(kind), h("code", {}, id), whole(files), size(bytes), runs, made(dataset)], id);
}
