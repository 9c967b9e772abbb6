// An experiment that has not been launched. It is all in the address, in three layers:
//
// - `request` is one that was opened, as from a file. What is not edited is sent exactly as it was written.
// - `study` lies over that. Its `study-methods` and the options it is `without` go when the study does.
// - Any other entry is the text of a field, by that field's key. An empty one takes the opened request's value away.
//
// Which options the runs have, and what is wrong with them, is the server's to say.
import { linkTo, remember } from "../../lib/address.js";
import { partsOf } from "../../lib/parts.js";
import { asTyped, optionsOf, parse } from "../../ui/form.js";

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
const MOST_SEEDS = 1000;

/** The address of the form that holds this request. @param {Values} request */
export const formFor = (request) => linkTo("/new", { request: JSON.stringify(request) });

/** The methods that are worth ticking first under a preset. @param {Catalog} catalog @param {string} preset */
export function usualMethods(catalog, preset) {
  const own = ownMethod(catalog, preset);
  return own === "edsr" ? ["finetune", own] : [own];
}

/** @param {Catalog} catalog @param {string} preset */
const ownMethod = ({ presets }, preset) => presets.find(({ name }) => name === preset)?.method ?? "edsr";

/** @param {Texts} typed @returns {string} */
export const presetOf = (typed) => typed.preset ?? objectIn(typed.request)?.preset ?? "demo";

export class Draft {
  /**
   * @param {Texts} typed The address's query. @param {Catalog} catalog @param {Api["Study"][]} studies The preset's.
   * @param {Api["RunOptions"]} [available] What the server has said of this draft's `wish`.
   */
  constructor(typed, catalog, studies, available) {
    this.typed = typed;
    this.catalog = catalog;
    this.studies = studies;
    this.available = available;
    this.preset = presetOf(typed);
    this.study = studies.find(({ name }) => name === typed.study);
    this.opened = objectIn(typed.request) ?? { grid: { "method.name": usualMethods(catalog, this.preset) } };
    /** The fields of the options, by group. */
    this.groups = groupsOf(catalog, (kind) => available?.parts.find((one) => one.kind === kind)?.names ?? []);
    const everyOption = groupsOf(catalog, (kind) => partsOf(catalog, kind).map(({ name }) => name));
    /** The schema of every option; that of a chosen part, where several have the key. @type {Map<string, Values>} */
    this.properties = new Map(
      [...everyOption, ...this.groups].flatMap(({ options }) => options.map(({ key, property }) => [key, property])),
    );
    this.properties.set("objective.name", { enum: [] });
    /** The request, with the options of parts that are no longer chosen. @type {Values} */
    this.wish = this.#wish();
    /** The options that are kept in the form but not sent, since no chosen part has them. */
    this.idle = this.#idle();
    /** What would be launched. What is wrong is sent too, for the server to say why. @type {Values} */
    this.request = this.#request();
  }

  /** @returns {string[]} */
  get methods() {
    const unset = this.available?.defaults["method.name"].map(({ value }) => value);
    return valuesIn(this.wish, "method.name")?.map(asTyped) ?? unset ?? [ownMethod(this.catalog, this.preset)];
  }

  /** Every option that is set, but for those with cards of their own. */
  get keys() {
    return Object.keys({ ...this.wish.set, ...this.wish.grid }).filter((key) => !["method.name", "seed"].includes(key));
  }

  /** The study's options whose fields have been emptied. */
  get without() {
    return this.typed.without?.split(" ") ?? [];
  }

  /** What each field shows. @returns {Texts} */
  get texts() {
    const { name, seeds = valuesIn(this.wish, "seed"), tune } = this.wish;
    const options = this.keys.map((key) => [key, this.textOf(key, valuesIn(this.wish, key) ?? [])]);
    const tuning = Object.entries(tune ?? {}).map(([key, value]) => [`tune.${key}`, asTyped(value)]);
    const typed = Object.entries(this.typed).filter(([, text]) => text);
    return Object.fromEntries([
      ["name", name ?? ""],
      ["seeds", seeds?.join(" ") ?? ""],
      ...options,
      ...tuning,
      ...typed,
    ]);
  }

  /** What would be typed for these values of an option. @param {string} key @param {unknown[]} values */
  textOf(key, values) {
    const [plain, exact] = [values.map(asTyped).join(" "), JSON.stringify(values)];
    if (!this.properties.has(key)) return plain; // It has no field to be typed into.
    return JSON.stringify(parse(plain, this.properties.get(key) ?? {})) === exact
      ? plain
      : exact === "[null]"
        ? ""
        : exact;
  }

  /** What holds where an option's field is empty. @param {string} key */
  fallback(key) {
    const defaults = this.available?.defaults[key] ?? [];
    return defaults.length === 1 && defaults[0].value === null ? "" : alternatives(defaults, asTyped);
  }

  /** Takes what has been typed into a field. @param {string} key @param {string} text */
  change = (key, text) => {
    const isTheStudys = this.study && (key in this.study.grid || key === "seeds");
    const without = [...this.without.filter((other) => other !== key), ...(isTheStudys && !text ? [key] : [])];
    remember({ [key]: text || (this.typed.request ? "" : undefined), without: without.join(" ") || undefined });
  };

  /** Gives an option back to the study, if that sets it and it was edited; and otherwise to the preset. @param {string} key */
  reset(key) {
    if (!this.properties.has(key) && !this.typed[key]) {
      // An opened request's stray key may be any word, even one that the address has another use for.
      const request = { ...this.opened, set: { ...this.opened.set }, grid: { ...this.opened.grid } };
      put(request, key, []);
      return remember({ request: JSON.stringify(request) });
    }
    const isEdited = this.typed[key] || this.without.includes(key);
    this.change(key, "");
    if (isEdited) remember({ without: this.without.filter((other) => other !== key).join(" ") || undefined });
  }

  /** @param {string[]} names */
  tick(names) {
    const place = (/** @type {string} */ name) => this.catalog.methods.findIndex((one) => one.name === name);
    remember({ [this.study ? "study-methods" : "methods"]: names.toSorted((a, b) => place(a) - place(b)).join(" ") });
  }

  /** @param {string | undefined} study */
  chooseStudy(study) {
    remember({ study, "study-methods": undefined, without: undefined });
  }

  #wish() {
    const { typed, study } = this;
    /** @type {Values} */
    const wish = { ...this.opened, preset: this.preset, set: { ...this.opened.set }, grid: { ...this.opened.grid } };
    const options = Object.keys(typed).filter((key) => key.includes(".") && !key.startsWith("tune."));
    for (const key of options) put(wish, key, []);
    for (const [key, values] of Object.entries(study?.grid ?? {}))
      if (!this.without.includes(key)) put(wish, key, values);
    for (const key of options.filter((key) => typed[key]))
      put(wish, key, parse(typed[key], this.properties.get(key) ?? {}));
    const ticked = typed[study ? "study-methods" : "methods"];
    if (ticked !== undefined) {
      delete wish.set["method.name"];
      wish.grid = { "method.name": [], ...wish.grid };
      wish.grid["method.name"] = ticked.split(" ").filter(Boolean);
    }
    if ("name" in typed) wish.name = typed.name || undefined;
    if ("seeds" in typed) (put(wish, "seed", []), (wish.seeds = seedsIn(typed.seeds)));
    if (study && !this.without.includes("seeds") && !valuesIn(wish, "seed")) wish.seeds ??= [0, 1, 2];
    return Object.assign(wish, { seeds: wish.seeds ?? undefined, tune: this.#tune() });
  }

  /** @returns {Values | undefined} */
  #tune() {
    const tune = { ...this.opened.tune };
    for (const [key, text] of Object.entries(this.typed)) {
      const name = key.match(/^tune\.(.+)/)?.[1];
      if (name) tune[name] = text.trim() ? asJson(text) : undefined;
    }
    const isOn = "tune.trials" in this.typed ? tune.trials !== undefined : this.opened.tune;
    return isOn ? JSON.parse(JSON.stringify(tune)) : undefined;
  }

  /** Whether the user has chosen parts here. Until then, an opened request's stray option is an error, as it is in the API. */
  get #isRechosen() {
    const keys = ["preset", "methods", "study", ...(this.available?.parts.map(({ chosen_by }) => chosen_by) ?? [])];
    return keys.some((key) => key in this.typed);
  }

  #idle() {
    const isIdle = (/** @type {string} */ key) =>
      this.properties.has(key) && !(key in (this.available?.defaults ?? {}));
    return this.available ? this.keys.filter((key) => isIdle(key) && (this.typed[key] || this.#isRechosen)) : [];
  }

  #request() {
    const request = structuredClone(this.wish);
    for (const key of this.idle) put(request, key, []);
    for (const { name } of this.#isRechosen ? this.catalog.methods : [])
      if (!this.methods.includes(name)) delete request.tune?.ranges?.[name];
    return request;
  }
}

/** Values that differ among the runs, in words: the commonest, and then the exceptions.
 * @param {Api["Default"][]} defaults @param {(value: any) => string} write */
export const alternatives = (defaults, write) =>
  defaults
    .map(
      ({ value, parts }, place) =>
        write(value) + (parts.length && (place || parts.length === 1) ? ` for ${parts.join(", ")}` : ""),
    )
    .join("; ");

/** The number, flag or object that a text spells; or else the text. @param {string} text */
export function asJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return Number.isFinite(parseFloat(text) - Number(text)) ? Number(text) : text;
  }
}

/** @param {string | undefined} text @returns {Values | undefined} */
function objectIn(text) {
  const value = asJson(text ?? "");
  return value?.constructor === Object ? value : undefined;
}

/** @param {Values} request @param {string} key @returns {unknown[] | undefined} */
const valuesIn = ({ set, grid }, key) => (key in grid ? [grid[key]].flat() : key in set ? [set[key]] : undefined);

/** Gives an option one value, or several to sweep, or none. @param {Values} request @param {string} key @param {unknown[]} values */
function put({ set, grid }, key, values) {
  if (values.length !== 1) delete set[key];
  if (values.length < 2) delete grid[key];
  if (values.length) values.length === 1 ? (set[key] = values[0]) : (grid[key] = values);
}

/** Seeds are listed, as in 0 1 2, or given as a range, as in 0-2. @param {string} text */
function seedsIn(text) {
  const words = text
    .replace(/(\d)\s*(?:[-–]|\.\.)\s*(?=\d)/g, "$1-")
    .split(/[\s,;]+/)
    .filter(Boolean);
  const seeds = words.flatMap((word) => {
    const [first, last] =
      word
        .match(/^(\d+)-(\d+)$/)
        ?.slice(1)
        .map(Number) ?? [];
    if (first <= last && last - first < MOST_SEEDS)
      return Array.from({ length: last - first + 1 }, (_, step) => first + step);
    return [/^\d+$/.test(word) ? Number(word) : /** @type {any} */ (word)];
  });
  return seeds.length ? seeds : undefined;
}

/** @param {Catalog} catalog @param {(kind: string) => string[]} chosen The names of the parts of a kind. */
const groupsOf = (catalog, chosen) =>
  Object.entries(GROUPS).map(([group, title]) => ({ title, options: optionsOf(catalog, group, chosen(group)) }));
