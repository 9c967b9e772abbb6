// The form for a new experiment, drawn from the address. See draft.js.
import { remember, remembered } from "../../lib/address.js";
import { ApiError, get, request } from "../../lib/api.js";
import { card, pluginFailure, setTitle, swatch } from "../../ui/components.js";
import { fill, h, refill, throttled } from "../../lib/dom.js";
import { field, labelOf, showProblems } from "../../ui/form.js";
import { methodColour, partsOf } from "../../lib/parts.js";
import { Draft, presetOf } from "./draft.js";
import { fileOpener, isUnchosenData, overrides, planCommands, planSummary } from "./plan.js";
import { tuningCard } from "./tuning.js";

const SWEEPS = "An empty field keeps the preset's value. Several numbers, as in 50 100 200, make a run for each.";

/** @typedef {(changes: Record<string, string | undefined>) => void} Change */

/** @type {Mount} */
export async function mountNew(root, _, signal) {
  setTitle("New experiment");
  /** @type {Catalog} */
  const catalog = await get("/catalog");
  const currentDraft = drafts(catalog);
  const [presets, methods, studies, basics, groups, changed, summary, commands] = [
    "choices",
    "choices",
    "pills",
    "fields",
    "stack",
    "stack",
    "stack",
    "stack",
  ].map((kind) => h("div", { class: kind }));
  // No submit button, or Enter in any field would launch the whole grid.
  const launch = h("button", { type: "button", class: "primary large", onclick: submit }, "Launch");
  const ticks = h("div", { "data-key": "method.name" }, methods, h("p", { class: "problem", role: "alert" }));
  const tuning = tuningCard(change);
  const main = [
    card({ title: "1. Preset", note: "The data, the network and the budget." }, presets),
    card(
      { title: "2. Methods", note: "With one seed they start from the same weights and see the same batches." },
      ticks,
      studies,
    ),
    h("section", { class: "card" }, basics),
    tuning.element,
    h(
      "details",
      { class: "card", id: "options" },
      h("summary", {}, "All options"),
      h("p", { class: "note" }, SWEEPS),
      groups,
    ),
  ];
  const aside = h("aside", { class: "sticky" }, card({ title: "3. Launch" }, summary, launch, changed, commands));
  const form = h("form", { class: "with-aside", novalidate: true }, h("div", { class: "stack" }, main), aside);
  const check = throttled(showPlan, 250, signal);

  /** @type {Change} */
  function change(changes) {
    remember(changes);
    show();
  }

  async function show() {
    const draft = await currentDraft();
    if (signal.aborted) return;
    const outline = [
      draft.preset,
      draft.objective,
      draft.methods,
      draft.groups.map(({ options }) => options.map(({ key }) => key)),
    ];
    refill(presets, draft.preset, () => presetTicks(draft, change));
    refill(methods, draft.methods, () => methodTicks(draft, change));
    refill(studies, [draft.studies, draft.study], () => studyButtons(draft, change));
    refill(basics, [draft.preset, draft.text("objective.name")], () => basicFields(draft, change));
    refill(groups, [outline, draft.study], () => optionFields(draft, change));
    for (const control of form.querySelectorAll(".field > [name]")) {
      const input = /** @type {HTMLInputElement} */ (control);
      if (input.value !== draft.text(input.name)) input.value = draft.text(input.name);
    }
    for (const button of basics.querySelectorAll("button"))
      button.setAttribute("aria-pressed", String(button.value === draft.text("data.source")));
    tuning.show(draft);
    refill(changed, [outline, draft.typed], () => overrides(draft, (key) => change({ [key]: undefined })));
    check();
  }

  /** @param {Plan} plan @param {Draft} draft */
  function tell(plan, draft) {
    showProblems(
      form,
      plan.problems.filter(({ field }) => !isUnchosenData(field, draft)),
    );
    tuning.showRanges(plan);
    refill(summary, plan, () => planSummary(plan, draft));
    refill(commands, [plan.file, plan.runs], () => planCommands(plan));
  }

  async function showPlan() {
    const draft = await currentDraft();
    tell(await request("POST", "/experiments/plan", draft.request).catch(asPlan), draft);
  }

  async function submit() {
    const draft = await currentDraft();
    launch.disabled = true;
    try {
      /** @type {Experiment} */
      const { id, runs } = await request("POST", "/experiments", draft.request);
      location.hash = runs.length === 1 ? `#/runs/${runs[0].id}` : `#/experiments/${id}`;
    } catch (error) {
      tell(asPlan(error), draft);
      /** @type {HTMLElement | null} */ (form.querySelector('[aria-invalid="true"]'))?.focus();
    } finally {
      launch.disabled = false;
    }
  }

  await show();
  const opened = h("div", { class: "stack" });
  fill(
    root,
    h("header", { class: "heading" }, h("h1", {}, "New experiment"), fileOpener(catalog, opened)),
    opened,
    catalog.plugin_failures.map(pluginFailure),
    form,
  );
  addEventListener("reconnected", show, { signal });
}

/** Gives the draft that the address describes. What a preset sets is fetched once. @param {Catalog} catalog */
function drafts(catalog) {
  /** @type {Map<string, [Study[], Record<string, Values>]>} */
  const fetched = new Map();
  return async function current() {
    for (;;) {
      const typed = remembered();
      const objective = catalog.objectives.find(({ name }) => name === typed["objective.name"]?.split(" ")[0]);
      const path = `/catalog/presets/${presetOf(typed, catalog)}`;
      const withObjective = objective ? `${path}?objective=${objective.name}` : path;
      const known = fetched.get(withObjective);
      if (known) return new Draft(typed, catalog, ...known);
      // More may be typed meanwhile, so the address is read again.
      fetched.set(withObjective, await Promise.all([get(`${path}/studies`), get(withObjective)]));
    }
  };
}

/** A refusal, as a plan with its problems. @param {unknown} error @returns {Plan} */
function asPlan(error) {
  if (!(error instanceof ApiError) || error.status === 401) throw error;
  const problems = error.problems.length ? error.problems : [{ field: "server", message: error.message }];
  return {
    problems,
    name: null,
    runs: [],
    curl: null,
    seconds: null,
    disk: null,
    warnings: [],
    file: null,
    ranges: {},
  };
}

/** @param {Draft} draft @param {Change} change */
const presetTicks = ({ catalog, preset }, change) =>
  catalog.presets.map((choice) =>
    tick("radio", "preset", choice, choice.name === preset, null, () => change({ preset: choice.name })),
  );

/** @param {Draft} draft @param {Change} change */
const methodTicks = ({ catalog, methods }, change) =>
  partsOf(catalog, "method").map((choice) =>
    tick(
      "checkbox",
      "method",
      choice,
      methods.includes(choice.name),
      swatch(methodColour(catalog, choice.name)),
      (on) =>
        change({
          methods: (on ? [...methods, choice.name] : methods.filter((name) => name !== choice.name)).join(" "),
        }),
    ),
  );

/** @param {Draft} draft @param {Change} change */
function studyButtons({ studies, study }, change) {
  const buttons = studies.map(({ name, title, description }) => {
    const isOn = name === study?.name;
    const onclick = () => change({ study: isOn ? undefined : name, methods: undefined });
    return h(
      "button",
      { type: "button", class: "small", title: description, "aria-pressed": String(isOn), onclick },
      title,
    );
  });
  return [h("span", { class: "note" }, "Or set up one of the papers' studies:"), buttons];
}

/** @param {Draft} draft @param {Change} change @param {string} key @param {string} label @param {Values} property @param {string} fallback @param {Choice[]} [choices] */
function input(draft, change, key, label, property, fallback, choices) {
  // An emptied field is remembered only where a study would fill it again.
  const onChange = (/** @type {string} */ text) => change({ [key]: text || (remembered().study ? "" : undefined) });
  return field({ key, label, property, fallback, choices, onChange, text: draft.text(key) });
}

/** @param {Draft} draft @param {Change} change */
function basicFields(draft, change) {
  const { catalog } = draft;
  const sourceHelp = `A built-in data set, one of your datasets, or a path in ${catalog.data_root}.`;
  const source = input(
    draft,
    change,
    "data.source",
    "Data",
    { description: sourceHelp },
    draft.fallback("data.source"),
    catalog.sources,
  );
  const own = catalog.sources
    .filter(({ own }) => own)
    .map(({ name, title, description }) => {
      const onclick = () => change({ "data.source": name });
      return h("button", { type: "button", class: "small", title: description, value: name, onclick }, title);
    });
  source.append(h("div", { class: "pills" }, own));
  const objectives = {
    enum: catalog.objectives.map(({ name }) => name),
    description: "The loss that the methods learn by. Left empty, one that needs its own gets it.",
  };
  return [
    source,
    input(
      draft,
      change,
      "objective.name",
      "Objective",
      objectives,
      draft.text("objective.name") ? "default" : draft.objective,
    ),
    input(draft, change, "seeds", "Seeds", { description: "Every method runs once for each, as in 0 1 2." }, "0"),
    input(draft, change, "name", "Name", { description: "To find it again by." }, "Made up for you"),
  ];
}

/** @param {Draft} draft @param {Change} change */
const optionFields = (draft, change) =>
  draft.groups.map(({ title, options }) => {
    const fields = options
      .filter(({ key }) => key !== "data.source")
      .map(({ key, property, owners }) => {
        const titles = draft.catalog.methods.filter(({ name }) => owners.includes(name)).map((choice) => choice.title);
        const whose =
          key.startsWith("method.") && owners.length < draft.methods.length ? ` (${titles.join(", ")})` : "";
        return input(
          draft,
          change,
          key,
          labelOf(key) + whose,
          property,
          draft.fallback(key) || String(property.default ?? ""),
        );
      });
    return fields.length > 0 && h("fieldset", {}, h("legend", {}, title), h("div", { class: "fields" }, fields));
  });

/**
 * @param {"radio" | "checkbox"} type @param {string} name @param {Choice & {available?: boolean}} choice @param {boolean} checked
 * @param {Child} mark @param {(on: boolean) => void} onChange
 */
function tick(type, name, choice, checked, mark, onChange) {
  const box = h("input", { type, name, value: choice.name, checked });
  box.addEventListener("change", () => onChange(box.checked));
  return h(
    "label",
    { class: "choice" },
    h("strong", {}, mark, choice.title),
    box,
    h(
      "span",
      { class: "note" },
      choice.description,
      choice.available === false && h("em", {}, " No worker has this plug-in now; its runs will wait."),
    ),
  );
}
