import { h } from "../lib/dom.js";
import { floorName } from "../lib/measures.js";
import { isDark, themeColour } from "../lib/theme.js";
import { axis, chart, escape } from "./plot.js";

export const VIRIDIS = ["#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#fde725"];
// As in the EDSR paper's Fig. 4, no forgetting fades into the page.
const REDS = {
  light: ["#fdf1e9", "#fdbb84", "#ef6548", "#b30000"],
  dark: ["#2b2430", "#7d2f45", "#d9593d", "#fdc68a"],
};
const LOG_FLOOR = 0.01;
const NARROWEST_LABELLED_CELL = 30;
const MOST_VERSIONS = 16;
const LONGEST_NAME = 22;
// In pixels. An upright name needs a column as wide as a line is high.
const [LETTER_WIDTH, LINE_HEIGHT, ROW_HEIGHT, AXIS_AND_COLOUR_BAR] = [6.6, 15, 20, 140];

/** @typedef {{range: number[], bare?: boolean}} Look `bare` leaves out the colour bar. */

/** The range that covers every run's scores. @param {Row[]} rows */
export function accuracyRange(rows) {
  const known = rows.flat().filter((value) => value != null);
  const [low, high] = known.reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [100, 0]);
  return low > high ? [0, 100] : [Math.min(Math.floor(low / 5) * 5, 95), Math.min(Math.floor(high / 5) * 5 + 5, 100)];
}

/** @param {Row[]} rows */
export const forgettingRange = (rows) => [
  0,
  Math.ceil(rows.flat().reduce((/** @type {number} */ a, b) => Math.max(a, b ?? 0), 1)),
];

/**
 * The untrained encoder's row, then a row per task learned.
 * @param {Result} result @param {Scores} scores @param {Row | undefined} provisional @param {Look} look
 */
export const accuracyHeatmap = (result, scores, provisional, look) => (/** @type {number} */ width) => {
  const rows = [scores.untrained, ...scores.accuracy, ...(provisional ? [provisional] : [])];
  const names = [floorName(result), ...rowNames(result)];
  const provisionalRow = provisional ? rows.length - 1 : -1;
  const figure = heatmap(result, names, rows, { ...look, provisionalRow }, width);
  if (provisional) {
    const learned = result.stages[scores.accuracy.length].learned;
    const edges = { x0: -0.48, x1: learned - 0.52, y0: provisionalRow - 0.46, y1: provisionalRow + 0.46 };
    figure.layout.shapes = [{ type: "rect", ...edges, line: { color: themeColour("text"), width: 1.5, dash: "dot" } }];
    figure.layout.yaxis.ticktext[provisionalRow] += "<br><i>provisional</i>";
  }
  return figure;
};

/** @param {Result} result @param {Scores} scores @param {boolean} log @param {Look} look */
export function forgettingHeatmap(result, scores, log, look) {
  if (result.stages.length === 1) return "Forgetting is undefined when everything is learned at once.";
  const position = log ? (/** @type {number} */ value) => Math.log10(Math.max(value, LOG_FLOOR)) : undefined;
  const style = { ...look, colours: reds(), position, digits: 2, unit: " points" };
  const ticks = { tickvals: [-2, -1, 0, 1, 2], ticktext: ["≤ 0.01", "0.1", "1", "10", "100"] };
  return (/** @type {number} */ width) => {
    const figure = heatmap(result, rowNames(result), scores.forgetting, style, width);
    if (log) Object.assign(figure.data[1].colorbar, ticks);
    return figure;
  };
}

/** A matrix that is no score, on a scale of its own. @param {Result} result @param {Row[]} rows @param {string} unit */
export const plainHeatmap = (result, rows, unit) => (/** @type {number} */ width) =>
  heatmap(result, rowNames(result), rows, { range: forgettingRange(rows), unit }, width);

/** A model's versions by its batches. It grows, and then scrolls, so that every batch keeps its name.
 * @param {Model["history"]} history @param {"accuracy" | "forgetting"} matrix */
export function historyChart(history, matrix) {
  const names = shortened(history.batches);
  const nameWidth = LETTER_WIDTH * Math.max(...names.map(({ length }) => length));
  const figure = historyHeatmap(history, matrix, names, nameWidth);
  if (typeof figure === "string") return chart(matrix, figure);
  const style = {
    minWidth: `${AXIS_AND_COLOUR_BAR + LINE_HEIGHT * names.length}px`,
    height: `${Math.max(320, ROW_HEIGHT * (Math.min(history[matrix].length, MOST_VERSIONS) + 2) + nameWidth)}px`,
  };
  return h("div", { class: "scroll", tabindex: 0 }, h("div", { class: "sized", style }, chart(matrix, figure)));
}

/** Names that are short enough for an axis, and still differ: the words that all begin or end with go first.
 * @param {string[]} names */
function shortened(names) {
  if (names.every(({ length }) => length <= LONGEST_NAME)) return names;
  const worded = names.map((name) => name.split(/(?<=[\s_.-])/));
  const isShared = (/** @type {number} */ at) =>
    worded.length > 1 && worded.every((words) => words.length > 1 && words.at(at) === worded[0].at(at));
  let [before, after] = ["", ""];
  for (; isShared(0); before = "…") for (const words of worded) words.shift();
  for (; isShared(-1); after = "…") for (const words of worded) words.pop();
  return worded.map((words) => {
    const [letters, half] = [[...(before + words.join("") + after)], LONGEST_NAME / 2];
    return (
      letters.length > LONGEST_NAME ? [...letters.slice(0, half - 1), "…", ...letters.slice(-half)] : letters
    ).join("");
  });
}

/** @param {Model["history"]} history @param {"accuracy" | "forgetting"} matrix
 * @param {string[]} batchNames @param {number} nameWidth The longest one's, in pixels. */
function historyHeatmap(history, matrix, batchNames, nameWidth) {
  const [rows, isAccuracy] = [history[matrix].slice(-MOST_VERSIONS), matrix === "accuracy"];
  if (rows.flat().every((value) => value == null))
    return isAccuracy ? "It has no labels to score yet." : "This needs a second version with labels.";
  const names = history.accuracy.map((_, place) => `Version ${place + 1}`).slice(-MOST_VERSIONS);
  const look = isAccuracy
    ? { range: accuracyRange(rows) }
    : { range: forgettingRange(rows), colours: reds(), unit: " points" };
  const tasks = history.batches.map((name) => ({ name }));
  return (/** @type {number} */ width) => {
    const figure = heatmap({ tasks }, names, rows, { ...look, noun: "Batch" }, width);
    const fits = nameWidth + LETTER_WIDTH <= (width - AXIS_AND_COLOUR_BAR) / tasks.length;
    Object.assign(figure.layout.xaxis, { ticktext: batchNames.map(escape), tickangle: fits ? 0 : -90 });
    return figure;
  };
}

/** The one colour bar of several bare heatmaps. @param {string} matrix accuracy, forgetting or log. @param {number[]} range */
export function colourKey(matrix, [low, high]) {
  const [colours, unit] = matrix === "accuracy" ? [VIRIDIS, "%"] : [reds(), " points"];
  const ramp = h("span", { class: "ramp", style: { background: `linear-gradient(to right, ${colours})` } });
  return [matrix === "log" ? `≤ ${LOG_FLOOR}` : low, ramp, `${high}${unit}`];
}

const reds = () => REDS[isDark() ? "dark" : "light"];

/** @param {Result} result */
const rowNames = ({ stages }) =>
  stages.map(({ learned }) => (stages.length === 1 && learned > 1 ? "After all" : `After ${learned}`));

/**
 * @param {{tasks: {name: string}[]}} columns @param {string[]} names @param {Row[]} rows There may be fewer than names.
 * @param {Look & {colours?: string[], digits?: number, unit?: string, provisionalRow?: number, noun?: string,
 *   position?: (value: number) => number}} look
 * @param {number} width In pixels.
 * @returns {Figure}
 */
function heatmap({ tasks }, names, rows, look, width) {
  const { range, bare, colours = VIRIDIS, digits = 1, unit = "%", provisionalRow, position, noun = "Task" } = look;
  const place = position ?? ((/** @type {number} */ value) => value);
  /** @template T @param {(value: number, row: number, column: number) => T} cell */
  const cells = (cell) =>
    names.map((_, i) => tasks.map((_, j) => (rows[i]?.[j] == null ? null : cell(rows[i][j], i, j))));
  const grid = { type: "heatmap", xgap: 3, ygap: 3, x: tasks.map((_, j) => j), y: names.map((_, i) => i) };
  const plain = [0, 1].map((stop) => [stop, themeColour("well")]);
  const cellWidth = (width - (bare ? 80 : AXIS_AND_COLOUR_BAR)) / tasks.length;
  const hover = cells((value, i, j) => {
    const caveat = i === provisionalRow ? "<br>Provisional: from a subsample, while the task trains" : "";
    return `<b>${value.toFixed(2)}${unit}</b><br>${noun} ${j + 1}: ${escape(tasks[j].name)}<br>${names[i]}${caveat}`;
  });
  const labels = cells((value, i) => {
    const share = (place(value) - place(range[0])) / (place(range[1]) - place(range[0]));
    const text = i === provisionalRow ? `~${value.toFixed(0)}` : value.toFixed(digits);
    return `<span style="color:${inkOn(colours, share)}">${text}</span>`;
  });
  const ticks = { showgrid: false, fixedrange: true, ticks: "" };
  const taskTicks = tasks.map(
    ({ name }, j) => `${j + 1}${cellWidth > 58 && !bare ? `<br>${shortName(name, cellWidth)}` : ""}`,
  );
  return {
    data: [
      { ...grid, z: names.map(() => tasks.map(() => 0)), colorscale: plain, showscale: false, hoverinfo: "skip" },
      {
        ...grid,
        z: cells((value) => place(value)),
        zmin: place(range[0]),
        zmax: place(range[1]),
        colorscale: colours.map((colour, index) => [index / (colours.length - 1), colour]),
        showscale: !bare,
        colorbar: { thickness: 8, outlinewidth: 0, xpad: 6, ypad: 2 },
        text: labels.map((row) => row.map((text) => text ?? "")),
        texttemplate: cellWidth >= NARROWEST_LABELLED_CELL ? "%{text}" : "",
        textfont: { size: cellWidth > 50 ? 13 : 11 },
        hovertext: hover,
        hoverinfo: "text",
        hoverongaps: false,
      },
    ],
    layout: {
      xaxis: axis(`${noun} scored`, { ...ticks, tickvals: grid.x, ticktext: taskTicks, tickangle: 0 }),
      yaxis: axis("", { ...ticks, tickvals: grid.y, ticktext: [...names], autorange: "reversed" }),
      shapes: [],
    },
  };
}

/** A task's name on at most two lines that fit under its column. @param {string} name @param {number} width */
function shortName(name, width) {
  const most = Math.floor(width / LETTER_WIDTH);
  const lines = name.length <= most ? [name] : name.split(/,? /);
  const kept = lines.length > 2 ? [lines[0], "…"] : lines;
  return kept.map((line) => escape(line.length > most ? `${line.slice(0, most - 1)}…` : line)).join("<br>");
}

/** Black or white, whichever reads better at that point of a scale. Plotly's own grey is too faint on middle tones.
 * @param {string[]} colours @param {number} share */
export function inkOn(colours, share) {
  const lightness = colours.map((hex) =>
    [0.3, 0.59, 0.11].reduce((sum, weight, at) => sum + weight * parseInt(hex.slice(1 + 2 * at, 3 + 2 * at), 16), 0),
  );
  const position = Math.min(Math.max(share, 0), 0.999) * (colours.length - 1);
  const below = Math.floor(position);
  return lightness[below] + (position - below) * (lightness[below + 1] - lightness[below]) > 112 ? "#10131a" : "#fff";
}
