// Beside the form: what differs from the preset, and what would be launched or why not.
import { linkTo } from "../../lib/address.js";
import { upload } from "../../lib/api.js";
import { commandBox, notice } from "../../ui/components.js";
import { fill, h } from "../../lib/dom.js";
import { duration, plural, size } from "../../lib/format.js";
import { paramsOf } from "./draft.js";

/** So that nothing typed under another preset, or inside a closed fold, goes unseen.
 * @param {import("./draft.js").Draft} draft @param {(key: string) => void} reset */
export function overrides(draft, reset) {
  const items = draft.options.map(([key]) => {
    const isTyped = key in draft.typed;
    const usual = isTyped && key in draft.ofStudy ? `the study's ${draft.ofStudy[key]}` : draft.fallback(key);
    const text = draft.catalog.sources.find(({ name }) => name === draft.text(key))?.title ?? draft.text(key);
    const words = [
      h("code", {}, key),
      ` ${text}`,
      usual && usual !== text && h("span", { class: "muted" }, `, not ${usual}`),
    ];
    const undo = { type: "button", class: "small", "aria-label": `Reset ${key}`, onclick: () => reset(key) };
    return h("li", {}, h("span", {}, words), isTyped && h("button", undo, "Reset"));
  });
  return items.length > 0 && [h("h3", {}, "In place of the preset's"), h("ul", { class: "overrides" }, items)];
}

/** @param {Plan} plan @param {import("./draft.js").Draft} draft */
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
    h("p", { class: "note" }, time),
    disk && h("p", { class: "note" }, `${disk.is_complete ? "About" : "More than"} ${size(disk.needed)} of disk.`),
    [...warnings, disk?.warning].map((text) => text && notice("warning", text)),
  ];
}

/** A preset's own source that is not there is no mistake of the user's. @param {string} field @param {import("./draft.js").Draft} draft */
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

/** Fills the form from an experiment's YAML. @param {Catalog} catalog @param {HTMLElement} feedback */
export function fileOpener(catalog, feedback) {
  const chooser = h("input", { type: "file", accept: ".yaml,.yml", hidden: true, "aria-label": "Experiment file" });
  chooser.addEventListener("change", async () => {
    const [file] = chooser.files ?? [];
    await upload("/experiments/file", file).then(
      (request) => (location.hash = linkTo("/new", paramsOf(request, catalog))),
      (error) => fill(feedback, notice("error", error.message)),
    );
    chooser.value = "";
  });
  return h("div", {}, chooser, h("button", { onclick: () => chooser.click() }, "Open a file"));
}
