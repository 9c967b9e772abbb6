// A model's answers for all the rows of a file.
import { downloadCsv } from "../../lib/csv.js";
import { h } from "../../lib/dom.js";
import { dotted, plural, whole } from "../../lib/format.js";
import { button, note, pill, stack, table, tableRow } from "../../ui/components.js";
import { percent } from "./samples.js";

const MOST_SHOWN = 10;
const COLUMNS = /** @type {const} */ ([
  "id",
  "label",
  "confidence",
  "unfamiliar",
  "truncated",
  "warning",
  "error",
  "version",
  "answer_id",
]);

/** @param {string} name The file's. @param {Api["Prediction"][]} predictions */
export function fileAnswers(name, predictions) {
  if (!predictions.length) return note(`${name} has no rows.`);
  const [unread, unfamiliar] = [predictions.filter((one) => one.error), predictions.filter((one) => one.unfamiliar)];
  const title = [
    h("h3", { dir: "auto" }, name),
    unfamiliar.length > 0 && pill(`${whole(unfamiliar.length)} unfamiliar`, "warning"),
    unread.length > 0 && pill(`${whole(unread.length)} not read`, "failed"),
  ];
  const facts = dotted(
    plural(predictions.length - unread.length, "answer"),
    `Version ${predictions[0].version}`,
    predictions.length > MOST_SHOWN && `The first ${MOST_SHOWN} rows are shown`,
  );
  const download = button("Download the answers", () => downloadAnswers(name, predictions), "primary");
  return stack(
    h("div", {}, h("div", { class: "title" }, title), note(facts)),
    h("div", {}, download),
    table(["Row", "Answer", "Sure", "Remark"], predictions.slice(0, MOST_SHOWN).map(row)),
  );
}

/** @param {Api["Prediction"]} prediction */
const row = ({ id, label, confidence, unfamiliar, truncated, warning, error }) =>
  tableRow([
    id,
    label ?? "–",
    error ? "–" : percent(confidence ?? null),
    error
      ? h("span", { class: "problem" }, error)
      : dotted(unfamiliar && "Unfamiliar", truncated && "Only its beginning was read", warning),
  ]);

/** A line for each of the file's rows, in its order, so that the two can be laid side by side.
 * @param {string} name @param {Api["Prediction"][]} predictions */
function downloadAnswers(name, predictions) {
  const classes = Object.keys(predictions.find((one) => one.probabilities)?.probabilities ?? {});
  downloadCsv(`${name.replace(/\.[^.]*$/, "")}-answers.csv`, [
    [...COLUMNS, ...classes.map((label) => `chance of ${label}`)],
    ...predictions.map((one) => [...COLUMNS.map((key) => one[key]), ...classes.map((key) => one.probabilities?.[key])]),
  ]);
}
