// The map of a run's embeddings after each task, and any sample's nearest neighbours on it.
import { chart, escape } from "../../charts/plot.js";
import { remember, remembered } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h, redraw } from "../../lib/dom.js";
import { categoryColour, themeColour } from "../../lib/theme.js";
import { button, card, note, segmented, table, tableRow } from "../../ui/components.js";

const MOST_IN_LEGEND = 20;
const CELLS_ON_HOVER = 8;
const LETTERS_SHOWN = 300;
const TEXT_NEIGHBOURS = 4;

/** @typedef {{index: number, id?: string, task: number, label: string, table?: number, cells?: string[]}} Sample */
/** @typedef {{x: number[], y: number[], stored: number[], neighbours: number[][]}} Frame */
/** @typedef {{samples: Sample[], frames: Frame[], stages: string[], tasks: string[], tables: string[][], sheet_columns: number, sheet: string}} EmbeddingMap */

/** The sample under the pointer, and where that is. @type {{place: number, x: number, y: number} | null} */
let hovered = null;
addEventListener("hashchange", () => (hovered = null));

const choose = (/** @type {number} */ place) => remember({ point: String(place) });
/** @type {Parameters<typeof chart>[2]} */
const LISTENERS = {
  plotly_click: ({ points }) => choose(points[0].customdata),
  plotly_hover: ({ points, event }) => (
    (hovered = { place: points[0].customdata, x: event.clientX, y: event.clientY }),
    redraw()
  ),
  plotly_unhover: () => ((hovered = null), redraw()),
};

/** @type {AnalysisView} */
export function mapView({ id: analysis_id, result }, { run }) {
  const sheet = api.url("/analyses/{analysis_id}/files/{name}", { analysis_id, name: "sheet.png" });
  const map = /** @type {EmbeddingMap} */ ({ ...result, sheet });
  const { after, point, colour = run.result?.label_free ? "task" : "class" } = remembered();
  const max = map.frames.length - 1;
  const [stage, chosen] = [
    Object.hasOwn(map.frames, after) ? Number(after) : max,
    Object.hasOwn(map.samples, point) ? Number(point) : null,
  ];
  const slider = h("input", {
    type: "range",
    min: 0,
    max,
    value: stage,
    "aria-label": "Task",
    oninput: (event) => remember({ after: event.currentTarget.value }),
  });
  const tools = segmented("Colour", { class: "By class", task: "By task" }, colour, (colour) => remember({ colour }));
  const method = "t-SNE of training samples, aligned from one task to the next. Rings mark the memory.";
  const embeddings = card(
    { title: "Embeddings", note: method, tools, id: "map" },
    h("div", { class: "slider" }, slider, h("strong", {}, map.stages[stage])),
    chart("map", mapFigure(map, stage, colour, chosen), LISTENERS),
    hovered && tip(map, hovered),
  );
  const neighbours = card(
    { title: "Nearest neighbours", note: "Among the samples on the map. Red marks another class.", id: "neighbours" },
    chosen === null
      ? h("p", { class: "waiting" }, "Click a point for its nearest neighbours after each task.")
      : neighboursView(map, chosen, run),
  );
  return h("div", { class: "map" }, embeddings, neighbours);
}

/** @param {EmbeddingMap} map @param {NonNullable<typeof hovered>} pointer */
function tip(map, { place, x, y }) {
  const style = { left: 0, top: `${y + 14}px`, translate: `min(${x + 14}px, 100vw - 100% - 24px)` };
  return h("div", { class: "tip", style }, description(map, place));
}

/** A sample's picture, out of the one sheet that has them all. @param {EmbeddingMap} map @param {number} place */
function picture({ samples, sheet, sheet_columns: columns }, place) {
  const rows = Math.ceil(samples.length / columns);
  const position = `${(100 * (place % columns)) / (columns - 1)}% ${(100 * Math.floor(place / columns)) / Math.max(1, rows - 1)}%`;
  const style = { background: `url(${sheet}) ${position} / ${100 * columns}% ${100 * rows}%` };
  return h("span", { class: "sprite", role: "img", "aria-label": samples[place].label, style });
}

/** @param {EmbeddingMap} map @param {number} place */
function description(map, place) {
  const { label, task, index, id = index, cells, table: own } = map.samples[place];
  const row = cells
    ?.slice(0, CELLS_ON_HOVER)
    .map((cell, at) =>
      cells.length === 1
        ? h("p", { class: "prose", dir: "auto" }, cell.slice(0, LETTERS_SHOWN))
        : note(`${map.tables[own ?? 0][at]}: ${cell}`),
    );
  return [
    !cells && picture(map, place),
    h("div", {}, h("strong", {}, label), note(`Task ${task + 1}, sample ${id}`), row),
  ];
}

/** @param {EmbeddingMap} map @param {number} place @param {Run} run */
function neighboursView(map, place, run) {
  const { samples, frames, stages, tables } = map;
  const areTexts = run.modality === "text";
  /** @param {number} other */
  function neighbour(other) {
    const { label, cells, index, id = index } = samples[other];
    const kind = label === samples[place].label ? "neighbour" : "neighbour other";
    const face = !cells ? picture(map, other) : areTexts ? cells[0].slice(0, LETTERS_SHOWN) : `#${id}`;
    return button(face, () => choose(other), kind, { title: cells && !areTexts ? cells.join(", ") : label });
  }
  const rows = frames.map(({ neighbours }, at) => {
    const [stage, near] = [h("th", {}, stages[at].replace("After task", "Task")), neighbours[place].map(neighbour)];
    return tableRow([stage, ...(areTexts ? [h("td", { class: "texts" }, near.slice(0, TEXT_NEIGHBOURS))] : near)]);
  });
  const link =
    !tables.length && h("a", { href: `#/runs/${run.id}/features?sample=${samples[place].index}` }, "Its feature maps");
  return [h("div", { class: "chosen" }, description(map, place), link), table([], rows, "neighbours")];
}

/** @param {EmbeddingMap} map @param {number} stage @param {string} colouring @param {number | null} chosen */
function mapFigure({ samples, frames, tasks }, stage, colouring, chosen) {
  const { x, y, stored, neighbours } = frames[stage];
  const groups = samples.map(({ label, task }) => (colouring === "class" ? label : `${task + 1}: ${tasks[task]}`));
  const names = [...new Set(groups)].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  /** @param {number[]} places @param {Values} more */
  function points(places, more) {
    const coordinates = { x: places.map((at) => x[at]), y: places.map((at) => y[at]) };
    return { ...coordinates, customdata: places, mode: "markers", hoverinfo: "skip", ...more };
  }
  const data = names.map((name, index) => {
    const places = [...groups.keys()].filter((at) => groups[at] === name);
    const marker = { size: 7, opacity: 0.85, color: categoryColour(index) };
    return points(places, {
      name: escape(name),
      showlegend: names.length <= MOST_IN_LEGEND,
      hoverinfo: "none",
      marker,
    });
  });
  const color = themeColour("text");
  data.push(points(stored, { name: "Memory", marker: { symbol: "circle-open", size: 11, color, opacity: 0.6 } }));
  const spokes = chosen !== null && neighbours[chosen].flatMap((other) => [chosen, other]);
  if (spokes) data.push(points(spokes, { mode: "lines", line: { color, width: 1.5 }, showlegend: false }));
  /** One range for every task, so that the slider moves only the points. @param {"x" | "y"} side */
  function fixedAxis(side) {
    const ends = frames.flatMap((frame) => [Math.min(...frame[side]), Math.max(...frame[side])]);
    return { visible: false, range: [Math.min(...ends) - 0.1, Math.max(...ends) + 0.1] };
  }
  return { data, layout: { xaxis: fixedAxis("x"), yaxis: fixedAxis("y"), showlegend: true, hovermode: "closest" } };
}
