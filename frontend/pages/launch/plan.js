// Beside the form: what differs from the preset, and what would be launched or why not.
import { remember } from "../../lib/address.js";
import { h } from "../../lib/dom.js";
import { duration, plural, size } from "../../lib/format.js";
import { button, commandBox, note, notice } from "../../ui/components.js";

/** @typedef {import("./draft.js").Draft} Draft */

/** Lists the options that are set, so that none typed under another preset, or inside a closed fold, goes unseen.
 * @param {Draft} draft */
export function overrides(draft) {
  const items = draft.options.map(([key]) => {
    const isTyped = key in draft.typed;
    const usual = isTyped && key in draft.ofStudy ? `the study's ${draft.ofStudy[key]}` : draft.fallback(key);
    const text = draft.catalog.sources.find(({ name }) => name === draft.text(key))?.title ?? draft.text(key);
    const words = [
      h("code", {}, key),
      ` ${text}`,
      usual && usual !== text && h("span", { class: "muted" }, `, not ${usual}`),
    ];
    const undo = button("Reset", () => remember({ [key]: undefined }), "small", { "aria-label": `Reset ${key}` });
    return h("li", { key }, h("span", {}, words), isTyped && undo);
  });
  return items.length > 0 && [h("h3", {}, "In place of the preset's"), h("ul", { class: "overrides" }, items)];
}

/** @param {Plan} plan @param {Draft} draft */
export function planSummary({ problems, name, runs, seconds, disk, warnings }, draft) {
  if (problems.length) {
    return problems.map(({ field, message }) =>
      isUnchosenData(field, draft)
        ? notice("info", [
            "This preset is for your own data. Choose it under Data, or ",
            h("a", { href: "#/datasets" }, "add a dataset"),
            ".",
          ])
        : notice("error", `${field}: ${message}`),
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
export const isUnchosenData = (field, draft) => field === "data.source" && !draft.text(field);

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
