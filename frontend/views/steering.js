// The dialogs that fork a run and append a task to it.
import { ApiError, get, request } from "../api.js";
import { notice, select } from "../components.js";
import { fill, h } from "../dom.js";
import { field, labelOf, optionsOf, parse, showProblems } from "../form.js";
import { plural } from "../format.js";
import { partNamed } from "../parts.js";

/** @param {Run} run @param {Result | null} result @param {Catalog} catalog @param {AbortSignal} signal */
export function steeringButtons(run, result, catalog, signal) {
  if (!result || !run.checkpoints.length || partNamed(catalog, "method", run.method)?.facts.needs_all_tasks)
    return null;
  return [
    h("button", { onclick: () => forkDialog(run, result, catalog, signal) }, "Fork"),
    run.status === "completed" && h("button", { onclick: () => appendDialog(run, catalog, signal) }, "Append a task"),
  ];
}

/** @param {Run} run @param {Result} result @param {Catalog} catalog @param {AbortSignal} signal */
function forkDialog(run, result, catalog, signal) {
  const boundaries = Object.fromEntries(
    run.checkpoints.map((task) => [task, `${task}: ${result.tasks[task - 1].name}`]),
  );
  const methods = Object.fromEntries(catalog.methods.map(({ name, title }) => [name, title]));
  let [afterTask, method] = [
    run.checkpoints.findLast((task) => task < result.tasks.length) ?? run.checkpoints[0],
    run.method,
  ];
  /** @type {Record<string, string>} */
  const typed = {};
  const groups = () => ["method", "train", "augment"].map((group) => optionsOf(catalog, group, [method]));
  const [own, others] = [h("div", { class: "fields" }), h("div", { class: "fields" })];
  const unedited = h("input", { type: "checkbox" });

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
  const choices = [
    select("After task", boundaries, String(afterTask), (value) => (afterTask = Number(value))),
    select("Method", methods, method, (value) => ((method = value), showFields())),
  ];
  ask(
    "Fork this run",
    "The fork shares the tasks up to there, which are not trained again. An empty field keeps its value.",
    "Create fork",
    signal,
    () => request("POST", `/runs/${run.id}/fork`, body()),
    h("div", { class: "actions start" }, choices),
    run.spec.method.edits?.length > 0 &&
      h("label", { class: "tick" }, unedited, "Leave out my edits of the memory, to see what they were worth"),
    own,
    h("details", {}, h("summary", {}, "Training and views"), others),
  );
}

/** @param {Run} run @param {Catalog} catalog @param {AbortSignal} signal */
function appendDialog(run, catalog, signal) {
  const { data } = run.spec;
  const properties = Object.entries(catalog.schema.$defs.AppendedTask.properties).filter(
    ([key]) => key !== "rotation" || run.modality === "images",
  );
  /** @type {Record<string, string>} */
  const typed =
    data.source === "rotated-digits"
      ? { rotation: String(((data.tasks + data.append.length) * data.rotation) % 360) }
      : {};
  const fields = properties.map(([key, property]) =>
    field({
      key,
      label: labelOf(key),
      property,
      text: typed[key] ?? "",
      fallback: { source: data.source, classes: "all, or as in: cat, dog" }[key] ?? "",
      choices: key === "source" ? catalog.sources : undefined,
      onChange: (text) => (typed[key] = text),
    }),
  );
  const body = () =>
    Object.fromEntries(
      properties.flatMap(([key, property]) => parse(typed[key] ?? "", property).map((value) => [key, value])),
    );
  const offers = h("div", { class: "stack" });
  get(`/runs/${run.id}/new-samples`).then((/** @type {NewSamples[]} */ grown) => fill(offers, grown.map(offer)));

  /** @param {NewSamples} added */
  function offer({ source, count, first }) {
    const title = catalog.sources.find(({ name }) => name === source)?.title ?? source;
    function onclick() {
      for (const key in typed) delete typed[key];
      typed.source = source;
      offers.closest("form")?.requestSubmit();
    }
    return notice("info", [
      `${title} has ${plural(count, "new sample")}: ${first.join(", ")}${count > first.length ? ", …" : ""} `,
      h("button", { type: "button", class: "small", onclick }, count === 1 ? "Append it" : "Append these"),
    ]);
  }
  ask(
    "Append a task",
    "The encoder goes on from where it is, as a longer run beside this one.",
    "Append",
    signal,
    () => request("POST", `/runs/${run.id}/append`, body()),
    offers,
    h("div", { class: "fields" }, fields),
  );
}

/**
 * A form that makes a new run, and then opens it.
 * @param {string} title @param {string} text @param {string} action @param {AbortSignal} signal
 * @param {() => Promise<Run>} send @param {...Child} content
 */
function ask(title, text, action, signal, send, ...content) {
  const feedback = h("div", { class: "stack" });
  const submit = h("button", { class: "primary" }, action);
  const buttons = h(
    "div",
    { class: "actions" },
    h("button", { type: "button", onclick: () => dialog.close() }, "Close"),
    submit,
  );
  const form = h(
    "form",
    { class: "stack" },
    h("div", {}, h("h2", {}, title), h("p", { class: "note" }, text)),
    content,
    feedback,
    buttons,
  );
  const dialog = document.body.appendChild(h("dialog", { class: "wide" }, form));
  dialog.addEventListener("close", () => dialog.remove());
  signal.addEventListener("abort", () => dialog.close());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      location.hash = `#/runs/${(await send()).id}`;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      showProblems(form, error.problems);
      fill(feedback, notice("error", error.message));
      submit.disabled = false;
    }
  });
  dialog.showModal();
}
