// A version's confusion matrix, and a search of its samples, which the matrix's cells fill in.
import { chart } from "../../charts/plot.js";
import { confusedClasses, confusionMatrix } from "../../charts/watching.js";
import { action } from "../../lib/action.js";
import { remember, remembered } from "../../lib/address.js";
import { byId, h } from "../../lib/dom.js";
import { plural, whole } from "../../lib/format.js";
import { button, card, note, table, tableRow } from "../../ui/components.js";
import { sampleDialog } from "./memory.js";
import { gallery } from "./samples.js";

const [PAGE, MISTAKES_LISTED] = [48, 10];
const UNLABELLED = "\t"; // No class has this name.

/** What the address asks for, of this version's classes and batches. @param {Model} model @param {string[]} names */
export function searchIn({ batches }, names) {
  const { label, answer, batch, id, offset } = remembered();
  /** @param {string | undefined} name */
  const known = (name) => (name && names.includes(name) ? name : undefined);
  return {
    ...{ label: known(label), unlabelled: label === UNLABELLED, answer: known(answer), id },
    ...{
      batch: Object.hasOwn(batches, batch) ? batch : undefined,
      limit: PAGE,
      offset: Math.max(0, parseInt(offset) || 0),
    },
  };
}

/** @param {string} label @param {string} answer */
function openCell(label, answer) {
  remember({ label, answer, batch: undefined, id: undefined, offset: undefined });
  byId("samples").scrollIntoView({ block: "nearest" });
}

/** @param {Api["Confused"][]} cells */
export function confusionCard(cells) {
  const mistakes = cells.filter(({ label, answer }) => label !== answer).slice(0, MISTAKES_LISTED);
  const rows = mistakes.map(({ label, answer, count }) => {
    const open = button(whole(count), () => openCell(label, answer), "small", {
      "aria-label": `Show the ${whole(count)} of ${label} answered ${answer}`,
    });
    return tableRow([open, label, answer]);
  });
  const isPart = confusedClasses(cells).length < new Set(cells.map(({ label }) => label)).size;
  const about = `By a head that had not seen each label${isPart ? ", for the classes that are confused most" : ""}. Choose a cell to see its samples.`;
  const plotly_click = (/** @type {Values} */ { points: [{ customdata }] }) => openCell(customdata[0], customdata[1]);
  return card(
    { title: "Confusion", id: "confusion", note: about },
    h(
      "div",
      { class: "with-aside" },
      chart("confusion matrix", confusionMatrix(cells), { plotly_click }),
      rows.length ? table(["Samples", "Label", "Answer"], rows, "rows") : note("It makes no mistake."),
    ),
  );
}

/** @param {Model} model @param {string[]} names @param {Api["Page_Sample_"]} page */
export function samplesCard(model, names, { items, total, offset }) {
  const search = searchIn(model, names);
  /** @param {string} key */
  const narrow = (key) => (/** @type {string} */ value) => remember({ [key]: value || undefined, offset: undefined });
  /** @param {string} title @param {string} key @param {string[][]} choices @param {string | undefined} chosen */
  function menu(title, key, choices, chosen) {
    const options = [["", "Any"], ...choices].map(([value, text = value]) => h("option", { value }, text));
    return h(
      "label",
      { class: "inline" },
      title,
      h("select", { value: chosen ?? "", onchange: ({ currentTarget }) => narrow(key)(currentTarget.value) }, options),
    );
  }
  const classes = names.map((name) => [name]);
  const filters = [
    menu("Label", "label", [[UNLABELLED, "None"], ...classes], search.unlabelled ? UNLABELLED : search.label),
    menu("Answer", "answer", classes, search.answer),
    menu(
      "Batch",
      "batch",
      Object.keys(model.batches).map((name) => [name]),
      search.batch,
    ),
    h(
      "label",
      { class: "inline" },
      "Id",
      h("input", {
        type: "search",
        value: search.id ?? "",
        oninput: ({ currentTarget }) => narrow("id")(currentTarget.value),
      }),
    ),
  ];
  /** @param {string} text @param {number} start */
  const turn = (text, start) =>
    start >= 0 && start < total && button(text, () => remember({ offset: String(start) }), "small");
  const tiles = gallery(items, model, (sample) => ({
    text: !sample.label
      ? `${sample.guess ?? ""}?`
      : sample.guess && sample.guess !== sample.label
        ? `${sample.label} → ${sample.guess}`
        : sample.label,
    kind: sample.label ? "" : "guessed",
    onclick: action(() => sampleDialog(model, sample)),
  }));
  return card(
    {
      title: "Samples",
      id: "samples",
      note: "Those that it holds come first. Of the others it has only an id, a label and a vector.",
    },
    h("div", { class: "actions" }, filters),
    total ? tiles : note("No sample is found."),
    total > 0 &&
      h(
        "div",
        { class: "actions" },
        turn("Earlier", offset - PAGE),
        turn("Later", offset + PAGE),
        note(`${items.length} of ${plural(total, "sample")}`),
      ),
  );
}
