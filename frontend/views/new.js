import { ApiError, get, request } from "../api.js";
import { card, commandBox, notice, setTitle, swatch } from "../components.js";
import { fill, h, refill, throttled } from "../dom.js";
import { field, labelOf, optionsOf, parse, showProblems } from "../form.js";
import { plural } from "../format.js";
import { methodColour } from "../theme.js";

const GROUPS = {
  method: "Method",
  data: "Data",
  objective: "Objective",
  model: "Network",
  train: "Training",
  augment: "Views",
  evaluation: "Scoring",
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
  const typed = {};
  /** The options on show. @type {{key: string, property: Values}[]} */
  let options = [];

  const methods = () => catalog.methods.map(({ name }) => name).filter((name) => ticked.has(name));
  const [basics, groups, summary, commands] = ["fields", "stack", "stack", "stack"].map((kind) =>
    h("div", { class: kind }),
  );
  const launch = h("button", { class: "primary large" }, "Launch");
  const check = throttled(showPlan, 250, signal);

  const presets = catalog.presets.map((choice) =>
    tick("radio", "preset", choice, choice.name === preset, null, () => ((preset = choice.name), showFields())),
  );
  const methodTicks = catalog.methods.map((choice) =>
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
  fill(root, h("h1", {}, "New experiment"), form);
  await showFields();

  /** @param {string} key @param {string} label @param {Values} property @param {string} fallback @param {Choice[]} [choices] */
  function input(key, label, property, fallback, choices) {
    /** @param {string} text */
    const onChange = (text) => ((typed[key] = text), key === "objective.name" ? showFields() : check());
    return field({ key, label, property, fallback, choices, onChange, text: typed[key] ?? "" });
  }

  async function showFields() {
    const query = typed["objective.name"] ? `?objective=${typed["objective.name"]}` : "";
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
      own: optionsOf(catalog.schema, group, group === "method" ? methods() : [objective]),
    }));
    const upFront = byGroup.flatMap(({ own }) => own).filter(({ key }) => UP_FRONT.includes(key));
    options = [...byGroup.flatMap(({ own }) => own), { key: "objective.name", property: objectives }];
    const focused = document.activeElement?.id;
    const sourceHelp = `A built-in data set, or yours from ${catalog.data_root}: a folder of class folders, an .npz file or tables.`;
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
            return input(key, labelOf(key) + (whose ? ` (${titles.join(", ")})` : ""), property, fallback(key));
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
        return h("button", { type: "button", class: "small", title: description, onclick }, title);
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
    refill(summary, [plan.name, plan.runs.length], () =>
      h("p", {}, h("strong", {}, plural(plan.runs.length, "run")), ` · ${plan.name}`),
    );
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
 * @param {"radio" | "checkbox"} type @param {string} name @param {Choice} choice @param {boolean} checked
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
    h("span", { class: "note" }, choice.description),
  );
}
