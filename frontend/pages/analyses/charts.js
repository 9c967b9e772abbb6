// The analyses that are a few charts each.
import { VIRIDIS } from "../../charts/heatmaps.js";
import { axis, chartCard, escape } from "../../charts/plot.js";
import { card } from "../../ui/components.js";
import { fill, h } from "../../lib/dom.js";
import { mean, plural } from "../../lib/format.js";
import { categoryColour, themeColour } from "../../lib/theme.js";

const SCALE = VIRIDIS.map((colour, index) => [index / (VIRIDIS.length - 1), colour]);
const COLOUR_BAR = { thickness: 8, outlinewidth: 0 };
const QUALITIES = {
  log_determinant: ["Entropy", "The log-determinant of the picks' embeddings. Higher spans more."],
  coverage: ["Coverage", "The mean cosine from a task's samples to their nearest pick."],
  class_balance: ["Class balance", "1 is even. No selector sees the labels."],
};

/** @param {HTMLElement} root @param {Analysis} analysis @param {Inside} inside */
export function showSelectors(root, { result }, { signal }) {
  /** @type {[string, Values[]][]} */
  const selectors = Object.entries(result.selectors);
  const shown = (/** @type {string} */ name) => (name === result.used ? `<b>${name}</b> (this run)` : name);
  const cards = Object.entries(QUALITIES).map(([quality, [title, note]]) =>
    chartCard({ title, note }, signal, () => {
      if (selectors[0][1].every((task) => task[quality] == null)) return "The data has no classes to balance.";
      const data = selectors.flatMap(([name, tasks], index) => {
        const [x, color] = [tasks.map((task) => task[quality]), categoryColour(index)];
        const text = tasks.map((_, task) => `Task ${task + 1}`);
        return [
          {
            x,
            y: x.map(() => shown(name)),
            text,
            mode: "markers",
            marker: { color, size: 7, opacity: 0.45 },
            hovertemplate: "%{text}: %{x:.3f}<extra></extra>",
          },
          {
            x: [mean(x)],
            y: [shown(name)],
            mode: "markers",
            marker: { color, size: 15, symbol: "diamond" },
            hovertemplate: "Mean: %{x:.3f}<extra></extra>",
          },
        ];
      });
      return { data, layout: { xaxis: axis(title), yaxis: axis("", { autorange: "reversed" }), showlegend: false } };
    }),
  );
  const note = `Every selector picks up to ${plural(result.share, "sample")} of each task from the same embeddings. A dot is a task, and the diamond their mean.`;
  fill(root, h("p", { class: "note" }, note), h("div", { class: "thirds" }, cards));
}

/** @param {Inside} inside */
export function transferPicker({ catalog, run, options, ask }) {
  const seen = [run.spec.data, ...run.spec.data.append].map(({ source }) => source);
  const offered = catalog.sources.filter(({ name }) => !seen.includes(name));
  const boxes = offered.map(({ name }) =>
    h("input", { type: "checkbox", value: name, checked: options.sources?.includes(name) }),
  );
  const ticks = offered.map(({ title, description }, index) =>
    h("label", { class: "tick", title: description }, boxes[index], title),
  );
  const onclick = () => ask({ sources: boxes.flatMap((box) => (box.checked ? [box.value] : [])).join("\n") });
  const note = "Tick sets of labelled images that this run never saw. Built-in ones are downloaded when first used.";
  return card(
    { title: "Data sets to score on", note, tools: h("button", { class: "primary", onclick }, "Score") },
    h("div", { class: "pills wide" }, ticks),
  );
}

/** @param {HTMLElement} root @param {Analysis} analysis @param {Inside} inside */
export function showTransfer(root, { result, options }, { signal, catalog }) {
  const note = `kNN among all of a data set's classes, with at most ${options.per_class} images of each to vote and as many to test.`;
  const data = result.sources.map(
    (/** @type {Values} */ { source, classes, accuracy }, /** @type {number} */ index) => ({
      name: escape(`${catalog.sources.find(({ name }) => name === source)?.title ?? source} (${classes} classes)`),
      x: result.stages,
      y: accuracy,
      mode: "lines+markers",
      line: { color: categoryColour(index), width: 2.5 },
    }),
  );
  const layout = () => ({
    xaxis: axis("", { showgrid: false }),
    yaxis: axis("Accuracy (%)", { hoverformat: ".2f" }),
    showlegend: true,
    hovermode: "x unified",
  });
  fill(
    root,
    chartCard({ title: "Accuracy on unseen data", note }, signal, () => ({ data, layout: layout() })),
  );
}

/** @param {HTMLElement} root @param {Analysis} analysis @param {Inside} inside */
export function showLandscape(root, { result }, { signal }) {
  const { steps, surfaces, stages } = result;
  const losses = surfaces.flatMap((/** @type {Values} */ { losses }) => losses.flat()).filter(Number.isFinite);
  const middle = Math.floor(steps.length / 2);
  const cards = surfaces.map((/** @type {Values} */ { stage, losses: z }) =>
    chartCard(
      {
        title: stages[stage],
        note: `The first task's loss is ${z[middle][middle]?.toPrecision(3)} at the weights themselves (+).`,
      },
      signal,
      () => ({
        data: [
          {
            type: "contour",
            x: steps,
            y: steps,
            z,
            zmin: Math.min(...losses),
            zmax: Math.max(...losses),
            ncontours: 20,
            colorscale: SCALE,
            colorbar: COLOUR_BAR,
            line: { width: 0.4, smoothing: 1.2 },
            hovertemplate: "%{z:.3f}<extra></extra>",
          },
          {
            x: [0],
            y: [0],
            mode: "markers",
            marker: { symbol: "cross-thin", size: 12, line: { color: "#fff", width: 2 } },
            hoverinfo: "skip",
          },
        ],
        layout: {
          xaxis: axis("First direction", { range: [-1, 1] }),
          yaxis: axis("Second direction", { range: [-1, 1] }),
          showlegend: false,
        },
      }),
    ),
  );
  const note =
    "The weights are moved along two random directions, each filter by up to its own length. A wide, low basin is hard to forget. Both charts have one scale.";
  fill(root, h("p", { class: "note" }, note), h("div", { class: "pairs tall" }, cards));
}

/** @param {HTMLElement} root @param {Analysis} analysis @param {Inside} inside */
export function showCka(root, { result }, { signal }) {
  const { stages, cka, samples } = result;
  const note = `Linear CKA of the features of ${samples} held-out samples. 1 means the same geometry.`;
  const cells = {
    type: "heatmap",
    x: stages,
    y: stages,
    z: cka,
    zmin: 0,
    zmax: 1,
    xgap: 3,
    ygap: 3,
    colorscale: SCALE,
    colorbar: COLOUR_BAR,
  };
  const text = {
    texttemplate: stages.length > 13 ? "" : "%{z:.2f}",
    hovertemplate: "%{y} and %{x}: %{z:.3f}<extra></extra>",
  };
  const plain = () => ({ showgrid: false, color: themeColour("muted") });
  const chart = chartCard({ title: "How alike the encoders are", note }, signal, () => ({
    data: [{ ...cells, ...text }],
    layout: { xaxis: axis("", plain()), yaxis: axis("", { ...plain(), autorange: "reversed" }) },
  }));
  fill(root, h("div", { class: "tall narrow" }, chart));
}
