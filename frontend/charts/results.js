import { labelOf } from "../ui/form.js";
import { namesUnder } from "../lib/measures.js";
import { methodColour } from "../lib/parts.js";
import { DASHES, themeColour } from "../lib/theme.js";
import { axis, escape } from "./plot.js";

/** The numeric options that some method was run with at several values. @param {ResultRow[]} rows */
export function sweptKeys(rows) {
  const keys = new Set(rows.flatMap(({ options }) => Object.keys(options)));
  return [...keys].filter((key) =>
    linesOf(rows, key).some(({ points }) => new Set(points.map(({ options }) => options[key])).size > 1),
  );
}

/** Rows that differ only in `key` are one line. @param {ResultRow[]} rows @param {string} key */
function linesOf(rows, key) {
  /** @type {Map<string, {method: string, rest: Values, points: ResultRow[]}>} */
  const lines = new Map();
  for (const row of rows.filter(({ options }) => typeof options[key] === "number")) {
    const rest = Object.fromEntries(Object.entries(row.options).filter(([other]) => other !== key));
    const id = JSON.stringify([row.method, rest]);
    lines.set(id, { method: row.method, rest, points: [...(lines.get(id)?.points ?? []), row] });
  }
  return [...lines.values()].map((line) => ({
    ...line,
    points: line.points.sort((a, b) => a.options[key] - b.options[key]),
  }));
}

/** A line with a band of one standard deviation; rows without the option are level lines.
 * @param {ResultTable} table @param {string} key @param {Catalog} catalog @returns {Figure} */
export function sweepCurves({ rows, protocol }, key, catalog) {
  const scored = rows.filter(({ n }) => n);
  const lines = linesOf(scored, key);
  const values = [...new Set(lines.flatMap(({ points }) => points.map(({ options }) => options[key])))].sort(
    (a, b) => a - b,
  );
  const curves = lines.flatMap(({ method, rest, points }, index) => {
    const colour = methodColour(catalog, method);
    const x = points.map(({ options }) => options[key]);
    const edge = (/** @type {number} */ side) => points.map((row) => Number(row.acc_mean) + side * (row.acc_std ?? 0));
    const title = catalog.methods.find(({ name }) => name === method)?.title;
    const marks = Object.entries(rest)
      .filter(([other, value]) =>
        lines.some((line) => line.method === method && JSON.stringify(line.rest[other]) !== JSON.stringify(value)),
      )
      .map(([other, value]) =>
        typeof value === "object" ? points[0].label : `${labelOf(other).toLowerCase()} ${value}`,
      );
    const dash = DASHES[lines.slice(0, index).filter((other) => other.method === method).length % DASHES.length];
    const band = { fill: "toself", fillcolor: `${colour}2e`, mode: "none", hoverinfo: "skip", showlegend: false };
    return [
      { x: [...x, ...x.toReversed()], y: [...edge(1), ...edge(-1).reverse()], ...band },
      {
        name: escape([title, ...marks].join(" · ")),
        x,
        y: edge(0),
        mode: "lines+markers",
        line: { color: colour, width: 2.5, dash },
      },
    ];
  });
  const levels = scored
    .filter(({ options }) => typeof options[key] !== "number")
    .filter(({ group }) => lines.every(({ points }) => points.every((point) => point.group === group)))
    .map((row) => ({
      name: escape(row.label),
      x: [values[0], values.at(-1)],
      y: [row.acc_mean, row.acc_mean],
      mode: "lines",
      line: { color: methodColour(catalog, row.method), width: 1.5, dash: "dash" },
    }));
  const type = values[0] > 0 && values.at(-1) / values[0] >= 10 ? "log" : "linear";
  const layout = {
    xaxis: axis(labelOf(key), { type, tickvals: values }),
    yaxis: scoreAxis(protocol),
    showlegend: true,
  };
  return { data: [...curves, ...levels], layout };
}

/** Score against time, for the rows of the baseline's group. @param {ResultTable} table @param {Catalog} catalog @returns {Figure} */
export function timeScatter({ rows, protocol, baseline }, catalog) {
  const scored = rows.filter(({ n, group }) => n && group === rows.find(({ id }) => id === baseline)?.group);
  const data = scored.map((row, index) => ({
    name: escape(row.label),
    x: [row.seconds_mean],
    y: [row.acc_mean],
    error_y: { array: [row.acc_std ?? 0], color: methodColour(catalog, row.method), thickness: 1.5, width: 4 },
    text: [escape(row.label)],
    mode: scored.length > 12 ? "markers" : "markers+text",
    textposition: ["top right", "bottom right"][index % 2],
    textfont: { color: themeColour("text") },
    cliponaxis: false,
    marker: { size: 11, color: methodColour(catalog, row.method) },
    hovertemplate: "%{text}<br>%{y:.2f} in %{x:.0f} s<extra></extra>",
  }));
  const longest = Math.max(...scored.map((row) => row.seconds_mean ?? 0));
  return {
    data,
    layout: {
      xaxis: axis("Time of a run (s)", { range: [0, 1.4 * longest] }),
      yaxis: scoreAxis(protocol),
      showlegend: false,
    },
  };
}

/** @param {string} protocol */
const scoreAxis = (protocol) => axis(`${namesUnder(protocol).score} (%)`, { hoverformat: ".2f" });
