import { linkTo, remember } from "../../lib/address.js";
import { get } from "../../lib/api.js";
import { mayChange } from "../../lib/session.js";
import { accuracyCurves, forgettingCurves } from "../../charts/curves.js";
import {
  accuracyHeatmap,
  accuracyRange,
  colourKey,
  forgettingHeatmap,
  forgettingRange,
} from "../../charts/heatmaps.js";
import { Chart, loadPlotly } from "../../charts/plot.js";
import { card, heading, segmented, setTitle, statusPill, swatch } from "../../ui/components.js";
import { fill, h, refill } from "../../lib/dom.js";
import { made, mean, plural } from "../../lib/format.js";
import { Live, hasEnded } from "../../lib/live.js";
import { measureNote, measureSwitch, ownMeasure, scoresOf } from "../../lib/measures.js";
import { methodColour } from "../../lib/parts.js";
import { DASHES } from "../../lib/theme.js";
import { controls } from "../runs/controls.js";
import { describeDialog, tagLinks } from "./description.js";
import { paramsOf } from "../launch/draft.js";
import { Results } from "./results.js";
import { runsTable } from "./runs-table.js";

const MOST_HEATMAPS = 24;

/** @type {Mount} */
export async function mountExperiment(root, { id, ...params }, signal) {
  const path = `/experiments/${id}`;
  /** @type {[Experiment, Catalog, unknown]} */
  const [first, catalog] = await Promise.all([get(path), get("/catalog"), loadPlotly()]);
  if (signal.aborted) return;
  /** @type {string | undefined} */
  let measure = params.protocol;
  let matrix = params.matrix ?? "accuracy";
  let withFloors = params.zoom === "floors";

  const [title, actions, feedback, notes, protocols, table, panels, key] = [
    "title",
    "actions",
    "stack",
    "stack",
    "",
    "",
    "multiples",
    "key",
  ].map((kind) => h("div", { class: kind }));
  const [facts, shown] = [h("span", {}), h("span", {})];
  const [accuracy, forgetting] = ["accuracy", "forgetting"].map((name) => new Chart(name, signal));
  /** By run. @type {Map<string, Chart>} */
  const charts = new Map();
  const summary = new Results(catalog, signal, { report: `${path}/report` });
  const tableNote = h("span", {}, "Scores appear after each run's first task.");
  const matrices = segmented(
    "Matrix",
    { accuracy: "Accuracy", forgetting: "Forgetting", log: "Forgetting, log" },
    matrix,
    (value) => {
      remember({ matrix: (matrix = value) });
      live.redraw();
    },
  );
  const zoom = segmented(
    "Floors",
    { close: "Close up", floors: "With floors" },
    withFloors ? "floors" : "close",
    (value) => {
      remember({ zoom: value });
      withFloors = value === "floors";
      live.redraw();
    },
  );
  fill(
    root,
    heading(["Experiments", "#/"], title, facts, [protocols, actions]),
    feedback,
    notes,
    summary.element,
    summary.trialsCard,
    card({ title: "Runs", note: tableNote }, table),
    card({ title: "Heatmaps", note: shown, tools: matrices, id: "heatmaps" }, panels, key),
    h(
      "div",
      { class: "pairs" },
      card(
        { title: "Average score", note: "Over the tasks learned so far.", tools: zoom, id: "curves" },
        accuracy.element,
      ),
      card({ title: "Average forgetting", note: "Over the earlier tasks; lower is better." }, forgetting.element),
      summary.timeCard,
      summary.sweepCard,
    ),
  );
  const live = new Live(path, first, render, signal);

  async function render() {
    const { runs, name, tags, request } = live.subject;
    const results = runs.flatMap((run) => live.state(run.id).result ?? []);
    const measures = [...new Set(results.flatMap((result) => Object.keys(scoresOf(result))))];
    if (results.length && !measures.includes(measure ?? "")) measure = ownMeasure(results[0]);
    const chosen = measure ?? "within-task";
    const finals = runs.filter(({ varied }) => !(/** @type {Values} */ (varied).tuned?.trial));
    const series = seriesOf(finals, live, chosen, catalog);

    setTitle(name);
    refill(title, [name, tags, runs.map((run) => run.status)], () => [
      h("h1", {}, name),
      statusPill(live.subject),
      tagLinks(tags),
    ]);
    refill(
      notes,
      live.subject.notes,
      () => live.subject.notes !== "" && h("p", { class: "card notes" }, live.subject.notes),
    );
    facts.textContent = `${request.preset} · ${plural(runs.length, "run")} · ${made(live.subject)}`;
    refill(actions, [name, runs.map((run) => [run.status, run.requested, run.curating])], () => [
      mayChange(live.subject.owner) &&
        h("button", { onclick: () => describeDialog(live.subject, live.refresh) }, "Rename or tag"),
      h("a", { class: "button", href: linkTo("/new", paramsOf(request, catalog)) }, "Launch again"),
      controls({
        noun: "experiment",
        name,
        path,
        runs,
        canPrune: true,
        feedback,
        refresh: live.refresh,
      }),
    ]);
    refill(
      protocols,
      measures,
      () =>
        measures.length > 0 &&
        measureSwitch(catalog, measures, chosen, (other) => (remember({ protocol: (measure = other) }), live.redraw())),
    );
    if (results.length) {
      const trials = finals.length < runs.length ? " Trials are scored on their validation split." : "";
      const final = finals.map((run) => live.state(run.id).result).find(Boolean);
      tableNote.textContent = measureNote(catalog, chosen, final ?? results[0]) + (final ? trials : "");
    }
    const rows = runs.map((run) => withLiveScores(run, live.state(run.id), chosen));
    refill(table, rows, () => runsTable(rows, catalog, chosen));

    const provisional = (/** @type {RunSummary} */ run) => live.state(run.id).preview?.rows[chosen];
    const range =
      matrix === "accuracy"
        ? accuracyRange(
            series.flatMap(({ run, scores }) => [scores.untrained, ...scores.accuracy, provisional(run) ?? []]),
          )
        : forgettingRange(series.flatMap(({ scores }) => scores.forgetting));
    refill(
      key,
      [matrix, range, series.length > 0, document.documentElement.dataset.theme],
      () => series.length > 0 && colourKey(matrix, range),
    );
    const heatmaps = finals.slice(0, MOST_HEATMAPS).map((run) => {
      const chart = charts.get(run.id) ?? new Chart(run.label, signal);
      charts.set(run.id, chart);
      return { run, chart };
    });
    shown.textContent = `${finals.length > MOST_HEATMAPS ? `The first ${MOST_HEATMAPS} runs` : "Every run"}, on one colour scale.`;
    refill(
      panels,
      heatmaps.map(({ run }) => run.id),
      () => heatmaps.map(({ run, chart }) => panel(run, chart, catalog)),
    );
    for (const { run, chart } of heatmaps) {
      const one = series.find((other) => other.run.id === run.id);
      const look = { range, width: chart.element.clientWidth, bare: true };
      if (!one) await chart.draw(whyEmpty(run, live.state(run.id)));
      else if (matrix === "accuracy") await chart.draw(accuracyHeatmap(one.result, one.scores, provisional(run), look));
      else await chart.draw(forgettingHeatmap(one.result, one.scores, matrix === "log", look));
    }
    const nothing = hasEnded(live.subject) ? "No run got as far as a score." : "Appears once training has begun.";
    await accuracy.draw(series.length ? accuracyCurves(series, chosen, withFloors) : nothing);
    await forgetting.draw(series.length ? forgettingCurves(series) : nothing);
    const completed = runs.filter((run) => run.status === "completed");
    const isScored = completed.some((run) => series.some((one) => one.run.id === run.id));
    await summary.show(`${path}/table`, { protocol: isScored ? chosen : "" }, [
      runs.map((run) => run.id),
      runs.filter(hasEnded).length,
    ]);
  }
}

/** @param {RunSummary} run @param {Chart} chart @param {Catalog} catalog */
function panel({ id, method, label }, chart, catalog) {
  const link = h("a", { class: "run-name", href: `#/runs/${id}` }, swatch(methodColour(catalog, method)), label);
  return h("figure", {}, h("figcaption", {}, link), chart.element);
}

/**
 * A method keeps its colour, its variants differ in their dashes, and seeds look alike.
 * @param {RunSummary[]} runs @param {Live<Experiment>} live @param {string} measure @param {Catalog} catalog
 */
function seriesOf(runs, live, measure, catalog) {
  const nameOf = (/** @type {RunSummary} */ run) => run.label.replace(/ · seed \d+$/, "");
  const variants = [...new Map(runs.map((run) => [nameOf(run), run.method]))];
  return runs.flatMap((run) => {
    const { result } = live.state(run.id);
    const scores = result && scoresOf(result)[measure];
    if (!result || !scores) return [];
    const name = nameOf(run);
    const variant = variants.filter(([, method]) => method === run.method).findIndex(([other]) => other === name);
    return [
      {
        run,
        name,
        group: name,
        colour: methodColour(catalog, run.method),
        dash: DASHES[variant % DASHES.length],
        result,
        scores,
      },
    ];
  });
}

/** @param {RunSummary} run @param {RunState} state @param {string} measure @returns {RunSummary} */
function withLiveScores(run, { result, progress }, measure) {
  if (!result) return run;
  const scores = scoresOf(result)[measure];
  const untrained = scores && mean(scores.untrained.slice(0, result.stages[result.accuracy.length - 1]?.learned));
  const headline = {
    protocol: measure,
    acc: scores?.acc,
    fgt: scores?.fgt,
    untrained,
    pretrained: result.pretrained,
    warnings: result.warnings.length,
    seconds: result.seconds,
  };
  return { ...run, headline, progress: progress?.total_steps ? progress : run.progress };
}

/** @param {RunSummary} run @param {RunState} state */
function whyEmpty(run, state) {
  if (state.result) return "This run has no such score.";
  return hasEnded(run) ? "Ended before its first score." : run.status === "running" ? "Starting…" : "Not started yet.";
}
