// A run's training, as it happens.
import { classCurves, lossCurves, runCurves } from "../../charts/curves.js";
import * as heatmaps from "../../charts/heatmaps.js";
import { chartCard, loadPlotly } from "../../charts/plot.js";
import { remember, remembered } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { dotted, duration, whole } from "../../lib/format.js";
import { hasEnded, watchLive } from "../../lib/live.js";
import { measureNote, namesUnder, ownMeasure, scoresOf } from "../../lib/measures.js";
import { methodColour, partNamed, partsOf } from "../../lib/parts.js";
import { mayChange } from "../../lib/session.js";
import { card, heading, notice, pairs, segmented, setTitle, swatch, tabs } from "../../ui/components.js";
import { runControls } from "./controls.js";
import { curationCard } from "./curation.js";
import { BY_CLASSES, lineage, measureSwitch, provenance, specFold, taskTable, tiles } from "./facts.js";
import { generatedGallery, memoryGallery } from "./memory.js";
import { activity, pace, progressBar, statusPill } from "./status.js";

/** @typedef {{run: Run, training: Training, result: Result | null, catalog: Catalog, measure: string}} State */

/** @type {Page} */
export async function runPage({ id: run_id }, visit) {
  const [live, catalog] = await Promise.all([
    watchLive(visit, api.url("/runs/{run_id}/events", { run_id }), () => api.get("/runs/{run_id}", { run_id })),
    api.get("/catalog"),
    loadPlotly(),
  ]);
  return () => {
    const [run, training] = [live.value, live.training(run_id)];
    const [result, wanted] = [training.result ?? run.result, remembered().protocol];
    const own = result ? ownMeasure(result) : run.spec.evaluation.protocol;
    const measure = wanted && (!result || wanted in scoresOf(result)) ? wanted : own;
    return runView({ run, training, result, catalog, measure });
  };
}

/** What stands above each of a run's tabs. @param {Run} run @param {Catalog} catalog @param {string} tab @param {Child} [actions] */
export function runHeading(run, catalog, tab, actions) {
  setTitle(run.label);
  const analyses = partsOf(catalog, "analysis").filter(
    ({ facts }) => (facts.modality ?? run.modality) === run.modality,
  );
  const title = h("h1", {}, swatch(methodColour(catalog, run.method)), run.label);
  return [
    heading({ crumb: [run.experiment_name, `#/experiments/${run.experiment_id}`], actions }, title, statusPill(run)),
    tabs("This run", `/runs/${run.id}`, [["", "Training"], ...analyses.map(({ name, title }) => [name, title])], tab),
  ];
}

/** @param {State} state */
function runView(state) {
  const { run, training, result, catalog, measure } = state;
  const measures = result && measureSwitch(catalog, Object.keys(scoresOf(result)), measure);
  const collapse = "A spread near 0, or a rank near 1, means that the embeddings have collapsed.";
  return [
    runHeading(run, catalog, "", [measures, runControls(run, result, catalog)]),
    progressLine(state),
    lineage(run, result),
    run.error && notice("error", run.error),
    result?.warnings.map((warning) => notice("warning", warning)),
    result?.needs_task_identity &&
      notice("info", "This method needs the task's identity: each task is scored by its own network."),
    result && run.curating === training.memory.length && mayChange(run.owner) && curationCard(run, training, result),
    h("div", { class: "tiles" }, tiles(result, result ? scoresOf(result)[measure] : undefined, measure)),
    pairs(scoreCards(state), lossCard(state)),
    result && labelFreeCards(result),
    memoryCard(state),
    pairs(
      card({ title: "Tasks", note: collapse }, result && taskTable(result)),
      card({ title: "Provenance" }, provenance(run, result), specFold(run.spec)),
    ),
  ];
}

/** @param {State} state */
function progressLine({ run, training, result, catalog }) {
  const progress = training.progress?.total_steps ? training.progress : run.progress;
  const done = run.status === "completed" && result && `${whole(result.steps)} steps in ${duration(result.seconds)}`;
  const words = [dotted(activity(run, progress), done), pace(run, progress)].map((text) => h("span", {}, text));
  return h("div", { class: "progress" }, progressBar(run, progress, methodColour(catalog, run.method)), words);
}

/** @param {Run} run */
const whyEmpty = (run, otherwise = "Appears once training has begun.") =>
  hasEnded(run) ? "The run ended before this was measured." : otherwise;

/** @param {State} state */
function scoreCards(state) {
  const { run, result, catalog, measure } = state;
  const isLog = remembered().scale === "log";
  const [accuracy, forgetting, curves] = result ? scoreFigures(state, result, isLog) : Array(3).fill(whyEmpty(run));
  const title = namesUnder(measure).score.replace(/^Acc$/, "Accuracy");
  const note = result ? measureNote(catalog, measure, result) : "Every task's score, after each task learned.";
  const tools = segmented("Colour scale", { linear: "Linear", log: "Log" }, isLog ? "log" : "linear", (scale) =>
    remember({ scale }),
  );
  const colour = methodColour(catalog, run.method);
  const plasticity = "Plasticity is a task's score just after learning it.";
  return [
    chartCard({ title, note, id: "accuracy" }, accuracy),
    chartCard(
      { title: "Forgetting", note: "Points lost since each task's best score.", tools, id: "forgetting" },
      forgetting,
    ),
    chartCard({ title: "Average score and plasticity", note: plasticity, id: "curves" }, curves),
    result?.last_acc != null &&
      chartCard(BY_CLASSES, classCurves([{ name: run.label, colour, result, scores: result }])),
  ];
}

/** @param {State} state @param {Result} result @param {boolean} isLog */
function scoreFigures({ run, training, catalog, measure }, result, isLog) {
  const [scores, provisional] = [scoresOf(result)[measure], training.preview?.rows[measure]];
  const range = heatmaps.accuracyRange([scores.untrained, ...scores.accuracy, provisional ?? []]);
  return [
    heatmaps.accuracyHeatmap(result, scores, provisional, { range }),
    heatmaps.forgettingHeatmap(result, scores, isLog, { range: heatmaps.forgettingRange(scores.forgetting) }),
    runCurves({ name: run.label, colour: methodColour(catalog, run.method), result, scores }, measure),
  ];
}

/** @param {State} state */
const lossCard = ({ run, training: { losses }, result }) =>
  chartCard(
    { title: "Losses", note: "Each term, with its weight.", id: "losses" },
    result && losses.length ? lossCurves(result, losses) : whyEmpty(run),
  );

/** @param {Result} result */
function labelFreeCards(result) {
  if (!result.label_free) return null;
  const { drift, effective_rank } = result.label_free;
  const turned = "How far each task's embeddings turned while the row's task was learned.";
  const used = "How many directions each task's embeddings use.";
  return pairs(
    chartCard({ title: "Drift", note: turned, id: "drift" }, heatmaps.plainHeatmap(result, drift, "°")),
    chartCard({ title: "Effective rank", note: used }, heatmaps.plainHeatmap(result, effective_rank, "")),
  );
}

/** @param {State} state */
function memoryCard({ run, training: { memory, generated }, result, catalog }) {
  const generates = partNamed(catalog, "method", run.method)?.facts.generates;
  if (!generates && !("memory" in run.spec.method)) return null;
  const caveat = run.spec.data.label_noise
    ? "Wrong labels are struck out; the method is not told which they are."
    : "Where replay is noisy, r is the radius of a sample's noise.";
  const words = generates
    ? { title: "Generated samples", note: "What each part of the model makes up, as it stands now." }
    : { title: "Memory", note: `The samples kept for replay. ${caveat}` };
  return card(
    { ...words, id: "memory" },
    result && memory.length + generated.length
      ? [memoryGallery(run.id, memory, result), generatedGallery(run.id, generated)]
      : h("p", { class: "waiting" }, whyEmpty(run, "Appears at the end of the first task.")),
  );
}
