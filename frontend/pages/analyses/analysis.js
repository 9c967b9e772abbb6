// The frame of every analysis: it asks for the job, waits for it, and hands the result to the analysis's own view.
import { linkTo, showAgain } from "../../lib/address.js";
import { ApiError, get, getAgain, request } from "../../lib/api.js";
import { loadPlotly } from "../../charts/plot.js";
import { emptyState, heading, setTitle, swatch } from "../../ui/components.js";
import { fill, h, sleep } from "../../lib/dom.js";
import { parse } from "../../ui/form.js";
import { hasEnded } from "../../lib/live.js";
import { methodColour, partNamed } from "../../lib/parts.js";
import { showCka, showLandscape, showSelectors, showTransfer, transferPicker } from "./charts.js";
import { showDownloads } from "./downloads.js";
import { showFeatureMaps } from "./feature-maps.js";
import { optionsForm, showAnything } from "./generic.js";
import { showMap } from "./map.js";
import { runTabs } from "../runs/tabs.js";

/** @type {Record<string, (root: HTMLElement, analysis: Analysis, inside: Inside) => void>} */
const VIEWS = {
  map: showMap,
  selectors: showSelectors,
  transfer: showTransfer,
  features: showFeatureMaps,
  landscape: showLandscape,
  cka: showCka,
  export: showDownloads,
};

/** @type {Mount} */
export async function mountInside(root, { id, kind, ...params }, signal) {
  /** @type {[Run, Catalog, unknown]} */
  const [run, catalog] = await Promise.all([get(`/runs/${id}`), get("/catalog"), loadPlotly()]);
  if (signal.aborted) return;
  const part = partNamed(catalog, "analysis", kind);
  if (!part) throw new ApiError(404, "There is no such analysis.");
  const hasOwnView = Object.hasOwn(VIEWS, kind);
  setTitle(run.label);
  const typed = Object.entries(params).flatMap(([key, text]) =>
    parse(text, part.options.properties[key] ?? {})
      .slice(0, 1)
      .map((value) => [key, value]),
  );
  const options = {
    ...Object.fromEntries(typed),
    ...(kind === "transfer" && params.sources && { sources: params.sources.split("\n") }),
  };
  /** @param {Values} wanted */
  function ask(wanted) {
    const link = linkTo(`/runs/${id}/${kind}`, wanted);
    if (link === location.hash) showAgain();
    else location.hash = link;
  }
  const inside = { run, catalog, signal, options, ask };
  const body = h("div", { class: "stack", id: "analysis" });
  const title = h("h1", {}, swatch(methodColour(catalog, run.method)), run.label);
  fill(
    root,
    heading([run.experiment_name, `#/experiments/${run.experiment_id}`], title),
    runTabs(run, catalog, kind),
    !hasOwnView && optionsForm(part, params, ask),
    kind === "transfer" && transferPicker(inside),
    body,
  );
  root.querySelector(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  if (kind === "transfer" && !params.sources) return;

  /** With the options in reach, so that a mistake can be mended. @param {string} title @param {string | null} why */
  const giveUp = (title, why) =>
    fill(
      body,
      hasOwnView && kind !== "transfer" && optionsForm(part, params, ask),
      emptyState(title, why, h("button", { onclick: showAgain }, "Try again")),
    );
  try {
    /** @type {Analysis} */
    let analysis = await request("POST", `/runs/${id}/analyses`, { ...options, kind });
    const doing = h("span", { role: "status" });
    const cancel = h("button", { onclick: () => request("POST", `/analyses/${analysis.id}/cancel`) }, "Cancel");
    const waiting = emptyState(
      "Working on it…",
      [doing, h("br"), "You can leave this page; the result is kept."],
      cancel,
    );
    while (!signal.aborted) {
      analysis = (await getAgain(`/analyses/${analysis.id}`, signal)) ?? analysis;
      if (analysis.result || (hasEnded(analysis) && analysis.status !== "completed")) break;
      doing.textContent = analysis.waiting_for ?? analysis.activity ?? "Starting";
      if (!waiting.isConnected) fill(body, waiting);
      await sleep(500);
    }
    if (signal.aborted) return;
    if (analysis.result) (hasOwnView ? VIEWS[kind] : showAnything)(body, analysis, inside);
    else giveUp(analysis.status === "failed" ? "This analysis failed" : "This analysis was cancelled", analysis.error);
  } catch (error) {
    if (!(error instanceof ApiError && [409, 422].includes(error.status))) throw error;
    giveUp("Nothing to show yet", error.message);
  }
}
