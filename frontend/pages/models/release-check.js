// What the release check found of one version.
import { card, notice, sampleCells, table, tableRow } from "../../ui/components.js";
import { h } from "../../lib/dom.js";
import { score, signed, whole } from "../../lib/format.js";
import { imageUrl } from "./samples.js";

/** @param {ReleaseCheck} report @param {Model} model @param {Child} tools */
export function releaseCheck(report, model, tools) {
  const { version, ship, verdict, summary, reasons, warnings, distance, carried, regressions, against } = report;
  const remarks = [
    ...reasons,
    distance?.text,
    carried != null &&
      `The index was carried over to the new encoder, to a cosine of ${carried.toFixed(3)} with the true vectors.`,
    report.repeated > 0 && `Passed over, since the model had them: ${whole(report.repeated)}.`,
  ];
  const pictured = model.modality === "images" ? regressions.filter(({ is_held }) => is_held) : [];
  const listed = regressions.filter((one) => !pictured.includes(one));
  /** @param {string} title @param {Child} content */
  const fold = (title, content) => h("details", {}, h("summary", {}, title), content);
  const figures = pictured.map(({ number, id, label, answer }) =>
    h(
      "figure",
      { title: id },
      h("img", { src: imageUrl(model, number), alt: label, loading: "lazy" }),
      h("figcaption", {}, h("span", {}, label), h("span", { class: "problem" }, `now ${answer}`)),
    ),
  );
  return card(
    { title: `Release check of version ${version}`, tools, id: "check" },
    h("p", { class: `verdict ${!ship ? "hold" : verdict}` }, summary),
    h(
      "ul",
      { class: "reasons" },
      remarks.filter(Boolean).map((text) => h("li", {}, text)),
    ),
    warnings.map((text) => notice("warning", text)),
    regressions.length > 0 && h("h3", {}, `Right in version ${against}, and now wrong`),
    figures.length > 0 && h("div", { class: "thumbnails" }, figures),
    listed.length > 0 &&
      fold(
        `${listed.length}${figures.length ? " more" : ""}${listed.some(({ text }) => text) ? "" : ", by id"}`,
        table(
          ["Sample", "Label", "Answer"],
          listed.map(({ id, text, label, answer }) => tableRow([...sampleCells([text ?? id ?? ""]), label, answer])),
          "rows",
        ),
      ),
    report.classes.length > 0 &&
      fold(`Each class against version ${against}`, byClass(report.classes, `Version ${against}`)),
    report.classes_to_base.length > 0 &&
      fold("Each class against the untouched encoder", byClass(report.classes_to_base, "Untouched")),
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
