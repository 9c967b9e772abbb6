import { capitalised, mean } from "../lib/format.js";
import { floorName, namesUnder } from "../lib/measures.js";
import { seriesColour, themeColour } from "../lib/theme.js";
import { axis, escape } from "./plot.js";

/** @typedef {{name: string, colour: string, result: Result, scores: Scores, dash?: string, group?: string}} Series */

/** @param {Series} series @param {Row} y @param {Values} [more] */
function line({ name, colour, result, dash, group }, y, more = {}) {
  return {
    name: escape(name),
    legendgroup: group,
    x: result.stages.slice(0, y.length).map(({ learned }) => learned),
    y,
    mode: "lines+markers",
    line: { color: colour, width: 2.5, dash },
    marker: { size: 7 },
    cliponaxis: false,
    ...more,
  };
}

/** Runs that differ only in their seed share one entry in the legend. @param {Values[]} traces */
const legendOnce = (traces) =>
  traces.map((trace, index) => ({
    ...trace,
    showlegend: !trace.legendgroup || traces.findIndex((other) => other.legendgroup === trace.legendgroup) === index,
  }));

/**
 * Each floor's mean over the tasks learned so far, and over the runs.
 * @param {Series[]} series @param {string} measure
 */
function floors(series, measure) {
  const sameTasks = new Set(series.map(({ result }) => result.provenance.data_hash)).size === 1;
  if (!sameTasks) return [];
  const x = series[0].result.tasks.map((_, index) => index + 1);
  const pooled = series[0].scores.accuracy[0]?.at(-1) === null; // Such a score's floors are those of the last task.
  /** @param {"untrained" | "raw" | "majority"} floor @param {string} name @param {string} dash */
  const trace = (floor, name, dash) => ({
    name,
    x: pooled ? [x.length - 0.5, x.length, x.length + 0.2] : x,
    y: (pooled ? [x.length, x.length, x.length] : x).map((n) =>
      mean(series.map(({ scores }) => mean(scores[floor].slice(0, n)))),
    ),
    mode: x.length > 1 || pooled ? "lines" : "markers",
    line: { color: themeColour("muted"), width: 1.25, dash },
  });
  return [
    trace("untrained", floorName(...series.map(({ result }) => result)), "dash"),
    trace("raw", "Raw kNN", "dot"),
    trace("majority", namesUnder(measure).lowest, "dashdot"),
  ].filter(({ y }) => y.some((value) => value != null));
}

/** @param {Series[]} series @param {string} title @param {Values} [yaxis] */
function overTasks(series, title, yaxis = {}) {
  const tasks = Math.max(...series.map(({ result }) => result.tasks.length));
  return {
    xaxis: axis("Tasks learned", { range: [0.8, tasks + 0.2], dtick: Math.ceil(tasks / 10), showgrid: false }),
    yaxis: axis(title, { hoverformat: ".2f", ...yaxis }),
    hovermode: series.length > 8 ? "closest" : "x unified",
    showlegend: true,
  };
}

/** One run: its average accuracy and its plasticity, against the floors. @param {Series} series @param {string} measure */
export function runCurves(series, measure) {
  const { scores } = series;
  const plasticity = line({ ...series, name: "Plasticity" }, scores.plasticity, {
    x: scores.plasticity.map((_, index) => index + 1),
    mode: "markers",
    marker: { size: 10, symbol: "diamond-open", color: themeColour("text") },
  });
  const data = [line({ ...series, name: "Average score" }, scores.acc_by_row), plasticity];
  return { data: [...data, ...floors([series], measure)], layout: overTasks([series], "Score (%)") };
}

/** @param {Series[]} series @param {string} measure @param {boolean} withFloors */
export function accuracyCurves(series, measure, withFloors) {
  const lines = legendOnce(series.map((one) => line(one, one.scores.acc_by_row)));
  return {
    data: [...lines, ...(withFloors ? floors(series, measure) : [])],
    layout: overTasks(series, `${namesUnder(measure).score} (%)`),
  };
}

/** Class-IL over all test samples so far, against the classes seen. @param {Series[]} series @returns {Figure} */
export function classCurves(series) {
  const data = series.map((one) => line(one, one.result.incremental_acc, { x: one.result.classes_seen }));
  const counts = [...new Set(series.flatMap(({ result }) => result.classes_seen))];
  const xaxis = axis("Classes seen", { showgrid: false, ...(counts.length <= 12 && { tickvals: counts }) });
  return { data: legendOnce(data), layout: { ...overTasks(series, "Class-IL accuracy (%)"), xaxis } };
}

/** @param {Series[]} series */
export function forgettingCurves(series) {
  const data = legendOnce(series.map((one) => line(one, one.scores.fgt_by_row)));
  return { data, layout: overTasks(series, "Fgt (points)", { rangemode: "tozero" }) };
}

/** A line for each term. @param {Losses[]} losses */
export function lossLines(losses) {
  const names = [...new Set(losses.flatMap(({ terms }) => Object.keys(terms)))];
  return names.map((name, index) => {
    const points = losses.filter(({ terms }) => name in terms);
    return {
      name: capitalised(name),
      x: points.map(({ step }) => step),
      y: points.map(({ terms }) => terms[name]),
      mode: points.length > 20 ? "lines" : "lines+markers",
      line: { color: seriesColour(index), width: 1.5 },
    };
  });
}

/** The losses of a run, with its tasks as bands. @param {Result} result @param {Losses[]} losses @returns {Figure} */
export function lossCurves(result, losses) {
  let total = 0;
  const bands = result.stages.map(({ steps }, index) => ({
    type: "rect",
    layer: "below",
    yref: "paper",
    ...{ x0: total, x1: (total += steps), y0: 0, y1: 1 },
    line: { width: 0 },
    fillcolor: themeColour("muted"),
    opacity: index % 2 ? 0.07 : 0,
  }));
  const xaxis = axis("Step (a band per task)", { range: [0, total], showgrid: false });
  return {
    data: lossLines(losses),
    layout: {
      xaxis,
      yaxis: axis("Loss", { hoverformat: ".4~g" }),
      shapes: bands,
      hovermode: "x unified",
      showlegend: true,
    },
  };
}

/** A model's score on each batch before it was learned. Those that were kept back are crosses.
 * @param {Api["VersionSummary"][]} versions */
export function batchScores(versions) {
  const scored = versions.flatMap(({ before, ...own }) =>
    before ? [{ ...before, ...own, right: before.accuracy }] : [],
  );
  /** @param {boolean} isShipped */
  function trace(isShipped) {
    const own = scored.filter(({ ship }) => ship === isShipped);
    const color = themeColour(isShipped ? "link" : "bad");
    const [array, arrayminus] = [own.map(({ high, right }) => high - right), own.map(({ low, right }) => right - low)];
    return {
      name: isShipped ? "Learned" : "Kept back",
      x: own.map((one) => scored.indexOf(one)),
      y: own.map(({ right }) => right),
      text: own.map(({ batch, version, n }) => `${escape(batch ?? "")}: ${n} labels, by version ${version}`),
      hovertemplate: "%{y:.1f}<br>%{text}<extra></extra>",
      error_y: { array, arrayminus, color, thickness: 1.25, width: 3 },
      mode: isShipped ? "lines+markers" : "markers",
      line: { color, width: 2.5 },
      marker: { color, size: 8, symbol: isShipped ? "circle" : "x" },
      cliponaxis: false,
    };
  }
  const named = scored.filter((_, place) => place % Math.ceil(scored.length / 12) === 0);
  const ticks = {
    tickvals: named.map((one) => scored.indexOf(one)),
    ticktext: named.map(({ batch, number }) => escape(batch?.slice(0, 16) ?? `version ${number}`)),
  };
  const xaxis = axis("Batch", { ...ticks, range: [-0.5, scored.length - 0.5], showgrid: false, zeroline: false });
  return {
    data: [trace(true), trace(false)],
    layout: { xaxis, yaxis: axis("Accuracy (%)"), showlegend: scored.some(({ ship }) => !ship) },
  };
}
