// What a model has been asked, over time and by class; and which of its classes it confuses.
import { seriesColour, categoryColour, themeColour } from "../lib/theme.js";
import { axis, escape } from "./plot.js";

/** @typedef {Api["Period"]} Period @typedef {{periods: Period[], isHourly: boolean}} Span */

const [HOUR, MOST_CLASSES, MOST_CONFUSED] = [3_600_000, 16, 24];

/** Plotly takes a time as it is written, and so shows UTC. @param {Period} period */
const timeOf = ({ start }) => start.slice(0, 19);

/** @param {Span} span */
function timeAxis({ periods, isHourly }) {
  const step = HOUR * (isHourly ? 1 : 24);
  const [first, last] = [periods[0], periods[periods.length - 1]].map(({ start }) => Date.parse(start));
  const range = [Math.min(first, last - 6 * step) - step / 2, last + step / 2].map((at) => new Date(at).toISOString());
  return axis("", {
    type: "date",
    range,
    showgrid: false,
    hoverformat: `%e %b${isHourly ? ", %H:00" : ""}`,
    nticks: 8,
  });
}

/** @param {Period[]} periods @returns {[number, Period[]][]} */
const byVersion = (periods) =>
  [...new Set(periods.map(({ version }) => version))].map((own) => [
    own,
    periods.filter(({ version }) => version === own),
  ]);

/** A bar for each version, and the errors of all. @param {Span} span @returns {Figure} */
export function requestBars(span) {
  const [versions, failing] = [byVersion(span.periods), span.periods.filter(({ errors }) => errors)];
  const bars = versions.map(([version, own]) => ({
    ...{ type: "bar", name: `Version ${version}`, x: own.map(timeOf), y: own.map(({ requests }) => requests) },
    ...{ width: 0.8 * HOUR * (span.isHourly ? 1 : 24), showlegend: versions.length <= 5 },
    marker: { color: categoryColour(version) },
    text: own.map(({ answers }) => answers),
    textposition: "none",
    hovertemplate: `%{x}: %{y} requests of %{text} samples<extra>Version ${version}</extra>`,
  }));
  const errors = { name: "Errors", x: failing.map(timeOf), y: failing.map((one) => one.errors), mode: "markers" };
  return {
    data: [...bars, { ...errors, marker: { color: themeColour("bad"), symbol: "x", size: 9 }, cliponaxis: false }],
    layout: { xaxis: timeAxis(span), yaxis: axis("Requests"), barmode: "stack", showlegend: true },
  };
}

/**
 * A line for each figure, which breaks where the version changes. Days with an alarm are shaded.
 * @param {Span} span @param {Partial<Record<keyof Period, string>>} figures @param {string} unit @param {string[]} [alarms]
 * @returns {Figure}
 */
export function trafficLines(span, figures, unit, alarms = []) {
  const data = Object.entries(figures).flatMap(([figure, name], place) =>
    byVersion(span.periods).map(([version, own], at) => ({
      ...{ name, legendgroup: name, showlegend: !at, mode: "lines+markers", connectgaps: true, cliponaxis: false },
      x: own.map(timeOf),
      y: own.map((one) => one[/** @type {keyof Period} */ (figure)]),
      line: { color: seriesColour(place), width: 2 },
      marker: { size: span.periods.length > 60 ? 3 : 6 },
      hovertemplate: `%{x}: %{y:.1f}<extra>${name}, version ${version}</extra>`,
    })),
  );
  const shapes = alarms.map((day) => {
    const [x0, x1] = (span.isHourly ? [0, 24] : [-12, 12]).map((hours) =>
      new Date(Date.parse(day) + hours * HOUR).toISOString(),
    );
    return {
      type: "rect",
      x0,
      x1,
      y0: 0,
      y1: 1,
      yref: "paper",
      fillcolor: themeColour("warn"),
      opacity: 0.14,
      line: { width: 0 },
    };
  });
  const yaxis = axis(unit, { rangemode: "tozero" });
  return { data, layout: { xaxis: timeAxis(span), yaxis, shapes, showlegend: Object.keys(figures).length > 1 } };
}

/** The classes whose shares differ most. @param {Api["ClassShare"][]} classes @returns {Figure} */
export function shareBars(classes) {
  const gap = (/** @type {Api["ClassShare"]} */ one) => Math.abs(one.answered - one.learned);
  const shown = [...classes].sort((a, b) => gap(b) - gap(a)).slice(0, MOST_CLASSES);
  const [x, names] = [shown.map((_, place) => place), shown.map(({ name }) => name)];
  /** @param {"learned" | "answered"} key @param {string} name @param {string} color */
  const bars = (key, name, color) => ({
    ...{ type: "bar", name, x, y: shown.map((one) => one[key]), marker: { color }, textposition: "none" },
    ...{ text: names.map(escape), hovertemplate: `%{text}: %{y:.1f}%<extra>${name}</extra>` },
  });
  return {
    data: [bars("learned", "Its labels", themeColour("muted")), bars("answered", "Its answers", seriesColour(0))],
    layout: { xaxis: axis("", { ...ticksFor(names), showgrid: false }), yaxis: axis("Share (%)"), showlegend: true },
  };
}

/** The classes that a matrix has room for: all, or those of the commonest mistakes. @param {Api["Confused"][]} cells */
export function confusedClasses(cells, most = MOST_CONFUSED) {
  const [mistakes, names] = [cells.filter(({ label, answer }) => label !== answer), new Set()];
  for (const { label, answer } of [...mistakes, ...cells]) if (names.size < most) names.add(label).add(answer);
  return [...names].sort((a, b) => a.localeCompare(b, undefined, { numeric: true }));
}

/** Each point's `customdata` is its label and its answer. @param {Api["Confused"][]} cells */
export const confusionMatrix = (cells) => (/** @type {number} */ width) => {
  const [names, counts] = [
    confusedClasses(cells, Math.min(MOST_CONFUSED, width / 28)),
    new Map(cells.map((one) => [`${one.label}\n${one.answer}`, one.count])),
  ];
  /** @template T @param {(count: number, label: string, answer: string) => T} cell */
  const grid = (cell) =>
    names.map((label) => names.map((answer) => cell(counts.get(`${label}\n${answer}`) ?? 0, label, answer)));
  const sizes = new Map(
    names.map((name) => [name, cells.reduce((sum, one) => sum + (one.label === name ? one.count : 0), 0)]),
  );
  const colours = [themeColour("bad"), themeColour("well"), themeColour("good")];
  const heatmap = {
    ...{ type: "heatmap", xgap: 2, ygap: 2, zmin: -1.9, zmax: 1.9, showscale: false, hoverinfo: "text" },
    colorscale: colours.map((colour, place) => [place / 2, colour]),
    z: grid((count, label, answer) => Math.sqrt(count / (sizes.get(label) || 1)) * (label === answer ? 0.8 : -1.3)),
    text: grid((count) => (count ? String(count) : "")),
    texttemplate: width / names.length > 22 ? "%{text}" : "",
    textfont: { color: themeColour("text") },
    customdata: grid((_, label, answer) => [label, answer]),
    hovertext: grid((count, label, answer) => `${count} labelled ${escape(label)}, answered ${escape(answer)}`),
  };
  const ticks = { ...ticksFor(names), showgrid: false, fixedrange: true };
  return {
    data: [heatmap],
    layout: { xaxis: axis("Answer", ticks), yaxis: axis("Label", { ...ticks, autorange: "reversed" }) },
  };
};

/** @param {string[]} names */
const ticksFor = (names) => ({
  tickvals: names.map((_, place) => place),
  ticktext: names.map((name) => escape(name.length > 20 ? `${name.slice(0, 19)}…` : name)),
});
