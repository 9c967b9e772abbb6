// Beside the form: what differs from the preset, and what would be launched or why not.
import { h } from "../../lib/dom.js";
import { duration, plural, size } from "../../lib/format.js";
import { button, commandBox, note, notice } from "../../ui/components.js";
import { asTyped, problemNotice } from "../../ui/form.js";

/** @typedef {import("./draft.js").Draft} Draft */

/** Lists the options that are set, so that none from a file, another preset or a closed fold goes unseen. @param {Draft} draft */
export function overrides(draft) {
  const { texts, study, catalog, idle } = draft;
  const keys = [...new Set([...draft.keys, ...draft.without.filter((key) => key !== "seeds")])];
  const items = keys.map((key) => {
    const isEdited = draft.typed[key] || draft.without.includes(key);
    const usual =
      isEdited && study?.grid[key] ? `the study's ${draft.textOf(key, study.grid[key])}` : draft.fallback(key);
    const text = catalog.sources.find(({ name }) => name === texts[key])?.title ?? visible(texts[key] ?? "");
    const remark = idle.includes(key)
      ? ", not sent: no chosen part has it"
      : usual && usual !== text && `, not ${usual}`;
    const undo =
      (isEdited || !study?.grid[key]) &&
      button("Reset", () => draft.reset(key), "small", { "aria-label": `Reset ${key}` });
    return h("li", { key }, h("span", {}, h("code", {}, key), ` ${text}`, h("span", { class: "muted" }, remark)), undo);
  });
  const saved = Object.entries(draft.available?.of_dataset ?? {})
    .filter(([key]) => !keys.includes(key))
    .map(([key, value]) => h("li", {}, h("span", {}, h("code", {}, key), ` ${visible(asTyped(value))}`)));
  return [
    items.length > 0 && [h("h3", {}, "In place of the preset's"), h("ul", { class: "overrides" }, items)],
    saved.length > 0 && [h("h3", {}, "Saved with the dataset"), h("ul", { class: "overrides" }, saved)],
  ];
}

/** @param {string} text */
const visible = (text) => (text.trim() ? text : text ? JSON.stringify(text) : "empty");

/** @param {Plan} plan @param {Draft} draft @param {Form} form */
export function planSummary({ problems, name, runs, seconds, disk, warnings }, draft, form) {
  if (problems.length) {
    return problems.map((problem) =>
      isUnchosenData(problem.field, draft)
        ? notice("info", [
            "This preset is for your own data. Choose it under Data, or ",
            h("a", { href: "#/datasets" }, "add a dataset"),
            ".",
          ])
        : problemNotice(problem, form, draft.available?.of_dataset),
    );
  }
  const time =
    seconds == null
      ? "No earlier run to estimate the time from."
      : `About ${duration(seconds)}, going by earlier runs.`;
  return [
    h("p", {}, h("strong", {}, plural(runs.length, "run")), ` · ${name}`),
    note(time),
    disk && note(`${disk.is_complete ? "About" : "More than"} ${size(disk.needed)} of disk.`),
    [...warnings, disk?.warning].map((text) => text && notice("warning", text)),
  ];
}

/** A preset's own source that is not there is no mistake of the user's. @param {string} field @param {Draft} draft */
export const isUnchosenData = (field, draft) => field === "data.source" && !draft.keys.includes(field);

/** @param {Plan} plan */
export const planCommands = ({ problems, curl, runs, file }) =>
  !problems.length && [
    h(
      "a",
      { class: "button", download: "experiment.yaml", href: `data:application/yaml,${encodeURIComponent(file ?? "")}` },
      "Save as a file",
    ),
    h("h3", {}, "The same over REST"),
    commandBox(curl ?? ""),
    h("h3", {}, "Or with no server"),
    commandBox(
      /^tune:/m.test(file ?? "")
        ? "retentia run experiment.yaml --out results"
        : runs.map(({ command }) => command).join("\n"),
    ),
  ];
