// What a dataset's preview shows.
import { button, card, notice, pill, sampleCells, table, tableRow, windowOn } from "../../ui/components.js";
import { h } from "../../lib/dom.js";
import { plural, whole } from "../../lib/format.js";

const MOST_LISTED = 200;

/**
 * The warnings, and then the other choices that were made. Some have a button for the other reading.
 * @param {Inspection} inspection @param {(options: Values) => void} choose
 */
export function howItWasRead({ warnings, readings }, choose) {
  /** @param {string} text */
  function withOffer(text) {
    const { other, other_title } = readings.find((reading) => reading.text === text) ?? {};
    return [text, other && [" ", button(other_title, () => choose(other), "small")]];
  }
  const choices = readings.filter(({ warns }) => !warns).map(({ text }) => h("p", {}, withOffer(text)));
  return [
    warnings.map((text) => notice("warning", withOffer(text))),
    choices.length > 0 && card({ title: "How it was read", id: "readings" }, choices),
  ];
}

/** @param {Inspection} inspection @param {Glimpse[]} glimpses */
export function taskGlimpses({ tasks, samples }, glimpses) {
  const parts = tasks.map(({ name, train, test }, index) => {
    const { labels, strip, columns, rows } = glimpses[index];
    const title = h(
      "h3",
      {},
      `Task ${index + 1}: ${name}`,
      h("span", { class: "note" }, `${whole(train)} training, ${whole(test)} test`),
    );
    const pictures =
      strip &&
      labels.map((label, place) =>
        h("figure", {}, windowOn(strip, place, labels.length, label), h("figcaption", {}, h("span", {}, label))),
      );
    const lines = rows?.map((cells, place) => tableRow([h("th", {}, labels[place]), ...sampleCells(cells)]));
    return h(
      "div",
      { class: "stored" },
      title,
      columns ? table(["Class", ...columns], lines, "rows") : h("div", { class: "thumbnails one-row" }, pictures),
    );
  });
  return card({ title: `${plural(samples, "sample")} in ${plural(tasks.length, "task")}`, id: "tasks" }, parts);
}

/** @param {Inspection} inspection */
export function classCounts({ classes, class_counts }) {
  const pills = classes
    .slice(0, MOST_LISTED)
    .map((name, index) => pill([h("strong", {}, name), ` ${whole(class_counts[index])}`]));
  const note = !classes.length && "Runs will show retrieval, drift and effective rank, and no accuracy.";
  const title = classes.length ? plural(classes.length, "class", "classes") : "No labels";
  return card({ title, note, id: "classes" }, classes.length > 0 && h("div", { class: "pills" }, pills, more(classes)));
}

/** @param {Inspection} inspection */
export function skippedFiles({ skipped }) {
  const rows = skipped
    .slice(0, MOST_LISTED)
    .map(({ path, reason }) => tableRow([path, h("td", { class: "muted" }, reason)]));
  return (
    skipped.length > 0 &&
    card(
      { title: `${whole(skipped.length)} skipped`, id: "skipped" },
      h("div", { class: "stored" }, table(["Path", "Why"], rows, "rows")),
      more(skipped),
    )
  );
}

/** @param {unknown[]} items */
const more = ({ length }) =>
  length > MOST_LISTED && h("span", { class: "note" }, `and ${whole(length - MOST_LISTED)} more`);
