// What a plug-in's analysis gets: a form for its options, and a view of whatever its result holds.
import { axis, chartCard, escape } from "../../charts/plot.js";
import { h } from "../../lib/dom.js";
import { size } from "../../lib/format.js";
import { categoryColour } from "../../lib/theme.js";
import { card, table, tableRow } from "../../ui/components.js";
import { field, fields } from "../../ui/form.js";
import { fileLink } from "./downloads.js";

const MOST_ROWS = 500;

/** @param {Part} part @param {import("../../ui/form.js").Option[]} options @param {Form} form @param {(typed: Texts) => void} ask */
export function optionsForm({ title, description }, options, form, ask) {
  const inputs = options.map(({ key, property }) =>
    field(form, key, { property, fallback: String(property.default ?? "") }),
  );
  const tools = inputs.length > 0 && h("button", { class: "primary" }, "Run");
  const content = card({ title, note: description, tools }, inputs.length > 0 && fields(inputs));
  return h("form", { onsubmit: (event) => (event.preventDefault(), ask(form.typed)) }, content);
}

/** @param {unknown} value */
const text = (value) =>
  typeof value === "number"
    ? String(Number(value.toPrecision(5)))
    : typeof value === "string"
      ? value
      : JSON.stringify(value);

/** @param {unknown} value @returns {value is Values} */
const isRecord = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @type {AnalysisView} */
export function genericView({ id, result }) {
  const { stages, ...rest } = result;
  /** An entry of the result, if it has the shape that can be drawn. @param {string} key @param {(value: any) => boolean} fits */
  function take(key, fits) {
    const value = fits(rest[key]) && rest[key];
    if (value) delete rest[key];
    return value;
  }
  const series = take("series", (value) => isRecord(value) && Object.values(value).every(Array.isArray));
  /** @type {Values[] | false} */
  const rows = take("table", (value) => Array.isArray(value) && value.every(isRecord));
  const files = take("files", isRecord);
  const values = Object.entries(rest).map(([key, value]) => tableRow([key, text(value)]));
  const links = Object.entries(files || {}).map(([name, bytes]) => tableRow([fileLink(id, name), size(bytes)]));
  return [
    series && chartCard({ title: "After each task" }, seriesFigure(stages, series)),
    rows && tableCard(rows),
    values.length > 0 && card({ title: "Values" }, table([], values)),
    files && card({ title: "Files" }, table([], links)),
  ];
}

/** @param {string[]} stages @param {Record<string, unknown[]>} series */
const seriesFigure = (stages, series) => ({
  data: Object.entries(series).map(([name, y], index) => ({
    name: escape(name),
    x: stages,
    y: y.map((value) => (typeof value === "number" ? value : null)),
    mode: "lines+markers",
    line: { color: categoryColour(index), width: 2.5 },
  })),
  layout: { xaxis: axis("", { showgrid: false }), yaxis: axis(""), showlegend: true, hovermode: "x unified" },
});

/** @param {Values[]} rows */
function tableCard(rows) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const lines = rows.slice(0, MOST_ROWS).map((row) => tableRow(columns.map((key) => text(row[key] ?? ""))));
  return card(
    { title: "Table", note: rows.length > MOST_ROWS && `The first ${MOST_ROWS} rows.` },
    table(columns, lines),
  );
}
