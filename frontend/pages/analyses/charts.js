// The analyses that are a few charts each.
import { VIRIDIS } from "../../charts/heatmaps.js";
import { axis, chartCard, escape } from "../../charts/plot.js";
import { button, card, checkbox, note } from "../../ui/components.js";
import { h } from "../../lib/dom.js";
import { mean, plural } from "../../lib/format.js";
import { categoryColour, themeColour } from "../../lib/theme.js";

const SCALE = VIRIDIS.map((colour, index) => [index / (VIRIDIS.length - 1), colour]);
const COLOUR_BAR = { thickness: 8, outlinewidth: 0 };
const QUALITIES = {
  log_determinant: ["Entropy", "The log-determinant of the picks' embeddings. Higher spans more."],
  coverage: ["Coverage", "The mean cosine from a task's samples to their nearest pick."],
  class_balance: ["Class balance", "1 is even. No selector sees the labels."],
};

/** @type {AnalysisView} */
export function selectorsView({ result }) {
  const cards = Object.entries(QUALITIES).map(([quality, [title, note]]) =>
    chartCard({ title, note }, qualityFigure(result, quality, title)),
  );
  const about = `Every selector picks up to ${plural(result.share, "sample")} of each task from the same embeddings. A dot is a task, and the diamond their mean.`;
  return [note(about), h("div", { class: "thirds" }, cards)];
}

/** @param {Values} result @param {string} quality @param {string} title */
function qualityFigure(result, quality, title) {
  /** @type {[string, Values[]][]} */
  const selectors = Object.entries(result.selectors);
  if (selectors[0][1].every((task) => task[quality] == null)) return "The data has no classes to balance.";
  const data = selectors.flatMap(([name, tasks], index) => {
    const [x, color] = [tasks.map((task) => task[quality]), categoryColour(index)];
    const y = x.map(() => (name === result.used ? `<b>${name}</b> (this run)` : name));
    const text = tasks.map((_, task) => `Task ${task + 1}`);
    const dots = { x, text, marker: { color, size: 7, opacity: 0.45 } };
    const diamond = { x: [mean(x)], text: ["Mean"], marker: { color, size: 15, symbol: "diamond" } };
    return [dots, diamond].map((trace) => ({
      ...trace,
      y,
      mode: "markers",
      hovertemplate: "%{text}: %{x:.3f}<extra></extra>",
    }));
  });
  return { data, layout: { xaxis: axis(title), yaxis: axis("", { autorange: "reversed" }), showlegend: false } };
}

/** The choice of data to score on. @param {Form} form @param {Parameters<AnalysisView>[1]} context */
export function transferPicker(form, { catalog, run, ask }) {
  const seen = [run.spec.data, ...run.spec.data.append].map(({ source }) => source);
  const offered = catalog.sources.filter(({ name }) => !seen.includes(name));
  const chosen = form.typed.sources?.split("\n") ?? [];
  const ticks = offered.map(({ name, title, description }) => {
    /** @param {boolean} isOn */
    function choose(isOn) {
      const names = offered.map((one) => one.name).filter((other) => (other === name ? isOn : chosen.includes(other)));
      form.change("sources", names.join("\n"));
    }
    return h("label", { class: "tick", title: description }, checkbox(chosen.includes(name), choose), title);
  });
  const note = "Tick sets of labelled images that this run never saw. Built-in ones are downloaded when first used.";
  const tools = button("Score", () => ask(form.typed), "primary");
  return card({ title: "Data sets to score on", note, tools }, h("div", { class: "pills wide" }, ticks));
}

/** What a viewer has in place of that choice: the sets that members have scored.
 * @param {Analysis[]} analyses @param {Parameters<AnalysisView>[1]} context */
export function scoredSets(analyses, { catalog, run, ask }) {
  const current = analyses.filter(
    ({ status, stages }) => status === "completed" && stages === run.result?.accuracy.length,
  );
  const choices = current
    .map(({ options }) => /** @type {Values} */ (options))
    .filter(({ kind }) => kind === "transfer")
    .map(({ sources, per_class }) => {
      const titles = sources.map((/** @type {string} */ source) => sourceTitle(catalog, source));
      return button(titles.join(", "), () => ask({ sources: sources.join("\n"), per_class }));
    });
  const note = choices.length ? "Those that members have chosen." : "A viewer sees them once a member has chosen some.";
  return card({ title: "Data sets scored on", note }, h("div", { class: "pills wide" }, choices));
}

/** @param {Parameters<AnalysisView>[1]["catalog"]} catalog @param {string} source */
const sourceTitle = (catalog, source) => catalog.sources.find(({ name }) => name === source)?.title ?? source;

/** @type {AnalysisView} */
export function transferView({ result, options }, { catalog }) {
  const note = `kNN among all of a data set's classes, with at most ${options.per_class} images of each to vote and as many to test.`;
  const data = /** @type {Values[]} */ (result.sources).map(({ source, classes, accuracy }, index) => ({
    name: escape(`${sourceTitle(catalog, source)} (${classes} classes)`),
    x: result.stages,
    y: accuracy,
    mode: "lines+markers",
    line: { color: categoryColour(index), width: 2.5 },
  }));
  const axes = { xaxis: axis("", { showgrid: false }), yaxis: axis("Accuracy (%)", { hoverformat: ".2f" }) };
  const layout = { ...axes, showlegend: true, hovermode: "x unified" };
  return chartCard({ title: "Accuracy on unseen data", note }, { data, layout });
}

/** @type {AnalysisView} */
export function landscapeView({ result: { steps, surfaces, stages } }) {
  const losses = surfaces.flatMap((/** @type {Values} */ { losses }) => losses.flat()).filter(Number.isFinite);
  const middle = Math.floor(steps.length / 2);
  const scale = { zmin: Math.min(...losses), zmax: Math.max(...losses), colorscale: SCALE, colorbar: COLOUR_BAR };
  const lines = { ncontours: 20, line: { width: 0.4, smoothing: 1.2 }, hovertemplate: "%{z:.3f}<extra></extra>" };
  const cards = surfaces.map((/** @type {Values} */ { stage, losses: z }) => {
    const marker = { symbol: "cross-thin", size: 12, line: { color: "#fff", width: 2 } };
    const data = [
      { type: "contour", x: steps, y: steps, z, ...scale, ...lines },
      { x: [0], y: [0], mode: "markers", marker, hoverinfo: "skip" },
    ];
    const [xaxis, yaxis] = ["First", "Second"].map((which) => axis(`${which} direction`, { range: [-1, 1] }));
    const note = `The first task's loss is ${z[middle][middle]?.toPrecision(3)} at the weights themselves (+).`;
    return chartCard({ title: stages[stage], note }, { data, layout: { xaxis, yaxis, showlegend: false } });
  });
  const about =
    "The weights are moved along two random directions, each filter by up to its own length. A wide, low basin is hard to forget. Both charts have one scale.";
  return [note(about), h("div", { class: "pairs tall" }, cards)];
}

/** @type {AnalysisView} */
export function ckaView({ result: { stages, cka, samples } }) {
  const note = `Linear CKA of the features of ${samples} held-out samples. 1 means the same geometry.`;
  const cells = {
    ...{ type: "heatmap", x: stages, y: stages, z: cka, xgap: 3, ygap: 3 },
    ...{ zmin: 0, zmax: 1, colorscale: SCALE, colorbar: COLOUR_BAR },
    texttemplate: stages.length > 13 ? "" : "%{z:.2f}",
    hovertemplate: "%{y} and %{x}: %{z:.3f}<extra></extra>",
  };
  const plain = { showgrid: false, color: themeColour("muted") };
  const layout = { xaxis: axis("", plain), yaxis: axis("", { ...plain, autorange: "reversed" }) };
  const figure = chartCard({ title: "How alike the encoders are", note }, { data: [cells], layout });
  return h("div", { class: "tall narrow" }, figure);
}
