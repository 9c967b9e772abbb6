import { h } from "../../lib/dom.js";
import { dotted, plural, score } from "../../lib/format.js";
import { floorName, namesUnder } from "../../lib/measures.js";
import { methodColour } from "../../lib/parts.js";
import { numberCell, pill, table, tableRow } from "../../ui/components.js";
import { activity, pace, progressBar, runLink, statusPill, wasStoppedEarly } from "../runs/status.js";

/** Runs with their progress and scores, for the home page and an experiment's. @param {RunSummary[]} runs @param {Catalog} catalog */
export function runsTable(runs, catalog) {
  const names = new Set(runs.flatMap(({ headline }) => (headline ? namesUnder(headline.protocol).score : [])));
  /** @param {string} text @param {string} title */
  const figure = (text, title, kind = "") => h("th", { class: `number ${kind}`, title }, text);
  const headings = [
    "Run",
    "Status",
    h("th", { class: "wide-only" }, "Progress"),
    figure(names.size > 1 ? "Score" : ([...names][0] ?? "Acc"), "Mean score over the tasks learned so far, in percent"),
    figure("Fgt", "Mean drop from each earlier task's best score, in points"),
    figure(floorName(...runs.map((run) => run.headline)), "The encoder's accuracy before any training", "wide-only"),
  ];
  const rows = runs.map((run) => tableRow(cells(run, catalog), run.id));
  return table(headings, rows, "runs");
}

/** @param {RunSummary} run @param {Catalog} catalog */
function cells(run, catalog) {
  const { headline, progress } = run;
  const warnings = !!headline?.warnings && pill(plural(headline.warnings, "warning"), "warning");
  const doing = run.error ?? dotted(activity(run, progress), pace(run, progress));
  const bar = progressBar(run, progress, methodColour(catalog, run.method));
  const unfinished = run.status === "completed" && !wasStoppedEarly(run) ? "" : "unfinished";
  const isOnValidation = headline?.scored_on === "validation" && headline.acc !== null;
  return [
    runLink(run, catalog),
    h("div", { class: "pills" }, statusPill(run), warnings),
    h("td", { class: "wide-only" }, bar, doing && h("p", { class: "doing", title: doing }, doing)),
    numberCell(
      [score(headline?.acc), isOnValidation && h("p", { class: "note" }, "validation")],
      `strong ${unfinished}`,
    ),
    numberCell(score(headline?.fgt), unfinished),
    numberCell(score(headline?.untrained), "muted wide-only"),
  ];
}

/** Names the protocol of the scores in the table. @param {RunSummary[]} runs */
export function protocolNote(runs) {
  const protocols = new Set(runs.flatMap(({ headline }) => headline?.protocol ?? []));
  return protocols.size ? `${[...protocols].join(" and ")} scores` : "";
}
