// The table over seeds, with its verdict, its trials and its charts. An experiment's page has it, and a comparison's.
import { chartCard } from "../../charts/plot.js";
import { sweepCurves, sweptKeys, timeScatter } from "../../charts/results.js";
import { remember, remembered } from "../../lib/address.js";
import { h } from "../../lib/dom.js";
import { capitalised, duration, score, signed } from "../../lib/format.js";
import { floorName, measureNote, namesUnder } from "../../lib/measures.js";
import { methodColour } from "../../lib/parts.js";
import {
  card,
  downloadLink,
  note,
  notice,
  numberCell,
  numberHeading,
  pill,
  select,
  swatch,
  table,
  tableRow,
} from "../../ui/components.js";
import { labelOf } from "../../ui/form.js";
import { runLink } from "../runs/status.js";

const FORMATS = /** @type {const} */ ([
  ["csv", "CSV"],
  ["markdown", "Markdown"],
  ["latex", "LaTeX"],
]);
const INCREMENTAL = /** @type {const} */ ([
  ["last_acc", "Last"],
  ["average_acc", "Average"],
  ["task_il", "Task-IL"],
]);
const LAST_AND_AVERAGE =
  "Acc is a mean over tasks. Last is class-IL over all test samples, and Average the mean of that after each task.";
const APART = "These rows were scored on different data or tasks, so each group is ranked by itself.";
const LEGEND =
  "Mean ± sample standard deviation over n completed seeds. Differences are paired by seed, with a 95% interval: ▲ better, ▼ worse, ≈ within the seeds' noise, ? one seed. The marks have Holm's correction for the number of rows.";
/** @type {Texts} */
const MARKS = { better: "▲", worse: "▼", unclear: "≈", "one seed": "?" };

/** What the address asks of the table. */
export const tableChoices = () => ({
  protocol: remembered().protocol,
  baseline: remembered().baseline,
  skip_missing: true,
});

/** What changes whenever an experiment's table does. @param {Experiment} experiment */
export const versionOf = ({ name, runs }) => [name, runs.map(({ id, status, label }) => [id, status, label])];

/**
 * @param {ResultTable} results @param {Catalog} catalog
 * @param {{urlOf: (format: (typeof FORMATS)[number][0]) => string, report?: string, withOptions?: boolean}} extras
 */
export function resultCards(results, catalog, { urlOf, report, withOptions }) {
  const { rows, baseline, trials } = results;
  const isReady = rows.some(({ n }) => n);
  const labels = Object.fromEntries(rows.map(({ id, label }) => [id, label]));
  const tools = [
    rows.length > 1 && select("Baseline", labels, baseline ?? "", (baseline) => remember({ baseline })),
    FORMATS.map(([format, title]) => downloadLink(title, urlOf(format))),
    report && downloadLink("HTML report", report),
  ];
  const unseen = "Scored on a validation split. No test sample has a say.";
  return [
    card(
      { title: "Results", tools: isReady && h("div", { class: "actions" }, tools), id: "results" },
      isReady
        ? groupTables(results, catalog, withOptions)
        : note("The table and its verdict appear once a run is completed."),
    ),
    trials.length > 0 && card({ title: "Trials", note: unseen, id: "trials" }, trialsTable(trials, catalog)),
  ];
}

/** @param {ResultTable} results @param {Catalog} catalog */
export function resultCharts(results, catalog) {
  const nothing = !results.rows.some(({ n }) => n) && "Appears once a run is completed.";
  const keys = results.budget ? [] : sweptKeys(results.rows);
  const swept = keys.find((key) => key === remembered().over) ?? keys[0];
  const titles = Object.fromEntries(keys.map((key) => [key, labelOf(key)]));
  const tools = keys.length > 1 && select("Over", titles, swept, (over) => remember({ over }));
  const note = "Of the rows that share the baseline's data. Up and to the left is better.";
  const sweep = { title: "Sweep", note: "The band is one standard deviation over seeds.", tools, id: "sweep" };
  return [
    chartCard({ title: "Score against time", note, id: "time" }, nothing || timeScatter(results, catalog)),
    swept && chartCard(sweep, nothing || sweepCurves(results, swept, catalog)),
  ];
}

/** @param {ResultTable} results @param {Catalog} catalog @param {boolean} [withOptions] */
const groupTables = ({ rows, groups, missing, protocol, scored_on, budget }, catalog, withOptions) => [
  missing.length > 0 && notice("info", `Left out, having been deleted: ${missing.join(", ")}.`),
  groups.length > 1 && note(APART),
  groups.map((group, place) => {
    const own = rows.filter((row) => row.group === place);
    return [
      groups.length > 1 && h("h3", {}, group.title),
      group.verdict && h("p", { class: "verdict" }, group.verdict),
      resultsTable(
        own,
        group.baseline,
        protocol,
        catalog,
        !!withOptions,
        new Set(rows.map(({ seeds }) => `${seeds}`)).size > 1,
      ),
      note(group.conditions),
      own.some(({ last_acc_mean }) => last_acc_mean != null) && note(LAST_AND_AVERAGE),
      whyDashes(own),
    ];
  }),
  note(`${measureNote(catalog, protocol, { scored_on: scored_on.join(" or ") })} ${LEGEND} `, budget),
];

/** @param {Api["TrialRow"][]} trials @param {Catalog} catalog */
function trialsTable(trials, catalog) {
  const rows = trials.map(({ id, label, method, number, values, status, score: scored, is_best }) =>
    tableRow([
      h("span", { class: "run-name" }, swatch(methodColour(catalog, method)), label),
      h("a", { href: `#/runs/${id}` }, `Trial ${number}`),
      [scored == null ? capitalised(status) : score(scored), " ", is_best && pill("Best", "completed")],
      assignments(values),
    ]),
  );
  return table(["Of", "Trial", "Validation", "Values"], rows, "trials");
}

/** Why cells are dashes, but for those of a row against itself. @param {ResultRow[]} rows */
function whyDashes(rows) {
  const reasons = new Set(
    rows.flatMap((row) => [row.why_no_difference, ...row.findings.map(({ why_not }) => why_not)]),
  );
  const worthSaying = [...reasons].filter((reason) => reason && reason !== "This is that row.");
  return worthSaying.length > 0 && note(`Where there is a dash: ${worthSaying.join(" ")}`);
}

/** @param {string | null | undefined} why */
const dash = (why) => h("span", { title: why }, "–");

/** @param {ResultRow[]} rows @param {string} baseline @param {string} protocol @param {Catalog} catalog
 * @param {boolean} withOptions @param {boolean} seedsDiffer */
function resultsTable(rows, baseline, protocol, catalog, withOptions, seedsDiffer) {
  const [names, floor] = [namesUnder(protocol), floorName(...rows.filter(({ n }) => n))];
  const withPublished = rows.some(({ published }) => published.length);
  const incremental = rows.some(({ last_acc_mean }) => last_acc_mean != null) ? INCREMENTAL : [];
  const body = rows.map((row) =>
    tableRow([
      [
        runLink(row, catalog),
        withOptions && assignments({ ...row.options, ...(seedsDiffer && { seeds: row.seeds.join(" ") }) }),
      ],
      numberCell([row.n, row.n < row.runs.length && h("span", { class: "muted" }, ` of ${row.runs.length}`)]),
      numberCell(spread(row.acc_mean, row.acc_std), "strong"),
      ...(withPublished ? [numberCell(row.published.map(published))] : []),
      ...incremental.map(([name]) => numberCell(spread(row[`${name}_mean`], row[`${name}_std`]))),
      numberCell(spread(row.fgt_mean, row.fgt_std)),
      numberCell(row.id === baseline ? h("span", { class: "muted" }, "baseline") : gap(row)),
      ...row.findings.map((one) => numberCell(finding(one))),
      ...[row.untrained, row.raw, row.majority].map((floor) => numberCell(score(floor, 1), "muted")),
      numberCell(row.seconds_mean == null ? "–" : duration(row.seconds_mean), "muted"),
    ]),
  );
  const headings = [
    ...["n", names.score, ...(withPublished ? ["Published"] : []), ...incremental.map(([, title]) => title)],
    ...["Fgt", "To the baseline"],
    ...[floor, "Task 1 only", "Finetune"].map((name) => `vs ${name}`),
    ...[floor, "Raw kNN", names.lowest, "Time"],
  ];
  return table(["Run", ...headings.map(numberHeading)], body, "results");
}

/** @param {Api["Published"]} figure */
const published = ({ acc, acc_std, source }) => h("div", {}, spread(acc, acc_std ?? null), note(source));

/** @param {Api["Finding"]} finding */
function finding({ against, outcome, difference, why_not }) {
  if (!difference) return dash(why_not);
  const title = `Against ${against}: ${outcome} ${interval(difference)}${seedsNeeded(difference)}`;
  return h("span", { class: `finding ${outcome}`, title }, `${MARKS[outcome]} ${signed(difference.mean)}`);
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

/** @param {Values} options */
function assignments(options) {
  const pairs = Object.entries(options).map(([key, value]) =>
    h("code", {}, `${key}=${typeof value === "string" ? value : JSON.stringify(value)}`),
  );
  return h("div", { class: "differences" }, pairs);
}
