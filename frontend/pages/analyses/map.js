import { API } from "../../lib/api.js";
import { Chart, escape } from "../../charts/plot.js";
import { card, segmented, table } from "../../ui/components.js";
import { fill, h } from "../../lib/dom.js";
import { categoryColour, themeColour } from "../../lib/theme.js";

const MOST_IN_LEGEND = 20;
const CELLS_ON_HOVER = 8;

/** @typedef {{index: number, id?: string, task: number, label: string, table?: number, cells?: string[]}} Sample */
/** @typedef {{x: number[], y: number[], stored: number[], neighbours: number[][]}} Frame */

/** @param {HTMLElement} root @param {Analysis} analysis @param {Inside} inside */
export function showMap(root, { id, result }, { signal, run }) {
  /** @type {{samples: Sample[], frames: Frame[], stages: string[], tasks: string[], tables: string[][], sheet_columns: number}} */
  const { samples, frames, stages, tasks, tables, sheet_columns: columns } = result;
  let [stage, colouring, chosen] = [frames.length - 1, run.result?.label_free ? "task" : "class", -1];
  const chart = new Chart("map", signal);
  const tip = h("div", { class: "tip", hidden: true });
  const side = h("div", {}, h("p", { class: "waiting" }, "Click a point for its nearest neighbours after each task."));
  const stageName = h("strong", {});
  const slider = h("input", { type: "range", min: 0, max: stage, value: stage, "aria-label": "Task" });
  slider.addEventListener("input", () => ((stage = slider.valueAsNumber), draw()));
  const tools = segmented(
    "Colour",
    { class: "By class", task: "By task" },
    colouring,
    (value) => ((colouring = value), draw()),
  );
  const note = "t-SNE of training samples, aligned from one task to the next. Rings mark the memory.";
  fill(
    root,
    h(
      "div",
      { class: "map" },
      card(
        { title: "Embeddings", note, tools, id: "map" },
        h("div", { class: "slider" }, slider, stageName),
        chart.element,
        tip,
      ),
      card(
        {
          title: "Nearest neighbours",
          note: "Among the samples on the map. Red marks another class.",
          id: "neighbours",
        },
        side,
      ),
    ),
  );

  /** All pictures are one sheet. @param {number} place */
  function picture(place) {
    const rows = Math.ceil(samples.length / columns);
    const position = `${(100 * (place % columns)) / (columns - 1)}% ${(100 * Math.floor(place / columns)) / Math.max(1, rows - 1)}%`;
    const style = {
      background: `url(${API}/analyses/${id}/files/sheet.png) ${position} / ${100 * columns}% ${100 * rows}%`,
    };
    return h("span", { class: "sprite", role: "img", "aria-label": samples[place].label, style });
  }

  /** @param {number} place @returns {Child} */
  function describe(place) {
    const { label, task, index, id = index, cells, table: own } = samples[place];
    const row = cells
      ?.slice(0, CELLS_ON_HOVER)
      .map((cell, at) => h("p", { class: "note" }, `${tables[own ?? 0][at]}: ${cell}`));
    return [
      !cells && picture(place),
      h("div", {}, h("strong", {}, label), h("p", { class: "note" }, `Task ${task + 1}, sample ${id}`), row),
    ];
  }

  /** @param {number} place */
  function choose(place) {
    chosen = place;
    const rows = frames.map(({ neighbours }, at) => {
      const found = neighbours[place].map((other) => {
        const { label, cells, index, id = index } = samples[other];
        const button = {
          class: label === samples[place].label ? "neighbour" : "neighbour other",
          title: cells?.join(", ") ?? label,
        };
        return h("td", {}, h("button", { ...button, onclick: () => choose(other) }, cells ? `#${id}` : picture(other)));
      });
      return h("tr", {}, h("th", {}, stages[at].replace("After task", "Task")), found);
    });
    const links =
      !tables.length &&
      h("a", { href: `#/runs/${run.id}/features?sample=${samples[place].index}` }, "Its feature maps");
    fill(side, h("div", { class: "chosen" }, describe(place), links), table([], rows, "neighbours"));
    draw();
  }

  function draw() {
    const { x, y, stored, neighbours } = frames[stage];
    const groupOf = (/** @type {Sample} */ { label, task }) =>
      colouring === "class" ? label : `${task + 1}: ${tasks[task]}`;
    const names = [...new Set(samples.map(groupOf))].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    /** @param {number[]} places @param {Values} more */
    const points = (places, more) => ({
      x: places.map((at) => x[at]),
      y: places.map((at) => y[at]),
      customdata: places,
      mode: "markers",
      hoverinfo: "none",
      ...more,
    });
    const data = names.map((name, index) =>
      points(
        samples.flatMap((sample, at) => (groupOf(sample) === name ? [at] : [])),
        {
          name: escape(name),
          showlegend: names.length <= MOST_IN_LEGEND,
          marker: { size: 7, opacity: 0.85, color: categoryColour(index) },
        },
      ),
    );
    const ink = themeColour("text");
    data.push(
      points(stored, {
        name: "Memory",
        hoverinfo: "skip",
        marker: { symbol: "circle-open", size: 11, color: ink, opacity: 0.6 },
      }),
    );
    if (chosen >= 0) {
      const spokes = neighbours[chosen].flatMap((other) => [chosen, other]);
      data.push(
        points(spokes, { mode: "lines", line: { color: ink, width: 1.5 }, hoverinfo: "skip", showlegend: false }),
      );
    }
    stageName.textContent = stages[stage];
    return chart.draw({
      data,
      layout: { xaxis: fixedAxis("x"), yaxis: fixedAxis("y"), showlegend: true, hovermode: "closest" },
    });
  }

  /** One range for every task, so that the slider moves only the points. @param {"x" | "y"} side */
  function fixedAxis(side) {
    const ends = frames.flatMap((frame) => [Math.min(...frame[side]), Math.max(...frame[side])]);
    return { visible: false, range: [Math.min(...ends) - 0.1, Math.max(...ends) + 0.1] };
  }

  document.addEventListener("themechange", draw, { signal });
  draw().then(() => {
    const plot = /** @type {any} */ (chart.plot);
    plot.on("plotly_click", (/** @type {Values} */ { points }) => choose(points[0].customdata));
    plot.on("plotly_unhover", () => (tip.hidden = true));
    plot.on("plotly_hover", (/** @type {Values} */ { points, event }) => {
      fill(tip, describe(points[0].customdata));
      tip.hidden = false;
      tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8)}px`;
      tip.style.top = `${event.clientY + 14}px`;
    });
  });
}
