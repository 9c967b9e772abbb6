import { remember } from "../../lib/address.js";
import { get } from "../../lib/api.js";
import { lossCurves, runCurves } from "../../charts/curves.js";
import {
  accuracyHeatmap,
  accuracyRange,
  forgettingHeatmap,
  forgettingRange,
  plainHeatmap,
} from "../../charts/heatmaps.js";
import { Chart, loadPlotly } from "../../charts/plot.js";
import {
  activity,
  card,
  heading,
  notice,
  pace,
  progressBar,
  segmented,
  setTitle,
  statusPill,
  swatch,
} from "../../ui/components.js";
import { fill, h, refill } from "../../lib/dom.js";
import { duration, whole } from "../../lib/format.js";
import { Live, hasEnded } from "../../lib/live.js";
import { measureNote, measureSwitch, namesUnder, ownMeasure, scoresOf } from "../../lib/measures.js";
import { methodColour, partNamed } from "../../lib/parts.js";
import { controls } from "./controls.js";
import { curationCard } from "./curation.js";
import { generatedGallery, memoryGallery } from "./memory.js";
import { lineage, provenance, specFold, taskTable, tiles } from "./facts.js";
import { runTabs } from "./tabs.js";
import { steeringButtons } from "./steering.js";

/** @type {Mount} */
export async function mountRun(root, { id, ...params }, signal) {
  const path = `/runs/${id}`;
  /** @type {[Run, Catalog, unknown]} */
  const [first, catalog] = await Promise.all([get(path), get("/catalog"), loadPlotly()]);
  if (signal.aborted) return;
  setTitle(first.label);
  const colour = methodColour(catalog, first.method);
  const experiment = `#/experiments/${first.experiment_id}`;
  let measure = params.protocol ?? first.spec.evaluation.protocol;
  let logScale = params.scale === "log";

  const [status, protocols, tasks, actions, progress, figures] = ["", "", "", "actions", "progress", "tiles"].map(
    (kind) => h("div", { class: kind }),
  );
  const [feedback, notices, curation, gallery, origin] = Array.from({ length: 5 }, () => h("div", { class: "stack" }));
  const [drift, rank] = ["drift", "effective rank"].map((name) => new Chart(name, signal));
  const labelFree = h(
    "div",
    { class: "pairs", hidden: true },
    card(
      { title: "Drift", note: "How far each task's embeddings turned while the row's task was learned.", id: "drift" },
      drift.element,
    ),
    card({ title: "Effective rank", note: "How many directions each task's embeddings use." }, rank.element),
  );
  const [accuracy, forgetting, curves, losses] = ["accuracy", "forgetting", "scores", "losses"].map(
    (name) => new Chart(name, signal),
  );
  const accuracyTitle = h("span", {}, "Accuracy");
  const accuracyNote = h("span", {}, "Every task's score, after each task learned.");
  const scale = segmented("Colour scale", { linear: "Linear", log: "Log" }, logScale ? "log" : "linear", (value) => {
    remember({ scale: value });
    logScale = value === "log";
    live.redraw();
  });
  const generates = partNamed(catalog, "method", first.method)?.facts.generates;
  const memory = generates
    ? { title: "Generated samples", note: "What each part of the model makes up, as it stands now." }
    : "memory" in first.spec.method && {
        title: "Memory",
        note: first.spec.data.label_noise
          ? "The samples kept for replay. Wrong labels are struck out; the method is not told which they are."
          : "The samples kept for replay. Where replay is noisy, r is the radius of a sample's noise.",
      };
  fill(
    root,
    heading([first.experiment_name, experiment], [h("h1", {}, swatch(colour), first.label), status], null, [
      protocols,
      actions,
    ]),
    runTabs(first, catalog, ""),
    feedback,
    progress,
    notices,
    curation,
    figures,
    h(
      "div",
      { class: "pairs" },
      card({ title: accuracyTitle, note: accuracyNote, id: "accuracy" }, accuracy.element),
      card(
        { title: "Forgetting", note: "Points lost since each task's best score.", tools: scale, id: "forgetting" },
        forgetting.element,
      ),
      card(
        {
          title: "Average score and plasticity",
          note: "Plasticity is a task's score just after learning it.",
          id: "curves",
        },
        curves.element,
      ),
      card({ title: "Losses", note: "Each term, with its weight.", id: "losses" }, losses.element),
    ),
    labelFree,
    memory && card({ ...memory, id: "memory" }, gallery),
    h(
      "div",
      { class: "pairs" },
      card(
        { title: "Tasks", note: "A spread near 0, or a rank near 1, means that the embeddings have collapsed." },
        tasks,
      ),
      card({ title: "Provenance" }, origin, specFold(first.spec)),
    ),
  );
  /** @type {Live<Run>} */
  const live = new Live(path, first, render, signal);

  async function render() {
    const run = live.subject;
    const state = live.state(id);
    const result = state.result ?? run.result;
    if (result && !(measure in scoresOf(result))) measure = ownMeasure(result);
    labelFree.hidden = !result?.label_free;
    accuracyTitle.textContent = namesUnder(measure).score.replace(/^Acc$/, "Accuracy");
    const scores = result ? scoresOf(result)[measure] : undefined;
    const reading = state.progress?.total_steps ? state.progress : run.progress;

    refill(status, [run.status, run.requested], () => statusPill(run));
    refill(actions, [run.status, run.requested, run.curating, run.checkpoints, result?.accuracy.length], () => [
      steeringButtons(run, result, catalog),
      controls({
        noun: "run",
        name: run.label,
        path,
        runs: [run],
        canPrune: run.checkpoints.length > 1,
        parent: `/experiments/${run.experiment_id}`,
        feedback,
        refresh: live.refresh,
      }),
    ]);
    const isCurating = result && run.curating && run.curating === state.memory.length;
    refill(curation, [isCurating, run.curating], () =>
      isCurating ? curationCard(run, state, result, live.refresh) : null,
    );
    const done = run.status === "completed" && result && `${whole(result.steps)} steps in ${duration(result.seconds)}`;
    fill(
      progress,
      progressBar(run, reading, colour),
      h("span", {}, done || activity(run, reading)),
      h("span", {}, pace(run, reading)),
    );
    refill(notices, [run.error, result?.warnings, run.forks, run.spec, result?.lineage], () => [
      lineage(run, result),
      run.error && notice("error", run.error),
      result?.warnings.map((warning) => notice("warning", warning)),
      result?.needs_task_identity &&
        notice("info", "This method needs the task's identity: each task is scored by its own network."),
    ]);
    refill(figures, [scores, measure, result?.memory_purity], () => tiles(result, scores, measure));
    refill(origin, [run.disk_bytes, result?.seconds], () => provenance(run, result));

    const nothing = hasEnded(run) ? "The run ended before this was measured." : "Appears once training has begun.";
    refill(gallery, [state.memory, state.generated, result?.memory, result?.memory_quality, hasEnded(run)], () =>
      result && state.memory.length + state.generated.length
        ? [memoryGallery(id, state.memory, result), generatedGallery(id, state.generated)]
        : h("p", { class: "waiting" }, hasEnded(run) ? nothing : "Appears at the end of the first task."),
    );
    if (!result || !scores)
      return Promise.all([accuracy, forgetting, curves, losses].map((chart) => chart.draw(nothing)));

    const measures = Object.keys(scoresOf(result));
    refill(protocols, measures, () =>
      measureSwitch(
        catalog,
        measures,
        measure,
        (chosen) => (remember({ protocol: (measure = chosen) }), live.redraw()),
      ),
    );
    refill(tasks, result.health, () => taskTable(result));
    accuracyNote.textContent = measureNote(catalog, measure, result);
    const provisional = state.preview?.rows[measure];
    const width = accuracy.element.clientWidth;
    const range = accuracyRange([scores.untrained, ...scores.accuracy, provisional ?? []]);
    return Promise.all([
      accuracy.draw(accuracyHeatmap(result, scores, provisional, { range, width })),
      forgetting.draw(
        forgettingHeatmap(result, scores, logScale, { range: forgettingRange(scores.forgetting), width }),
      ),
      curves.draw(runCurves({ name: run.label, colour, result, scores }, measure)),
      losses.draw(state.losses.length ? lossCurves(result, state.losses) : nothing),
      result.label_free && drift.draw(plainHeatmap(result, result.label_free.drift, "°", width)),
      result.label_free && rank.draw(plainHeatmap(result, result.label_free.effective_rank, "", width)),
    ]);
  }
}
