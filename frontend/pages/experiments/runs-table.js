import { activity, pace, progressBar, statusPill, swatch, table } from "../../ui/components.js";
import { h } from "../../lib/dom.js";
import { plural, score } from "../../lib/format.js";
import { floorName, namesUnder } from "../../lib/measures.js";
import { methodColour } from "../../lib/parts.js";

/** Runs with their progress and scores, for the home page and an experiment's. @param {RunSummary[]} runs @param {Catalog} catalog */
export function runsTable(runs, catalog, measure = "") {
  /** @param {string} text @param {string} title */
  const figure = (text, title, kind = "") => h("th", { class: `number ${kind}`, title }, text);
  const headings = [
    "Run",
    "Status",
    h("th", { class: "wide-only" }, "Progress"),
    figure(namesUnder(measure).score, "Mean score over the tasks learned so far, in percent"),
    figure("Fgt", "Mean drop from each earlier task's best score, in points"),
    figure(floorName(...runs.map((run) => run.headline)), "The encoder's accuracy before any training", "wide-only"),
  ];
  return table(
    headings,
    runs.map((run) => row(run, methodColour(catalog, run.method))),
    "runs",
  );
}

/** @param {RunSummary} run @param {string} colour */
function row(run, colour) {
  const { headline, progress } = run;
  const warnings = headline?.warnings
    ? h("span", { class: "pill warning" }, plural(headline.warnings, "warning"))
    : null;
  const doing = run.error ?? [activity(run, progress), pace(run, progress)].filter(Boolean).join(" · ");
  const unfinished = run.status === "completed" ? "" : "unfinished";
  return h(
    "tr",
    {},
    h("td", {}, h("a", { href: `#/runs/${run.id}`, class: "run-name" }, swatch(colour), run.label)),
    h("td", {}, h("div", { class: "pills" }, statusPill(run), warnings)),
    h(
      "td",
      { class: "wide-only" },
      progressBar(run, progress, colour),
      doing && h("p", { class: "doing", title: doing }, doing),
    ),
    h("td", { class: `number strong ${unfinished}` }, score(headline?.acc)),
    h("td", { class: `number ${unfinished}` }, score(headline?.fgt)),
    h("td", { class: "number muted wide-only" }, score(headline?.untrained)),
  );
}

/** Names the protocol of the scores in the table. @param {RunSummary[]} runs */
export function protocolNote(runs) {
  const protocols = new Set(runs.flatMap(({ headline }) => headline?.protocol ?? []));
  return protocols.size ? `${[...protocols].join(" and ")} scores` : "";
}
