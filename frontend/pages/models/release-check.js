// What the release check found of one version.
import { card, notice, sampleCells, table, tableRow } from "../../ui/components.js";
import { h } from "../../lib/dom.js";
import { capitalised, score, signed, whole } from "../../lib/format.js";
import { imageUrl } from "./samples.js";

/** @param {ReleaseCheck} report @param {Model} model @param {Child} tools */
export function releaseCheck(report, model, tools) {
  const { version, verdict, summary, reasons, warnings, distance, carried, regressions, against } = report;
  const remarks = [
    ...reasons.filter((reason) => !summary.includes(reason)),
    distance?.text,
    carried != null &&
      `The index was carried over to the new encoder, to a cosine of ${carried.toFixed(3)} with the true vectors.`,
    report.repeated > 0 && `Passed over, since the model had them: ${whole(report.repeated)}.`,
  ];
  return card(
    { title: `Release check of version ${version}`, tools, id: "check" },
    h("p", { class: `verdict ${verdict}` }, summary),
    !report.ship && version === model.live && notice("info", "It has been promoted all the same, and is live."),
    h(
      "ul",
      { class: "reasons" },
      remarks.filter(Boolean).map((text) => h("li", {}, text)),
    ),
    warnings.map((text) => notice("warning", text)),
    samplesView("Disputed labels", report.disputed, "looks like", model),
    samplesView(`Right in version ${against}, and now wrong`, regressions, "now", model),
    report.classes.length > 0 &&
      fold(`Each class against version ${against}`, byClass(report.classes, `Version ${against}`)),
    report.classes_to_base.length > 0 &&
      fold("Each class against the untouched encoder", byClass(report.classes_to_base, "Untouched")),
  );
}

/** @param {string} title @param {Child} content */
const fold = (title, content) => h("details", {}, h("summary", {}, title), content);

/** Those that the model keeps come first, and the others go by their ids.
 * @param {string} title @param {ReleaseCheck["regressions"]} samples @param {string} verb @param {Model} model */
function samplesView(title, samples, verb, model) {
  const [kept, others] = [true, false].map((wanted) => samples.filter(({ is_held }) => is_held === wanted));
  const figures = () =>
    kept.map(({ number, id, label, answer }) =>
      h(
        "figure",
        { title: id },
        h("img", { src: imageUrl(model, number), alt: label, loading: "lazy" }),
        h("figcaption", {}, h("span", {}, label), h("span", { class: "problem" }, `${verb} ${answer}`)),
      ),
    );
  /** @param {typeof samples} some @param {string[]} columns */
  const rows = (some, columns) =>
    table(
      ["Sample", "Label", capitalised(verb), ...columns],
      some.map(({ id, label, answer, cells }) => tableRow([id, label, answer, ...sampleCells(cells ?? [])])),
      "rows",
    );
  return (
    samples.length > 0 && [
      h("h3", {}, title),
      kept.length > 0 &&
        (model.columns.length ? rows(kept, model.columns) : h("div", { class: "thumbnails" }, figures())),
      others.length > 0 && fold(`${others.length}${kept.length ? " more" : ""}, by id`, rows(others, [])),
    ]
  );
}

/** @param {ReleaseCheck["classes"]} classes @param {string} rival */
const byClass = (classes, rival) =>
  table(
    ["Class", "Samples", "This version", rival, "Interval of the difference"],
    classes.map(({ subject, n, candidate, other, low, high }) =>
      tableRow([subject, whole(n), score(candidate, 1), score(other, 1), `${signed(low)} to ${signed(high)}`]),
    ),
    "rows",
  );
