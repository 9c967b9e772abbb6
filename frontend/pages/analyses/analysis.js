// The frame of every analysis: it asks for the job, waits for it, and hands the result to the analysis's own view.
import { loadPlotly } from "../../charts/plot.js";
import { linkTo, remembered, showAgain } from "../../lib/address.js";
import { ApiError, api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { hasEnded } from "../../lib/live.js";
import { partNamed } from "../../lib/parts.js";
import { mayChange } from "../../lib/session.js";
import { actionButton, button, emptyState } from "../../ui/components.js";
import { newForm, valuesOf } from "../../ui/form.js";
import { runHeading } from "../runs/run.js";
import { ckaView, landscapeView, scoredSets, selectorsView, transferPicker, transferView } from "./charts.js";
import { downloadsView } from "./downloads.js";
import { featureMapsView } from "./feature-maps.js";
import { genericView, optionsForm } from "./generic.js";
import { mapView } from "./map.js";

/** @type {Map<string, AnalysisView>} */
const VIEWS = new Map([
  ["map", mapView],
  ["selectors", selectorsView],
  ["transfer", transferView],
  ["features", featureMapsView],
  ["landscape", landscapeView],
  ["cka", ckaView],
  ["export", downloadsView],
]);

/** @type {Page} */
export async function analysisPage({ id: run_id, kind }, visit) {
  const [run, catalog] = await Promise.all([
    visit.watch(() => api.get("/runs/{run_id}", { run_id })),
    api.get("/catalog"),
    loadPlotly(),
  ]);
  const part = partNamed(catalog, "analysis", kind);
  if (!part) throw new ApiError(404, "There is no such analysis.");
  visit.signal.throwIfAborted();
  const form = newForm(remembered());
  const options = Object.entries(part.options.properties).flatMap(([key, property]) =>
    key === "kind" ? [] : { key, property },
  );
  const sources = kind === "transfer" && { sources: form.typed.sources?.split("\n").filter(Boolean) ?? [] };
  const wanted = { ...valuesOf(options, form.typed), ...sources, kind };
  const job = sources && !sources.sources.length ? null : await watchAnalysis(run_id, wanted, visit);
  const earlier = sources && !mayChange() && (await api.get("/runs/{run_id}/analyses", { run_id }));
  /** @param {Values} options */
  function ask(options) {
    const link = linkTo(`/runs/${run_id}/${kind}`, options);
    link === location.hash ? showAgain() : (location.hash = link);
  }
  return () => {
    const [analysis, context] = [job?.value, { run: run.value, catalog, ask }];
    // After a failure the options are in reach, so that a mistake can be mended.
    const hasFailed =
      analysis instanceof ApiError ? analysis.status === 422 : analysis && hasEnded(analysis) && !analysis.result;
    return [
      runHeading(run.value, catalog, kind),
      earlier && scoredSets(earlier, context),
      sources
        ? mayChange() && transferPicker(form, context)
        : (hasFailed || !VIEWS.has(kind)) && optionsForm(part, options, form, ask),
      h(
        "div",
        { class: "stack", id: "analysis" },
        analysis && jobView(analysis, VIEWS.get(kind) ?? genericView, context),
      ),
    ];
  };
}

/** Asks for an analysis, and watches it until it has ended. Its value is the refusal, if there is one.
 * @param {string} run_id @param {Values} options @param {Visit} visit @returns {Promise<{value: Analysis | ApiError}>} */
async function watchAnalysis(run_id, options, visit) {
  const asked = await api
    .post("/runs/{run_id}/analyses", { run_id }, options)
    .catch((/** @type {ApiError} */ error) => error);
  if (asked instanceof ApiError)
    return [403, 409, 422].includes(asked.status) ? { value: asked } : Promise.reject(asked);
  let latest = asked;
  const load = async () =>
    (latest = latest.result ? latest : await api.get("/analyses/{analysis_id}", { analysis_id: asked.id }));
  return visit.watch(load, { every: (analysis) => (hasEnded(analysis) ? Infinity : 300) });
}

/** @param {Analysis | ApiError} analysis @param {AnalysisView} view @param {Parameters<AnalysisView>[1]} context */
function jobView(analysis, view, context) {
  const again = button("Try again", showAgain);
  if (analysis instanceof ApiError && analysis.status === 403)
    return emptyState("Not computed yet", "A viewer sees an analysis once a member has opened it.", again);
  if (analysis instanceof ApiError) return emptyState("Nothing to show yet", analysis.message, again);
  const { id: analysis_id, status, result, error, waiting_for, activity } = analysis;
  if (result) return view({ ...analysis, result }, context);
  if (hasEnded(analysis))
    return emptyState(`This analysis ${status === "failed" ? "failed" : "was cancelled"}`, error, again);
  const doing = h("span", { role: "status" }, waiting_for ?? activity ?? "Starting");
  const cancel =
    mayChange(analysis.owner) &&
    actionButton("Cancel", () => api.post("/analyses/{analysis_id}/cancel", { analysis_id }));
  return emptyState("Working on it…", [doing, h("br"), "You can leave this page; the result is kept."], cancel);
}
