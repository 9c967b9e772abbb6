// An experiment: its table over seeds, and its runs' training side by side.
import { accuracyCurves, classCurves, forgettingCurves } from "../../charts/curves.js";
import * as heatmaps from "../../charts/heatmaps.js";
import { chart, chartCard, loadPlotly } from "../../charts/plot.js";
import { remember, remembered } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { dotted, made, mean, plural } from "../../lib/format.js";
import { hasEnded, watchLive } from "../../lib/live.js";
import { measureNote, ownMeasure, scoresOf } from "../../lib/measures.js";
import { methodColour } from "../../lib/parts.js";
import { mayChange } from "../../lib/session.js";
import { DASHES } from "../../lib/theme.js";
import { cached } from "../../lib/watch.js";
import { button, card, heading, pairs, segmented, setTitle } from "../../ui/components.js";
import { formFor } from "../launch/draft.js";
import { experimentControls } from "../runs/controls.js";
import { BY_CLASSES, measureSwitch } from "../runs/facts.js";
import { runLink, statusPill } from "../runs/status.js";
import { describeDialog, tagLinks } from "./description.js";
import { resultCards, resultCharts, tableChoices, versionOf } from "./results.js";
import { runsTable } from "./runs-table.js";

const MOST_HEATMAPS = 24;
const MATRICES = { accuracy: "Accuracy", forgetting: "Forgetting", log: "Forgetting, log" };

/**
 * @typedef {object} State
 * @property {Experiment & {table: ResultTable}} experiment
 * @property {(runId: string) => Training} training
 * @property {Catalog} catalog
 * @property {string[]} measures Those that any run has.
 * @property {string} measure The one on show.
 * @property {RunSummary[]} finals The runs that are no trials.
 */

/** @type {Page} */
export async function experimentPage({ id: experiment_id }, visit) {
  const table = cached((/** @type {Values} */ choices) =>
    api.get("/experiments/{experiment_id}/table", { experiment_id, ...choices }),
  );
  async function load() {
    const experiment = await api.get("/experiments/{experiment_id}", { experiment_id });
    return { ...experiment, table: await table(tableChoices(), versionOf(experiment)) };
  }
  const events = api.url("/experiments/{experiment_id}/events", { experiment_id });
  const [live, catalog] = await Promise.all([watchLive(visit, events, load), api.get("/catalog"), loadPlotly()]);
  return () => {
    const { value: experiment, training } = live;
    const results = experiment.runs.flatMap((run) => training(run.id).result ?? []);
    const measures = [...new Set(results.flatMap((result) => Object.keys(scoresOf(result))))];
    const wanted = [remembered().protocol, experiment.table.protocol].find((name) => measures.includes(name));
    const measure = wanted ?? (results[0] ? ownMeasure(results[0]) : "within-task");
    const finals = experiment.runs.filter(({ varied }) => !varied.tuned?.trial);
    return experimentView({ experiment, training, catalog, measures, measure, finals });
  };
}

/** @param {State} state */
function experimentView(state) {
  const { experiment, catalog, measures, measure } = state;
  const { id: experiment_id, name, runs, request, notes, table } = experiment;
  setTitle(name);
  const actions = [
    measures.length > 0 && measureSwitch(catalog, measures, measure),
    mayChange(experiment.owner) && button("Rename or tag", () => describeDialog(experiment)),
    h("a", { class: "button", href: formFor(request) }, mayChange() ? "Launch again" : "See its request"),
    mayChange(experiment.owner) && experimentControls(experiment),
  ];
  const note = dotted(request.preset, plural(runs.length, "run"), made(experiment));
  const query = { experiment_id, ...tableChoices() };
  const series = seriesOf(state);
  return [
    heading(
      { crumb: ["Experiments", "#/"], note, actions },
      h("h1", {}, name),
      statusPill(experiment),
      tagLinks(experiment.tags),
    ),
    notes && h("p", { class: "card notes" }, notes),
    resultCards(table, catalog, {
      urlOf: (format) => api.url("/experiments/{experiment_id}/table", { ...query, format }),
      report: api.url("/experiments/{experiment_id}/report", query),
    }),
    runsCard(state),
    heatmapsCard(state, series),
    pairs(curveCards(state, series), resultCharts(table, catalog)),
  ];
}

/** @param {State} state */
function runsCard({ experiment: { runs }, training, catalog, measure, finals }) {
  const [final, any] = [finals, runs].map((some) => some.map((run) => training(run.id).result).find(Boolean));
  const trials = final && finals.length < runs.length ? " Trials are scored on their validation split." : "";
  const note = any
    ? measureNote(catalog, measure, final ?? any) + trials
    : "Scores appear after each run's first task.";
  const rows = runs.map((run) => withLiveScores(run, training(run.id), measure));
  return card({ title: "Runs", note }, runsTable(rows, catalog));
}

/** @param {State} state @param {ReturnType<typeof seriesOf>} series */
function heatmapsCard({ training, catalog, measure, finals }, series) {
  const { matrix = "accuracy" } = remembered();
  const provisional = (/** @type {RunSummary} */ run) => training(run.id).preview?.rows[measure];
  const range =
    matrix === "accuracy"
      ? heatmaps.accuracyRange(
          series.flatMap(({ run, scores }) => [scores.untrained, ...scores.accuracy, provisional(run) ?? []]),
        )
      : heatmaps.forgettingRange(series.flatMap(({ scores }) => scores.forgetting));
  /** @param {RunSummary} run */
  function figureOf(run) {
    const [one, look] = [series.find((other) => other.run === run), { range, bare: true }];
    if (!one) return whyEmpty(run, training(run.id));
    if (matrix === "accuracy") return heatmaps.accuracyHeatmap(one.result, one.scores, provisional(run), look);
    return heatmaps.forgettingHeatmap(one.result, one.scores, matrix === "log", look);
  }
  const panels = finals
    .slice(0, MOST_HEATMAPS)
    .map((run) =>
      h("figure", { key: run.id }, h("figcaption", {}, runLink(run, catalog)), chart(run.label, figureOf(run))),
    );
  const note = `${finals.length > MOST_HEATMAPS ? `The first ${MOST_HEATMAPS} runs` : "Every run"}, on one colour scale.`;
  return card(
    {
      title: "Heatmaps",
      note,
      tools: segmented("Matrix", MATRICES, matrix, (matrix) => remember({ matrix })),
      id: "heatmaps",
    },
    h("div", { class: "multiples" }, panels),
    series.length > 0 && h("div", { class: "key" }, heatmaps.colourKey(matrix, range)),
  );
}

/** @param {State} state @param {ReturnType<typeof seriesOf>} series */
function curveCards({ experiment, measure }, series) {
  const { zoom = "close" } = remembered();
  const tools = segmented("Floors", { close: "Close up", floors: "With floors" }, zoom, (zoom) => remember({ zoom }));
  const nothing = hasEnded(experiment) ? "No run got as far as a score." : "Appears once training has begun.";
  const answering = series.filter(({ result }) => result.last_acc != null);
  return [
    answering.length > 0 && chartCard(BY_CLASSES, classCurves(answering)),
    chartCard(
      { title: "Average score", note: "Over the tasks learned so far.", tools, id: "curves" },
      series.length ? accuracyCurves(series, measure, zoom === "floors") : nothing,
    ),
    chartCard(
      { title: "Average forgetting", note: "Over the earlier tasks; lower is better." },
      series.length ? forgettingCurves(series) : nothing,
    ),
  ];
}

/** The final runs' lines. A method keeps its colour, its variants differ in their dashes, and seeds look alike. @param {State} state */
function seriesOf({ finals, training, measure, catalog }) {
  const nameOf = (/** @type {RunSummary} */ run) => run.label.replace(/ · seed \d+$/, "");
  const variants = [...new Map(finals.map((run) => [nameOf(run), run.method]))];
  return finals.flatMap((run) => {
    const [{ result }, name] = [training(run.id), nameOf(run)];
    const scores = result && scoresOf(result)[measure];
    if (!result || !scores) return [];
    const variant = variants.filter(([, method]) => method === run.method).findIndex(([other]) => other === name);
    const style = { colour: methodColour(catalog, run.method), dash: DASHES[variant % DASHES.length] };
    return [{ run, name, group: name, result, scores, ...style }];
  });
}

/** @param {RunSummary} run @param {Training} training @param {string} measure @returns {RunSummary} */
function withLiveScores(run, { result, progress }, measure) {
  if (!result) return run;
  const scores = scoresOf(result)[measure];
  const learned = result.stages[result.accuracy.length - 1]?.learned ?? 0;
  const untrained = scores ? mean(scores.untrained.slice(0, learned || undefined)) : null;
  const headline = {
    protocol: measure,
    scored_on: result.scored_on,
    acc: scores?.acc ?? null,
    fgt: scores?.fgt ?? null,
    learned,
    tasks: result.tasks.length,
    untrained,
    pretrained: result.pretrained,
    warnings: result.warnings.length,
    seconds: result.seconds,
  };
  return { ...run, headline, progress: progress?.total_steps ? progress : run.progress };
}

/** @param {RunSummary} run @param {Training} training */
function whyEmpty(run, training) {
  if (training.result) return "This run has no such score.";
  return hasEnded(run) ? "Ended before its first score." : run.status === "running" ? "Starting…" : "Not started yet.";
}
