// The dialog that appends a task to a completed run.
import { api } from "../../lib/api.js";
import { h, redraw } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { notice } from "../../ui/components.js";
import { formDialog } from "../../ui/dialogs.js";
import { field, fields, valuesOf } from "../../ui/form.js";

/** @param {Run} run @param {Catalog} catalog */
export function appendDialog(run, catalog) {
  const [run_id, { data }, sources] = [run.id, run.spec, byTitle(catalog.sources)];
  const options = Object.entries(catalog.schema.$defs.AppendedTask.properties)
    .filter(([key]) => key !== "rotation" || run.modality === "images")
    .map(([key, property]) => ({ key, property }));
  const titleOf = (/** @type {string} */ name) => [...sources].find(([, one]) => one.name === name)?.[0] ?? name;
  const sourceOf = (/** @type {Texts} */ { source }) => sources.get(source)?.name ?? source;
  /** @type {Api["NewSamples"][]} */
  let grown = [];

  /** @param {Form} form */
  function view(form) {
    /** @type {Values} */
    const looks = {
      source: { fallback: titleOf(data.source), choices: [...sources].map(([name, one]) => ({ ...one, name })) },
      classes: { fallback: "all, or as in: cat, dog" },
      rotation: { fallback: nextAngle(data, sourceOf(form.typed)) },
    };
    const inputs = options.map(({ key, property }) => field(form, key, { property, ...looks[key] }));
    return [grown.map((added) => offer(form, added, titleOf(added.source))), fields(inputs)];
  }
  /** @param {Texts} typed */
  async function send(typed) {
    const source = sourceOf(typed);
    const task = valuesOf(options, { ...typed, source, rotation: typed.rotation || nextAngle(data, source) });
    location.hash = `#/runs/${(await api.post("/runs/{run_id}/append", { run_id }, task)).id}`;
  }
  const about = "The encoder goes on from where it is, as a longer run beside this one.";
  formDialog({ title: "Append a task", about, verb: "Append" }, view, send);
  // The offers are a convenience: where the sources cannot be read, appending says why.
  api.get("/runs/{run_id}/new-samples", { run_id }).then(
    (found) => ((grown = found), redraw()),
    () => {},
  );
}

/** The digits go on turning, but the user's own pictures do not. @param {Values} data @param {string} source */
function nextAngle(data, source) {
  const turns = data.source === "rotated-digits" && (source || data.source) === data.source;
  return String(turns ? ((data.tasks + data.append.length) * data.rotation) % 360 : 0);
}

/** An offer to append what a source has gained. @param {Form} form @param {Api["NewSamples"]} added @param {string} title */
function offer(form, { source, count, first }, title) {
  /** @param {{currentTarget: HTMLButtonElement}} event */
  function onclick({ currentTarget }) {
    for (const key in form.typed) delete form.typed[key];
    Object.assign(form.typed, { source, rotation: "0" });
    currentTarget.form?.requestSubmit();
  }
  return notice(
    "info",
    `${title} has ${plural(count, "new sample")}: ${first.join(", ")}${count > first.length ? ", …" : ""} `,
    h("button", { type: "button", class: "small", onclick }, count === 1 ? "Append it" : "Append these"),
  );
}

/** Sources under the names that the user knows them by. Namesakes get their ids too. @param {Catalog["sources"]} sources */
function byTitle(sources) {
  const isShared = (/** @type {string} */ title) => sources.filter((one) => one.title === title).length > 1;
  return new Map(
    sources.map((one) => [
      isShared(one.title) && one.name !== one.title ? `${one.title} (${one.name})` : one.title,
      one,
    ]),
  );
}
