// What a plug-in's analysis gets: a form for its options, and a view of whatever its result holds.
import { API } from "../../lib/api.js";
import { axis, chartCard, escape } from "../../charts/plot.js";
import { card, table } from "../../ui/components.js";
import { fill, h } from "../../lib/dom.js";
import { field, labelOf } from "../../ui/form.js";
import { size } from "../../lib/format.js";
import { categoryColour } from "../../lib/theme.js";

const MOST_ROWS = 500;

/** @param {Part} part @param {Record<string, string>} typed @param {(typed: Values) => void} ask */
export function optionsForm(part, typed, ask) {
  const edited = { ...typed };
  const fields = Object.entries(part.options.properties)
    .filter(([key]) => key !== "kind")
    .map(([key, property]) =>
      field({
        key,
        label: labelOf(key),
        property,
        text: typed[key] ?? "",
        fallback: String(property.default ?? ""),
        origin: "",
        onChange: (text) => (edited[key] = text),
      }),
    );
  const onsubmit = (/** @type {Event} */ event) => (event.preventDefault(), ask(edited));
  const tools = fields.length > 0 && h("button", { class: "primary" }, "Run");
  const content = fields.length > 0 && h("div", { class: "fields" }, fields);
  return h("form", { onsubmit }, card({ title: part.title, note: part.description, tools }, content));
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

/** @param {HTMLElement} root @param {Analysis} analysis @param {Inside} inside */
export function showAnything(root, { id, result }, { signal }) {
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

  const figure = () => ({
    data: Object.entries(series).map(([name, y], index) => ({
      name: escape(name),
      x: stages,
      y: y.map((/** @type {unknown} */ value) => (typeof value === "number" ? value : null)),
      mode: "lines+markers",
      line: { color: categoryColour(index), width: 2.5 },
    })),
    layout: { xaxis: axis("", { showgrid: false }), yaxis: axis(""), showlegend: true, hovermode: "x unified" },
  });
  const columns = [...new Set((rows || []).flatMap(Object.keys))];
  const line = (/** @type {Child[]} */ cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h("td", {}, cell)),
    );
  const link = (/** @type {string} */ name) =>
    h("a", { href: `${API}/analyses/${id}/files/${encodeURIComponent(name)}`, download: name }, name);
  fill(
    root,
    series && chartCard({ title: "After each task", note: "" }, signal, figure),
    rows &&
      card(
        { title: "Table", note: rows.length > MOST_ROWS && `The first ${MOST_ROWS} rows.` },
        table(
          columns,
          rows.slice(0, MOST_ROWS).map((row) => line(columns.map((key) => text(row[key] ?? "")))),
        ),
      ),
    Object.keys(rest).length > 0 &&
      card(
        { title: "Values" },
        table(
          [],
          Object.entries(rest).map(([key, value]) => line([key, text(value)])),
        ),
      ),
    files &&
      card(
        { title: "Files" },
        table(
          [],
          Object.entries(files).map(([name, bytes]) => line([link(name), size(bytes)])),
        ),
      ),
  );
}
