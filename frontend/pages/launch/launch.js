// The form for a new experiment, drawn from the address. See draft.js.
import { action } from "../../lib/action.js";
import { linkTo, remember, remembered } from "../../lib/address.js";
import { ApiError, api } from "../../lib/api.js";
import { h, redraw } from "../../lib/dom.js";
import { methodColour, partsOf } from "../../lib/parts.js";
import { cached, never } from "../../lib/watch.js";
import {
  button,
  card,
  checkbox,
  choice,
  heading,
  note,
  pluginFailure,
  setTitle,
  stack,
  swatch,
  takingFiles,
} from "../../ui/components.js";
import { field, fields, focusProblem, isAnyWrong, labelOf, problemText } from "../../ui/form.js";
import { Draft, paramsOf, presetOf } from "./draft.js";
import { isUnchosenData, overrides, planCommands, planSummary } from "./plan.js";
import { tuningCard } from "./tuning.js";

const SWEEPS = "An empty field keeps the preset's value. Several numbers, as in 50 100 200, make a run for each.";
const NO_PLAN = { name: null, runs: [], curl: null, seconds: null, disk: null, warnings: [], file: null, ranges: {} };

/** @type {Page} */
export async function launchPage(_, visit) {
  setTitle("New experiment");
  const catalog = await api.get("/catalog");
  const fetchPreset = cached((/** @type {{preset: string, objective?: string}} */ { preset, objective }) =>
    Promise.all([
      api.get("/catalog/presets/{preset}/studies", { preset }),
      api.get("/catalog/presets/{preset}", { preset, objective }),
    ]),
  );
  function loadPreset() {
    const objective = catalog.objectives.find(({ name }) => name === remembered()["objective.name"]?.split(" ")[0]);
    return fetchPreset({ preset: presetOf(remembered(), catalog), objective: objective?.name });
  }
  const request = async () => new Draft(remembered(), catalog, ...(await loadPreset())).request;
  /** While something is wrong, the last good ranges stay. @type {Plan["ranges"]} */
  let ranges = {};
  async function loadPlan() {
    const plan = await api.post("/experiments/plan", {}, await request()).catch(refusedPlan);
    if (!plan.problems.length) ranges = plan.ranges;
    return /** @type {Plan | null} */ (plan);
  }
  const preset = await visit.watch(loadPreset, { every: never });
  const plan = await visit.watch(loadPlan, { every: never, initial: null });
  const launch = action(
    async () => {
      const { id, runs } = await api.post("/experiments", {}, await request());
      location.hash = runs.length === 1 ? `#/runs/${runs[0].id}` : `#/experiments/${id}`;
    },
    (error) => ((plan.value = refusedPlan(error)), redraw(), queueMicrotask(focusProblem)),
  );
  return () => launchView(new Draft(remembered(), catalog, ...preset.value), plan.value, ranges, launch);
}

/** A refusal, as a plan with its problems. @param {ApiError} error @returns {Plan} */
function refusedPlan(error) {
  if (!(error instanceof ApiError) || error.status === 401) throw error;
  return {
    ...NO_PLAN,
    problems: error.problems.length ? error.problems : [{ field: "server", message: error.message }],
  };
}

/** @param {Draft} draft @param {Plan | null} plan @param {Plan["ranges"]} ranges @param {(event: Event) => void} onclick */
function launchView(draft, plan, ranges, onclick) {
  /** @type {Form} */
  const form = {
    typed: { ...draft.ofStudy, ...draft.typed },
    problems: plan?.problems.filter(({ field }) => !isUnchosenData(field, draft)) ?? [],
    // An emptied field is remembered only where a study would fill it again.
    change: (key, text) => remember({ [key]: text || (draft.study ? "" : undefined) }),
  };
  const main = stack(
    presetCard(draft),
    methodsCard(draft, form),
    h("section", { class: "card" }, basicFields(draft, form)),
    tuningCard(draft, form, ranges),
    optionsFold(draft, form),
  );
  // No submit button, or Enter in any field would launch the whole grid.
  const launch = h("button", { type: "button", class: "primary large", onclick }, "Launch");
  const panel = [
    stack(plan && planSummary(plan, draft)),
    launch,
    stack(overrides(draft)),
    stack(plan && planCommands(plan)),
  ];
  const aside = h("aside", { class: "sticky" }, card({ title: "3. Launch" }, panel));
  return [
    heading({ actions: fileOpener(draft.catalog) }, h("h1", {}, "New experiment")),
    draft.catalog.plugin_failures.map(pluginFailure),
    h("form", { class: "with-aside", novalidate: true }, main, aside),
  ];
}

/** Fills the form from an experiment's YAML. @param {Catalog} catalog */
function fileOpener(catalog) {
  const onchange = takingFiles(async ([file]) => {
    location.hash = linkTo("/new", paramsOf(await api.upload("/experiments/file", {}, file), catalog));
  });
  return [
    h("input", {
      id: "file",
      type: "file",
      accept: ".yaml,.yml",
      hidden: true,
      "aria-label": "Experiment file",
      onchange,
    }),
    button("Open a file", () => document.getElementById("file")?.click()),
  ];
}

/** @param {Draft} draft */
function presetCard({ catalog, preset }) {
  const choices = catalog.presets.map(({ name, title, description }) => {
    const radio = { type: "radio", name: "preset", value: name, checked: name === preset };
    return choice(h("input", { ...radio, onchange: () => remember({ preset: name }) }), title, description);
  });
  const words = { title: "1. Preset", note: "The data, the network and the budget." };
  return card(words, h("div", { class: "choices" }, choices));
}

/** @param {Draft} draft @param {Form} form */
function methodsCard({ catalog, methods, studies, study }, form) {
  const choices = partsOf(catalog, "method").map(({ name, title, description, available }) => {
    const toggle = (/** @type {boolean} */ isOn) =>
      remember({ methods: (isOn ? [...methods, name] : methods.filter((other) => other !== name)).join(" ") });
    const absent = !available && h("em", {}, " No worker has this plug-in now; its runs will wait.");
    const box = checkbox(methods.includes(name), toggle, { name: "method", value: name });
    return choice(box, [swatch(methodColour(catalog, name)), title], description, absent);
  });
  const buttons = studies.map(({ name, title, description }) => {
    const isOn = name === study?.name;
    const toggle = () => remember({ study: isOn ? undefined : name, methods: undefined });
    return button(title, toggle, "small", { title: description, "aria-pressed": String(isOn) });
  });
  return card(
    { title: "2. Methods", note: "With one seed they start from the same weights and see the same batches." },
    h("div", { class: "choices" }, choices),
    h("p", { class: "problem", role: "alert" }, problemText(form, "method.name")),
    h("div", { class: "pills" }, h("span", { class: "note" }, "Or set up one of the papers' studies:"), buttons),
  );
}

/** @param {Draft} draft @param {Form} form */
function basicFields(draft, form) {
  const { sources, objectives, data_root } = draft.catalog;
  const ownData = sources
    .filter(({ own }) => own)
    .map(({ name, title, description }) => {
      const look = { title: description, "aria-pressed": String(name === draft.text("data.source")) };
      return button(title, () => form.change("data.source", name), "small", look);
    });
  const help = `A built-in data set, one of your datasets, or a path in ${data_root}.`;
  const data = { label: "Data", help, fallback: draft.fallback("data.source"), choices: sources };
  return fields(
    field(form, "data.source", data, h("div", { class: "pills" }, ownData)),
    field(form, "objective.name", {
      label: "Objective",
      property: { enum: objectives.map(({ name }) => name) },
      help: "The loss that the methods learn by. Left empty, one that needs its own gets it.",
      fallback: draft.text("objective.name") ? "default" : draft.objective,
      sweeps: true,
    }),
    field(form, "seeds", { help: "Every method runs once for each, as in 0 1 2.", fallback: "0" }),
    field(form, "name", { help: "To find it again by.", fallback: "Made up for you" }),
  );
}

/** @param {Draft} draft @param {Form} form */
function optionsFold(draft, form) {
  const groups = draft.groups.map(({ title, options }) => ({
    title,
    options: options.filter(({ key }) => key !== "data.source"),
  }));
  const fieldsets = groups.map(({ title, options }) => {
    const inputs = options.map(({ key, property, owners }) => {
      const titles = draft.catalog.methods.filter(({ name }) => owners.includes(name)).map(({ title }) => title);
      const whose = key.startsWith("method.") && owners.length < draft.methods.length ? ` (${titles.join(", ")})` : "";
      const fallback = draft.fallback(key) || String(property.default ?? "");
      return field(form, key, { label: labelOf(key) + whose, property, fallback, sweeps: true });
    });
    return inputs.length > 0 && h("fieldset", {}, h("legend", {}, title), fields(inputs));
  });
  const open = groups.some(({ options }) => isAnyWrong(form, options));
  return h(
    "details",
    { class: "card", id: "options", open },
    h("summary", {}, "All options"),
    note(SWEEPS),
    stack(fieldsets),
  );
}
