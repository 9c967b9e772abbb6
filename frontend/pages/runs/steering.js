// The dialogs that fork a run and append a task to it.
import { get, request } from "../../lib/api.js";
import { mayChange } from "../../lib/session.js";
import { notice, select } from "../../ui/components.js";
import { formDialog } from "../../ui/dialogs.js";
import { fill, h } from "../../lib/dom.js";
import { field, labelOf, optionsOf, parse } from "../../ui/form.js";
import { plural } from "../../lib/format.js";
import { partNamed, partsOf } from "../../lib/parts.js";
import { createModel } from "../models/list.js";

/** @param {Run} run @param {Result | null} result @param {Catalog} catalog */
export function steeringButtons(run, result, catalog) {
  const facts = partNamed(catalog, "method", run.method)?.facts ?? {};
  if (!result || !run.checkpoints.length || facts.needs_all_tasks) return null;
  const canBeModel = mayChange() && run.status === "completed" && !facts.needs_task_identity;
  const useAsModel = () => createModel({ run_id: run.id, name: `${run.experiment_name}: ${run.label}`.slice(0, 200) });
  return [
    mayChange(run.owner) && h("button", { onclick: () => forkDialog(run, result, catalog) }, "Fork"),
    mayChange(run.owner) &&
      run.status === "completed" &&
      h("button", { onclick: () => appendDialog(run, catalog) }, "Append a task"),
    canBeModel && h("button", { onclick: useAsModel }, "Use as a model"),
  ];
}

/** @param {Run} run @param {Result} result @param {Catalog} catalog */
function forkDialog(run, result, catalog) {
  const boundaries = Object.fromEntries(
    run.checkpoints.map((task) => [task, `${task}: ${result.tasks[task - 1].name}`]),
  );
  const handsOver = !partNamed(catalog, "method", run.method)?.facts.needs_task_identity;
  const methods = Object.fromEntries(
    partsOf(catalog, "method")
      .filter(({ name, facts }) => name === run.method || (handsOver && !facts.needs_own_past))
      .map(({ name, title }) => [name, title]),
  );
  /** @type {number | undefined} */
  const firstEdit = run.spec.method.edits?.find(
    (/** @type {Values} */ edit) => edit.remove.length + edit.pin.length,
  )?.after_task;
  let [afterTask, method] = [
    run.checkpoints.findLast((task) => task < result.tasks.length) ?? run.checkpoints[0],
    run.method,
  ];
  /** @type {Record<string, string>} */
  const typed = {};
  const groups = () => ["method", "train", "augment"].map((group) => optionsOf(catalog, group, [method]));
  const [own, others] = [h("div", { class: "fields" }), h("div", { class: "fields" })];
  const boundary = h("div", {});
  const unedited = h("input", { type: "checkbox", onchange: showBoundaries });

  /** A fork that never had the edits must branch off before the first. */
  function showBoundaries() {
    const last = (unedited.checked && firstEdit) || Infinity;
    const offered = Object.fromEntries(Object.entries(boundaries).filter(([task]) => Number(task) <= last));
    afterTask = Math.min(afterTask, last);
    fill(
      boundary,
      select("After task", offered, String(afterTask), (value) => (afterTask = Number(value))),
    );
  }

  function showFields() {
    const [ofMethod, ...rest] = groups().map((options) =>
      options.map(({ key, property }) => {
        const [group, name] = key.split(".");
        const isKept = group !== "method" || method === run.method || ["memory", "replay_batch"].includes(name);
        const fallback = String((isKept ? run.spec[group][name] : null) ?? "");
        return field({
          key,
          label: labelOf(key),
          property,
          fallback,
          origin: "",
          text: typed[key] ?? "",
          onChange: (text) => (typed[key] = text),
        });
      }),
    );
    fill(own, ofMethod);
    fill(others, rest);
  }

  function body() {
    /** @type {Values} */
    const set = {
      "method.name": method,
      ...(unedited.checked && method === run.method && { "method.edits": [], "method.curate": false }),
    };
    for (const { key, property } of groups().flat()) {
      const values = parse(typed[key] ?? "", property);
      if (values.length) set[key] = values.length === 1 ? values[0] : typed[key];
    }
    return { after_task: afterTask, set };
  }

  showFields();
  showBoundaries();
  const choices = [boundary, select("Method", methods, method, (value) => ((method = value), showFields()))];
  const note = "The fork shares the tasks up to there, which are not trained again. An empty field keeps its value.";
  formDialog(
    { title: "Fork this run", note, action: "Create fork" },
    () => open(request("POST", `/runs/${run.id}/fork`, body())),
    h("div", { class: "actions start" }, choices),
    run.checkpoints.includes(firstEdit ?? NaN) &&
      h("label", { class: "tick" }, unedited, "Leave out my edits of the memory, to see what they were worth"),
    own,
    h("details", {}, h("summary", {}, "Training and views"), others),
  );
}

/** @param {Run} run @param {Catalog} catalog */
function appendDialog(run, catalog) {
  const { data } = run.spec;
  const properties = Object.entries(catalog.schema.$defs.AppendedTask.properties).filter(
    ([key]) => key !== "rotation" || run.modality === "images",
  );
  /** @type {Record<string, string>} */
  const typed = {};
  const sources = byTitle(catalog.sources);
  const titleOf = (/** @type {string} */ name) => [...sources].find(([, one]) => one.name === name)?.[0] ?? name;
  const source = () => sources.get(typed.source)?.name ?? typed.source;
  /** The digits go on turning, but the user's own pictures do not. */
  const nextAngle = () =>
    data.source === "rotated-digits" && (source() || data.source) === data.source
      ? ((data.tasks + data.append.length) * data.rotation) % 360
      : 0;
  const fields = h(
    "div",
    { class: "fields" },
    properties.map(([key, property]) =>
      field({
        key,
        label: labelOf(key),
        property,
        text: "",
        fallback:
          { source: titleOf(data.source), classes: "all, or as in: cat, dog", rotation: `${nextAngle()}` }[key] ?? "",
        choices: key === "source" ? [...sources].map(([name, { description }]) => ({ name, description })) : undefined,
        onChange(text) {
          typed[key] = text;
          fields.querySelector("[name=rotation]")?.setAttribute("placeholder", String(nextAngle()));
        },
      }),
    ),
  );
  function body() {
    /** @type {Record<string, string>} */
    const texts = { ...typed, source: source(), rotation: typed.rotation || String(nextAngle()) };
    return Object.fromEntries(
      properties.flatMap(([key, property]) => parse(texts[key] ?? "", property).map((value) => [key, value])),
    );
  }
  const offers = h("div", { class: "stack" });
  get(`/runs/${run.id}/new-samples`).then((/** @type {NewSamples[]} */ grown) => fill(offers, grown.map(offer)));

  /** @param {NewSamples} added */
  function offer({ source, count, first }) {
    function onclick() {
      for (const key in typed) delete typed[key];
      Object.assign(typed, { source, rotation: "0" });
      offers.closest("form")?.requestSubmit();
    }
    return notice("info", [
      `${titleOf(source)} has ${plural(count, "new sample")}: ${first.join(", ")}${count > first.length ? ", …" : ""} `,
      h("button", { type: "button", class: "small", onclick }, count === 1 ? "Append it" : "Append these"),
    ]);
  }
  const note = "The encoder goes on from where it is, as a longer run beside this one.";
  formDialog(
    { title: "Append a task", note, action: "Append" },
    () => open(request("POST", `/runs/${run.id}/append`, body())),
    offers,
    fields,
  );
}

/** @param {Promise<Run>} making */
const open = async (making) => (location.hash = `#/runs/${(await making).id}`);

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
