import { remember, remembered } from "../../lib/address.js";
import { API, getAgain } from "../../lib/api.js";
import { Chart } from "../../charts/plot.js";
import { sweepCurves, sweptKeys, timeScatter } from "../../charts/results.js";
import { card, notice, select, swatch, table } from "../../ui/components.js";
import { h, refill } from "../../lib/dom.js";
import { labelOf } from "../../ui/form.js";
import { duration, score, signed } from "../../lib/format.js";
import { floorName, measureNote, namesUnder } from "../../lib/measures.js";
import { methodColour } from "../../lib/parts.js";
import { trialsTable } from "../launch/tuning.js";

const FORMATS = { csv: "CSV", markdown: "Markdown", latex: "LaTeX" };
const APART = "These rows were scored on different data or tasks, so each group is ranked by itself.";
/** @type {Record<string, string>} */
const MARKS = { better: "▲", worse: "▼", unclear: "≈", "one seed": "?" };

/** The table over seeds, with its verdict and its charts. It is part of an experiment's page, and of a comparison's. */
export class Results {
  /** @type {Values} */
  #query = {};
  #path = "";
  #version = "";
  #swept = "";
  /** @type {ResultTable | null} */
  table = null;

  /** @param {Catalog} catalog @param {AbortSignal} signal @param {{report?: string, withOptions?: boolean}} extras */
  constructor(catalog, signal, extras) {
    this.catalog = catalog;
    this.signal = signal;
    this.extras = extras;
    this.tools = h("div", { class: "actions" });
    this.body = h("div", { class: "stack" });
    this.sweepTools = h("div", {});
    this.sweep = new Chart("sweep", signal);
    this.time = new Chart("score against time", signal);
    this.element = card({ title: "Results", tools: this.tools, id: "results" }, this.body);
    const note = "The band is one standard deviation over seeds.";
    this.sweepCard = card({ title: "Sweep", note, tools: this.sweepTools, id: "sweep" }, this.sweep.element);
    this.trials = h("div", {});
    this.trialsCard = card(
      { title: "Trials", note: "Scored on a validation split. No test sample has a say.", id: "trials" },
      this.trials,
    );
    this.sweepCard.hidden = this.trialsCard.hidden = true;
    this.timeCard = card(
      {
        title: "Score against time",
        note: "Of the rows that share the baseline's data. Up and to the left is better.",
        id: "time",
      },
      this.time.element,
    );
    document.addEventListener("themechange", () => this.#draw(), { signal });
  }

  /** Fetches the table only if something has changed. @param {string} path @param {Values} query @param {unknown} version */
  async show(path, query, version) {
    const key = JSON.stringify([path, query, version]);
    if (key === this.#version) return;
    this.#path = path;
    this.#query = { baseline: remembered().baseline, skip_missing: true, ...query };
    if (await this.#fetch()) this.#version = key;
  }

  /** @param {Values} [more] */
  #search = (more) => new URLSearchParams(Object.entries({ ...this.#query, ...more }).filter(([, value]) => value));

  async #fetch() {
    const fetched = await getAgain(`${this.#path}?${this.#search()}`, this.signal);
    if (fetched) await ((this.table = fetched), this.#draw());
    return fetched;
  }

  async #draw() {
    if (!this.table) return;
    const { rows, baseline, groups, missing, protocol, scored_on, trials, budget } = this.table;
    this.trialsCard.hidden = !trials.length;
    refill(this.trials, trials, () => trialsTable(trials, this.catalog));
    const isReady = rows.some(({ n }) => n);
    const labels = Object.fromEntries(rows.map(({ id, label }) => [id, label]));
    refill(
      this.tools,
      [labels, baseline, `${this.#search()}`, isReady],
      () =>
        isReady && [
          rows.length > 1 &&
            select(
              "Baseline",
              labels,
              baseline ?? "",
              (id) => (remember({ baseline: (this.#query.baseline = id) }), this.#fetch()),
            ),
          Object.entries(FORMATS).map(([format, title]) =>
            h("a", { class: "button", href: `${API}${this.#path}?${this.#search({ format })}`, download: true }, title),
          ),
          this.extras.report &&
            h(
              "a",
              { class: "button", href: `${API}${this.extras.report}?${this.#search()}`, download: true },
              "HTML report",
            ),
        ],
    );
    const method = `${measureNote(this.catalog, protocol, { scored_on: scored_on.join(" or ") })} Mean ± sample standard deviation over n completed seeds. `;
    const marks =
      "Differences are paired by seed, with a 95% interval: ▲ better, ▼ worse, ≈ within the seeds' noise, ? one seed. The marks have Holm's correction for the number of rows. ";
    refill(this.body, this.table, () =>
      isReady && this.table
        ? [
            missing.length > 0 && notice("info", `Left out, having been deleted: ${missing.join(", ")}.`),
            groups.length > 1 && h("p", { class: "note" }, APART),
            groups.map((group, place) => {
              const own = rows.filter((row) => row.group === place);
              return [
                groups.length > 1 && h("h3", {}, group.title),
                group.verdict && h("p", { class: "verdict" }, group.verdict),
                resultsTable(own, group.baseline, protocol, this.catalog, this.extras.withOptions),
                whyDashes(own),
              ];
            }),
            h("p", { class: "note" }, method, marks, budget),
          ]
        : h("p", { class: "note" }, "The table and its verdict appear once a run is completed."),
    );

    const keys = budget ? [] : sweptKeys(rows);
    if (!keys.includes(this.#swept)) this.#swept = keys[0];
    this.sweepCard.hidden = !keys.length;
    const titles = Object.fromEntries(keys.map((key) => [key, labelOf(key)]));
    refill(
      this.sweepTools,
      keys,
      () => keys.length > 1 && select("Over", titles, this.#swept, (key) => ((this.#swept = key), this.#draw())),
    );
    const nothing = "Appears once a run is completed.";
    if (keys.length) await this.sweep.draw(isReady ? sweepCurves(this.table, this.#swept, this.catalog) : nothing);
    await this.time.draw(isReady ? timeScatter(this.table, this.catalog) : nothing);
  }
}

/** Why cells are dashes, but for those of a row against itself. @param {ResultRow[]} rows */
function whyDashes(rows) {
  const reasons = new Set(
    rows.flatMap((row) => [row.why_no_difference, ...row.findings.map(({ why_not }) => why_not)]),
  );
  const told = [...reasons].filter((reason) => reason && reason !== "This is that row.");
  return told.length > 0 && h("p", { class: "note" }, `Where there is a dash: ${told.join(" ")}`);
}

/** @param {string | null | undefined} why */
const dash = (why) => h("span", { title: why }, "–");

/** @param {ResultRow[]} rows @param {string} baseline @param {string} protocol @param {Catalog} catalog @param {boolean} [withOptions] */
function resultsTable(rows, baseline, protocol, catalog, withOptions) {
  const names = namesUnder(protocol);
  const withPublished = rows.some(({ published }) => published.length);
  /** @param {Child} content */
  const figure = (content, kind = "") => h("td", { class: `number ${kind}` }, content);
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      h(
        "td",
        {},
        h("a", { class: "run-name", href: `#/runs/${row.id}` }, swatch(methodColour(catalog, row.method)), row.label),
        withOptions && differences(row),
      ),
      figure([row.n, row.n < row.runs.length && h("span", { class: "muted" }, ` of ${row.runs.length}`)]),
      figure(spread(row.acc_mean, row.acc_std), "strong"),
      figure(spread(row.fgt_mean, row.fgt_std)),
      withPublished &&
        figure(
          row.published.map((one) => h("div", {}, spread(one.acc, one.acc_std), h("p", { class: "note" }, one.source))),
        ),
      figure(row.id === baseline ? h("span", { class: "muted" }, "baseline") : gap(row)),
      row.findings.map(({ against, outcome, difference, why_not }) =>
        figure(
          difference
            ? h(
                "span",
                {
                  class: `finding ${outcome}`,
                  title: `Against ${against}: ${outcome} ${interval(difference)}${seedsNeeded(difference)}`,
                },
                `${MARKS[outcome]} ${signed(difference.mean)}`,
              )
            : dash(why_not),
        ),
      ),
      [row.untrained, row.raw, row.majority].map((floor) => figure(score(floor, 1), "muted")),
      figure(row.seconds_mean == null ? "–" : duration(row.seconds_mean), "muted"),
    ),
  );
  const headings = ["n", names.score, "Fgt", ...(withPublished ? ["Published"] : []), "To the baseline"];
  const floor = floorName(...rows.filter(({ n }) => n));
  headings.push(
    ...[floor, "Task 1 only", "Finetune"].map((name) => `vs ${name}`),
    floor,
    "Raw kNN",
    names.lowest,
    "Time",
  );
  return table(["Run", ...headings.map((text) => h("th", { class: "number" }, text))], body, "results");
}

/** @param {number | null} mean @param {number | null} std @returns {Child} */
const spread = (mean, std) => [score(mean), std != null && h("span", { class: "note" }, ` ± ${score(std)}`)];

/** @param {Difference} difference */
const interval = ({ low, high }) => (low == null ? "" : `(${signed(low)} to ${signed(high)})`);

/** @param {Difference} difference */
const seedsNeeded = ({ seeds_needed }) => (seeds_needed ? `. About ${seeds_needed} seeds would settle it.` : "");

/** @param {ResultRow} row @returns {Child} */
const gap = ({ difference, why_no_difference }) =>
  difference
    ? [signed(difference.mean), h("span", { class: "note" }, ` ${interval(difference)}`)]
    : dash(why_no_difference);

/** @param {ResultRow} row */
function differences({ options }) {
  const pairs = Object.entries(options)
    .filter(([key]) => key !== "data.append")
    .map(([key, value]) => h("code", {}, `${key}=${typeof value === "string" ? value : JSON.stringify(value)}`));
  return h("div", { class: "differences" }, pairs);
}
