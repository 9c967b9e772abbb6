// An experiment that has not been launched. All that the user has chosen is in the address; the rest follows from it.
import { asTyped, optionsOf, parse } from "../../ui/form.js";
import { CHOSEN_BY, backboneOf, partsOf } from "../../lib/parts.js";

export const GROUPS = {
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

/** What is typed lies over what a study sets, and that over the preset. So neither of those can erase it. */
export class Draft {
  /**
   * @param {Record<string, string>} typed @param {Catalog} catalog
   * @param {Api["Study"][]} studies The preset's. @param {Record<string, Values>} defaults The preset's, by method.
   */
  constructor(typed, catalog, studies, defaults) {
    this.typed = typed;
    this.catalog = catalog;
    this.studies = studies;
    this.defaults = defaults;
    this.preset = presetOf(typed, catalog);
    this.study = studies.find(({ name }) => name === typed.study);
    const usual = defaults.finetune["model.tuning"] === "frozen" ? ["frozen"] : ["finetune", "edsr"];
    const { "method.name": ofStudy = usual, ...swept } = this.study?.grid ?? {};
    const ticked = typed.methods?.split(" ") ?? ofStudy;
    this.methods = catalog.methods.map(({ name }) => name).filter((name) => ticked.includes(name));
    /** @type {Record<string, string>} */
    this.ofStudy = Object.fromEntries(Object.entries(swept).map(([key, values]) => [key, values.join(" ")]));
    if (this.study) this.ofStudy.seeds = "0 1 2";
    /** @type {string} */
    this.objective = defaults.finetune["objective.name"];
    this.known = propertiesOf(catalog);
    this.groups = Object.entries(GROUPS).map(([group, title]) => ({
      title,
      options: optionsOf(catalog, group, this.#chosen(group)),
    }));
  }

  /** @param {string} key */
  text = (key) => this.typed[key] ?? this.ofStudy[key] ?? "";

  /** What holds where the field is empty. @param {string} key */
  fallback(key) {
    const source = this.text("data.source");
    // A preset thins only its own source.
    if (key.endsWith("per_class") && source && source !== this.defaults.finetune["data.source"]) return "";
    const values = (this.methods.length ? this.methods : ["finetune"]).map((name) => this.defaults[name]?.[key]);
    return [...new Set(values.filter((value) => value != null).map(asTyped))].join(" or ");
  }

  /** The parts of this kind whose options are on show. @param {string} kind */
  #chosen(kind) {
    if (kind === "method") return this.methods;
    const key = /** @type {Values} */ (CHOSEN_BY)[kind] ?? "";
    const names = (this.text(key) || (kind === "objective" ? this.objective : this.fallback(key))).split(" ");
    return kind === "backbone" ? names.map((name) => backboneOf(this.catalog, name)) : names;
  }

  /** The options that will be sent, with their values. @returns {[string, unknown[]][]} */
  get options() {
    const shown = new Map(this.groups.flatMap(({ options }) => options.map(({ key, property }) => [key, property])));
    shown.set("objective.name", { enum: [] });
    // One of a part that is no longer chosen is kept, but not sent. One that no field stands for is sent as it is.
    const keys = Object.keys({ ...this.ofStudy, ...this.typed }).filter(
      (key) => key.includes(".") && (shown.has(key) || !this.known.has(key)),
    );
    /** @type {[string, unknown[]][]} */
    const parsed = keys.map((key) => [key, parse(this.text(key), shown.get(key) ?? {})]);
    return parsed.filter(([, values]) => values.length);
  }

  /** What was typed is sent even where it is wrong, for the server to say why. @returns {Values} */
  get request() {
    const { options } = this;
    return {
      name: this.text("name") || undefined,
      preset: this.preset,
      set: Object.fromEntries(
        options.filter(([, values]) => values.length === 1).map(([key, [value]]) => [key, value]),
      ),
      grid: { "method.name": this.methods, ...Object.fromEntries(options.filter(([, values]) => values.length > 1)) },
      seeds: this.text("seeds").trim()
        ? parse(this.text("seeds").replaceAll(",", " "), { type: "integer" })
        : undefined,
      tune: this.text("trials").trim()
        ? { ...this.tuning, trials: parse(this.text("trials"), { type: "integer" })[0] }
        : undefined,
    };
  }

  /** All that is asked of the tuning but its number of trials. @returns {Values} */
  get tuning() {
    try {
      return { ...JSON.parse(this.text("tuning")) };
    } catch {
      return {};
    }
  }
}

/** @param {Record<string, string>} typed @param {Catalog} catalog */
export const presetOf = ({ preset }, catalog) =>
  catalog.presets.some(({ name }) => name === preset) ? preset : "demo";

/** The address of the form that would launch this request. @param {Values} request @param {Catalog} catalog */
export function paramsOf({ name, preset, set, grid, seeds, tune }, catalog) {
  const all = { ...Object.fromEntries(Object.entries(set).map(([key, value]) => [key, [value]])), ...grid };
  const { "method.name": methods = ["edsr"], seed = seeds, ...options } = all;
  const [known, { trials, ...tuning }] = [propertiesOf(catalog), tune ?? {}];
  const texts = Object.entries(options).map(([key, values]) => {
    const [plain, exact] = [values.map(asTyped).join(" "), JSON.stringify(values)];
    return [key, JSON.stringify(parse(plain, known.get(key) ?? {})) === exact ? plain : exact];
  });
  return {
    preset,
    methods: methods.join(" "),
    name: name ?? undefined,
    seeds: seed == null ? undefined : [seed].flat().join(" "),
    trials: tune ? String(trials) : undefined,
    tuning: tune ? JSON.stringify(tuning) : undefined,
    ...Object.fromEntries(texts),
  };
}

/** The schema of every option of every part. @param {Catalog} catalog @returns {Map<string, Values>} */
function propertiesOf(catalog) {
  const options = Object.keys(GROUPS).flatMap((group) =>
    optionsOf(
      catalog,
      group,
      partsOf(catalog, group).map(({ name }) => name),
    ),
  );
  return new Map(options.map(({ key, property }) => [key, property])).set("objective.name", { enum: [] });
}
