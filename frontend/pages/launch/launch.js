// The form for a new experiment, drawn from the address. See draft.js.
import { action, announce } from "../../lib/action.js";
import { remember, remembered } from "../../lib/address.js";
import { ApiError, api } from "../../lib/api.js";
import { h, redraw } from "../../lib/dom.js";
import { methodColour, partNamed, partsOf } from "../../lib/parts.js";
import { mayChange } from "../../lib/session.js";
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
  viewerNote,
} from "../../ui/components.js";
import { field, fields, focusProblem, isAnyWrong, labelOf, problemText } from "../../ui/form.js";
import { Draft, formFor, presetOf } from "./draft.js";
import { isUnchosenData, overrides, planCommands, planSummary } from "./plan.js";
import { tuningCard } from "./tuning.js";

const SWEEPS = "An empty field keeps the preset's value. Several numbers, as in 50 100 200, make a run for each.";
const NO_PLAN = { name: null, runs: [], curl: null, seconds: null, disk: null, warnings: [], file: null, ranges: {} };

/** @type {Page} */
export async function launchPage(_, visit) {
  setTitle("New experiment");
  const catalog = await api.get("/catalog");
  const fetchStudies = cached((/** @type {string} */ preset) =>
    catalog.presets.some(({ name }) => name === preset)
      ? api.get("/catalog/presets/{preset}/studies", { preset })
      : Promise.resolve([]),
  );
  const fetchOptions = cached((/** @type {Values} */ { preset, set, grid, tune }) =>
    api.post("/experiments/options", {}, { preset, set, grid, tune }),
  );
  async function loadDraft() {
    const [typed, studies] = [remembered(), await fetchStudies(presetOf(remembered()))];
    return new Draft(
      typed,
      catalog,
      studies,
      await fetchOptions(new Draft(typed, catalog, studies).wish).catch(unlessRefused),
    );
  }
  const draft = await visit.watch(loadDraft, { every: never });
  /** @returns {Promise<Plan | null>} */
  const loadPlan = async () => api.post("/experiments/plan", {}, (await loadDraft()).request).catch(refusedPlan);
  const plan = await visit.watch(loadPlan, { every: never, initial: null });
  const launch = action(
    async () => {
      const { id, runs } = await api.post("/experiments", {}, (await loadDraft()).request);
      location.hash = runs.length === 1 ? `#/runs/${runs[0].id}` : `#/experiments/${id}`;
    },
    (error) =>
      error.status === 422
        ? ((plan.value = refusedPlan(error)), redraw(), queueMicrotask(focusProblem))
        : announce(error),
  );
  return () =>
    launchView(new Draft(remembered(), catalog, draft.value.studies, draft.value.available), plan.value, launch);
}

/** A request that cannot even be read has no options. Its plan says why. @param {ApiError} error */
const unlessRefused = (error) => ([413, 422].includes(error.status) ? undefined : Promise.reject(error));

/** A refusal, as a plan with its problems. @param {ApiError} error @returns {Plan} */
function refusedPlan(error) {
  if (!(error instanceof ApiError) || error.isOutage || error.status === 401) throw error;
  const problems = error.problems.length ? error.problems : [{ field: "server", message: error.message, choices: [] }];
  return { ...NO_PLAN, problems };
}

/** @param {Draft} draft @param {Plan | null} plan @param {(event: Event) => void} onclick */
function launchView(draft, plan, onclick) {
  const problems = plan?.problems.filter(({ field }) => !isUnchosenData(field, draft)) ?? [];
  const form = { typed: draft.texts, problems, change: draft.change };
  const main = stack(
    presetCard(draft, form),
    methodsCard(draft, form),
    h("section", { class: "card" }, basicFields(draft, form)),
    tuningCard(draft, form),
    optionsFold(draft, form),
  );
  // No submit button, or Enter in any field would launch the whole grid.
  const launch = mayChange()
    ? h("button", { type: "button", class: "primary large", onclick }, "Launch")
    : viewerNote("launch it");
  const panel = [
    stack(plan && planSummary(plan, draft, form)),
    launch,
    stack(overrides(draft)),
    stack(plan && planCommands(plan)),
  ];
  const aside = h("aside", { class: "sticky" }, card({ title: "3. Launch" }, panel));
  return [
    heading({ actions: fileOpener() }, h("h1", {}, "New experiment")),
    draft.catalog.plugin_failures.map(pluginFailure),
    h("form", { class: "with-aside", novalidate: true }, main, aside),
  ];
}

/** @param {Form} form @param {string} key */
const problemLine = (form, key) => h("p", { class: "problem", role: "alert" }, problemText(form, key));

/** Fills the form from an experiment's YAML. */
function fileOpener() {
  const onchange = takingFiles(async ([file]) => {
    location.hash = formFor(await api.upload("/experiments/file", {}, file));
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

/** @param {Draft} draft @param {Form} form */
function presetCard({ catalog, preset }, form) {
  const choices = catalog.presets.map(({ name, title, description }) => {
    const radio = { type: "radio", name: "preset", value: name, checked: name === preset };
    return choice(h("input", { ...radio, onchange: () => remember({ preset: name }) }), title, description);
  });
  const words = { title: "1. Preset", note: "The data, the network and the budget." };
  return card(words, h("div", { class: "choices" }, choices), problemLine(form, "preset"));
}

/** @param {Draft} draft @param {Form} form */
function methodsCard(draft, form) {
  const { catalog, methods, studies, study } = draft;
  // A name that is no method's stays in sight, with the server's error, until it is unticked.
  const unknown = [...new Set(methods)]
    .filter((name) => !partNamed(catalog, "method", name))
    .map((name) => ({ name, title: name, description: "This server has no such method.", available: true }));
  const choices = [...partsOf(catalog, "method"), ...unknown].map(({ name, title, description, available }) => {
    const toggle = (/** @type {boolean} */ isOn) =>
      draft.tick(isOn ? [...methods, name] : methods.filter((other) => other !== name));
    const absent = !available && h("em", {}, " No worker has this plug-in now; its runs will wait.");
    const box = checkbox(methods.includes(name), toggle, { name: "method", value: name });
    return choice(box, [swatch(methodColour(catalog, name)), title], description, absent);
  });
  const buttons = studies.map(({ name, title, description }) => {
    const isOn = name === study?.name;
    const toggle = () => draft.chooseStudy(isOn ? undefined : name);
    return button(title, toggle, "small", { title: description, "aria-pressed": String(isOn) });
  });
  return card(
    { title: "2. Methods", note: "With one seed they start from the same weights and see the same batches." },
    h("div", { class: "choices" }, choices),
    problemLine(form, "method.name"),
    h("div", { class: "pills" }, h("span", { class: "note" }, "Or set up one of the papers' studies:"), buttons),
  );
}

/** @param {Draft} draft @param {Form} form */
function basicFields(draft, form) {
  const { sources, objectives, data_root } = draft.catalog;
  const ownData = sources
    .filter(({ own }) => own)
    .map(({ name, title, description, kind }) => {
      const look = { title: description, "aria-pressed": String(name === form.typed["data.source"]) };
      // No other presets can learn these.
      const preset = kind && ["text", "vectors"].includes(kind) && !draft.preset.endsWith(kind) ? { preset: kind } : {};
      return button(title, () => (form.change("data.source", name), remember(preset)), "small", look);
    });
  const help = `A built-in data set, one of your datasets, or a path in ${data_root}.`;
  const data = { label: "Data", help, fallback: draft.fallback("data.source"), choices: sources };
  return fields(
    field(form, "data.source", data, h("div", { class: "pills" }, ownData)),
    field(form, "objective.name", {
      label: "Objective",
      property: { enum: objectives.map(({ name }) => name) },
      help: "The loss that the methods learn by. Left empty, one that needs its own gets it.",
      fallback: draft.fallback("objective.name"),
      sweeps: true,
    }),
    field(form, "seeds", { help: "Every method runs once for each, as in 0 1 2, or 0-2.", fallback: "0" }),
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
      const fallback = draft.fallback(key);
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
