import { ApiError, get, request } from "../api.js";
import { card, commandBox, notice, pluginFailure, setTitle, swatch } from "../components.js";
import { fill, h, refill, throttled } from "../dom.js";
import { field, labelOf, optionsOf, parse, showProblems } from "../form.js";
import { duration, plural, size } from "../format.js";
import { CHOSEN_BY, methodColour, partsOf } from "../parts.js";

const GROUPS = {
  method: "Method",
  selector: "Selector",
  data: "Data",
  source: "Source",
  objective: "Objective",
  model: "Network",
  backbone: "Backbone",
  train: "Training",
  augment: "Views",
  evaluation: "Scoring",
  score: "Score",
};
const UP_FRONT = ["data.source"];
const COMMANDS_SHOWN = 8;

/** @type {Mount} */
export async function mountNew(root, params, signal) {
  setTitle("New experiment");
  /** @type {Catalog} */
  const catalog = await get("/catalog");
  let preset = catalog.presets.some(({ name }) => name === params.preset) ? params.preset : "demo";
  const ticked = new Set(["finetune", "edsr"]);
  /** What the user has typed, by key. @type {Record<string, string>} */
  const typed = Object.fromEntries(Object.entries(params).filter(([key]) => key.includes(".") || key === "seeds"));
  /** @type {Study | undefined} */
  let study;
  /** The options on show. @type {{key: string, property: Values}[]} */
  let options = [];

  const methods = () => catalog.methods.map(({ name }) => name).filter((name) => ticked.has(name));
  const [studies, basics, groups, summary, commands] = ["pills", "fields", "stack", "stack", "stack"].map((kind) =>
    h("div", { class: kind }),
  );
  const launch = h("button", { class: "primary large" }, "Launch");
  const check = throttled(showPlan, 250, signal);

  const presets = catalog.presets.map((choice) =>
    tick("radio", "preset", choice, choice.name === preset, null, () => choosePreset(choice.name)),
  );
  const methodTicks = partsOf(catalog, "method").map((choice) =>
    tick("checkbox", "method", choice, ticked.has(choice.name), swatch(methodColour(catalog, choice.name)), (on) => {
      ticked[on ? "add" : "delete"](choice.name);
      showFields();
    }),
  );
  const sweeps = "An empty field keeps the preset's value. Several numbers, as in 50 100 200, make a run for each.";
  const form = h(
    "form",
    { class: "with-aside", novalidate: true, onsubmit: submit },
    h(
      "div",
      { class: "stack" },
      card(
        { title: "1. Preset", note: "The data, the network and the budget." },
        h("div", { class: "choices" }, presets),
      ),
      card(
        { title: "2. Methods", note: "With one seed they start from the same weights and see the same batches." },
        h(
          "div",
          { "data-key": "method.name" },
          h("div", { class: "choices" }, methodTicks),
          h("p", { class: "problem", role: "alert" }),
        ),
        studies,
      ),
      h("section", { class: "card" }, basics),
      h(
        "details",
        { class: "card", id: "options" },
        h("summary", {}, "All options"),
        h("p", { class: "note" }, sweeps),
        groups,
      ),
    ),
    h("aside", { class: "sticky" }, card({ title: "3. Launch" }, summary, launch, commands)),
  );
  fill(root, h("h1", {}, "New experiment"), catalog.plugin_failures.map(pluginFailure), form);
  await choosePreset(preset);

  /** @param {string} name */
  async function choosePreset(name) {
    preset = name;
    /** @type {Study[]} */
    const found = await get(`/catalog/presets/${name}/studies`);
    if (name !== preset) return;
    const buttons = found.map((one) => {
      const onclick = () => setUp(one.name === study?.name ? undefined : one);
      return h(
        "button",
        { type: "button", class: "small", title: one.description, value: one.name, onclick },
        one.title,
      );
    });
    fill(studies, h("span", { class: "note" }, "Or set up one of the papers' studies:"), buttons);
    await setUp(found.find((one) => one.name === study?.name));
  }

  /** Fills in the form for a study, having taken out what the last one put there. @param {Study | undefined} next */
  function setUp(next) {
    for (const key in study?.grid) delete typed[key];
    study = next;
    for (const button of studies.querySelectorAll("button"))
      button.setAttribute("aria-pressed", String(button.value === study?.name));
    if (study) {
      ticked.clear();
      for (const name of study.grid["method.name"]) ticked.add(String(name));
      for (const box of methodTicks.flatMap((label) => label.querySelector("input") ?? []))
        box.checked = ticked.has(box.value);
      for (const [key, values] of Object.entries(study.grid)) typed[key] = values.join(" ");
      typed.seeds ||= "0 1 2";
    }
    return showFields();
  }

  /** @param {string} key @param {string} label @param {Values} property @param {string} fallback @param {Choice[]} [choices] */
  function input(key, label, property, fallback, choices) {
    /** @param {string} text */
    function onChange(text) {
      const before = JSON.stringify(chosenParts());
      typed[key] = text;
      return JSON.stringify(chosenParts()) === before ? check() : showFields();
    }
    return field({ key, label, property, fallback, choices, onChange, text: typed[key] ?? "" });
  }

  /** The parts that the user has named, by kind. @returns {Record<string, string[]>} */
  function chosenParts() {
    const named = Object.entries(CHOSEN_BY).map(([kind, key]) => [
      kind,
      partsOf(catalog, kind).flatMap(({ name }) => (typed[key]?.split(" ").includes(name) ? [name] : [])),
    ]);
    return { ...Object.fromEntries(named), method: methods() };
  }

  async function showFields() {
    const objectivesTyped = typed["objective.name"]?.split(" ").filter(Boolean) ?? [];
    const query = objectivesTyped.length ? `?objective=${encodeURIComponent(objectivesTyped[0])}` : "";
    const wanted = preset;
    /** @type {Record<string, Values>} */
    const defaults = await get(`/catalog/presets/${preset}${query}`);
    if (wanted !== preset || signal.aborted) return;
    const objective = defaults.finetune["objective.name"];
    /** @param {string} key */
    const fallback = (key) =>
      [
        ...new Set(
          (ticked.size ? methods() : ["finetune"]).map((name) => defaults[name][key]).filter((v) => v != null),
        ),
      ].join(" or ");

    const objectives = {
      enum: catalog.objectives.map(({ name }) => name),
      description: catalog.objectives.find(({ name }) => name === objective)?.description,
    };
    const byGroup = Object.entries(GROUPS).map(([group, title]) => ({
      title,
      own: optionsOf(
        catalog,
        group,
        group === "objective" && !objectivesTyped.length ? [objective] : chosenParts()[group],
      ),
    }));
    const upFront = byGroup.flatMap(({ own }) => own).filter(({ key }) => UP_FRONT.includes(key));
    options = [...byGroup.flatMap(({ own }) => own), { key: "objective.name", property: objectives }];
    const focused = document.activeElement?.id;
    const sourceHelp = `A built-in data set, one of your datasets, or a path in ${catalog.data_root}.`;
    fill(
      basics,
      upFront.map(({ key, property }) =>
        input(key, "Data", { ...property, description: sourceHelp }, fallback(key), catalog.sources),
      ),
      input("objective.name", "Objective", objectives, query ? "default" : objective),
      input("seeds", "Seeds", { description: "Every method runs once for each, as in 0 1 2." }, "0"),
      input("name", "Name", { description: "To find it again by." }, "Made up for you"),
    );
    fill(
      groups,
      byGroup.map(({ title, own }) => {
        const fields = own
          .filter(({ key }) => !UP_FRONT.includes(key))
          .map(({ key, property, owners }) => {
            const whose = key.startsWith("method.") && owners.length < ticked.size;
            const titles = catalog.methods.filter(({ name }) => owners.includes(name)).map((choice) => choice.title);
            return input(
              key,
              labelOf(key) + (whose ? ` (${titles.join(", ")})` : ""),
              property,
              fallback(key) || String(property.default ?? ""),
            );
          });
        return fields.length > 0 && h("fieldset", {}, h("legend", {}, title), h("div", { class: "fields" }, fields));
      }),
    );
    basics.firstElementChild?.append(ownSources());
    if (focused) document.getElementById(focused)?.focus();
    check();
  }

  /** What lies in the data root, a click away. */
  function ownSources() {
    const buttons = catalog.sources
      .filter(({ own }) => own)
      .map(({ name, title, description }) => {
        const onclick = () => ((typed["data.source"] = name), showFields());
        const pressed = String(typed["data.source"] === name);
        return h(
          "button",
          { type: "button", class: "small", title: description, "aria-pressed": pressed, onclick },
          title,
        );
      });
    return h("div", { class: "pills" }, buttons);
  }

  function body() {
    /** @type {{name?: string, preset: string, set: Values, grid: Values, seeds?: unknown[]}} */
    const experiment = { name: typed.name || undefined, preset, set: {}, grid: { "method.name": methods() } };
    for (const { key, property } of options) {
      const values = parse(typed[key] ?? "", property);
      if (values.length === 1) experiment.set[key] = values[0];
      if (values.length > 1) experiment.grid[key] = values;
    }
    if (typed.seeds?.trim()) experiment.seeds = parse(typed.seeds.replaceAll(",", " "), { type: "integer" });
    return experiment;
  }

  /** @param {unknown} error @returns {Problem[]} */
  function problemsOf(error) {
    if (!(error instanceof ApiError) || error.status === 401) throw error;
    return error.problems.length ? error.problems : [{ field: "server", message: error.message }];
  }

  /** @param {Problem[]} problems */
  function refuse(problems) {
    showProblems(form, problems);
    refill(summary, problems, () => problems.map(({ field, message }) => notice("error", `${field}: ${message}`)));
    refill(commands, null, () => null);
  }

  async function showPlan() {
    /** @type {Plan} */
    const plan = await request("POST", "/experiments/plan", body()).catch((error) => ({ problems: problemsOf(error) }));
    if (plan.problems.length) return refuse(plan.problems);
    showProblems(form, []);
    const swept = Object.entries(body().grid).filter(([key]) => key !== "method.name");
    refill(summary, [plan.name, plan.runs.length, plan.seconds, plan.disk?.needed, plan.disk?.warning, swept], () => [
      h("p", {}, h("strong", {}, plural(plan.runs.length, "run")), ` · ${plan.name}`),
      swept.map(([key, values]) =>
        h("p", { class: "note" }, `${labelOf(key === "objective.name" ? "objective" : key)}: ${values.join(", ")}`),
      ),
      h(
        "p",
        { class: "note" },
        plan.seconds == null
          ? "No earlier run to estimate the time from."
          : `About ${duration(plan.seconds)}, going by earlier runs.`,
      ),
      plan.disk &&
        h(
          "p",
          { class: "note" },
          `${plan.disk.is_complete ? "About" : "More than"} ${size(plan.disk.needed)} of disk.`,
        ),
      plan.disk?.warning && notice("warning", plan.disk.warning),
    ]);
    const lines = plan.runs.slice(0, COMMANDS_SHOWN).map(({ command }) => command);
    if (plan.runs.length > COMMANDS_SHOWN) lines.push(`# and ${plan.runs.length - COMMANDS_SHOWN} more`);
    refill(commands, plan, () => [
      h("h3", {}, "The same over REST"),
      commandBox(plan.curl ?? ""),
      h("h3", {}, "Or with no server"),
      commandBox(lines.join("\n")),
    ]);
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    launch.disabled = true;
    try {
      /** @type {Experiment} */
      const { id, runs } = await request("POST", "/experiments", body());
      location.hash = runs.length === 1 ? `#/runs/${runs[0].id}` : `#/experiments/${id}`;
    } catch (error) {
      refuse(problemsOf(error));
      /** @type {HTMLElement | null} */ (form.querySelector('[aria-invalid="true"]'))?.focus();
    } finally {
      launch.disabled = false;
    }
  }
}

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
