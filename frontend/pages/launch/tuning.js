// Asking for fair tuning in the form, and showing its trials.
import { card, swatch, table, tableRow } from "../../ui/components.js";
import { h, refill } from "../../lib/dom.js";
import { field, parse } from "../../ui/form.js";
import { capitalised, score } from "../../lib/format.js";
import { methodColour, partNamed } from "../../lib/parts.js";

/** @typedef {import("./draft.js").Draft} Draft */

/** @param {(changes: Record<string, string | undefined>) => void} change */
export function tuningCard(change) {
  /** @type {Draft} */
  let draft;
  const description = "For every method alike, on a validation split. Each one's best is then run over the seeds.";
  const trials = field({
    key: "tune.trials",
    label: "Trials",
    property: { description },
    text: "",
    fallback: "No tuning",
    onChange: (text) => change({ trials: text || undefined }),
  });
  const count = /** @type {HTMLInputElement} */ (trials.querySelector("input"));
  count.removeAttribute("name"); // It is no option of a run.
  /** @param {Values} changes */
  const tune = (changes) => change({ tuning: JSON.stringify({ ...draft.tuning, ...changes }) });
  const stop = h("input", { type: "checkbox", onchange: () => tune({ stop_early: stop.checked }) });
  const ranges = h("div", {});
  const details = h(
    "div",
    { class: "stack" },
    h("label", { class: "tick" }, stop, "Stop a poor trial at a task's end"),
    ranges,
  );

  /** @param {string} method @param {string} key @param {Values | unknown[]} range */
  function row(method, key, range) {
    const title = partNamed(draft.catalog, "method", method)?.title ?? method;
    if (Array.isArray(range)) return tableRow([title, h("code", {}, key), range.join(", "), "", "Choices"]);
    const ends = ["low", "high"].map((end) =>
      h("input", { value: range[end], "aria-label": `${title}: ${key}, ${end}` }),
    );
    const onInput = () => {
      const [low, high] = ends.map(({ value }) => parse(value, { type: "number" })[0] ?? "");
      const { ranges = {} } = draft.tuning;
      tune({ ranges: { ...ranges, [method]: { ...ranges[method], [key]: { low, high, log: range.log } } } });
    };
    for (const input of ends) input.addEventListener("input", onInput);
    return tableRow([title, h("code", {}, key), ...ends, range.log ? "Logarithmic" : "Linear"]);
  }

  const reset = h(
    "button",
    { type: "button", class: "small", onclick: () => tune({ ranges: {} }) },
    "Reset the ranges",
  );
  return {
    element: card({ title: "Tuning", id: "tuning", tools: reset }, h("div", { class: "fields" }, trials), details),
    /** @param {Draft} latest */
    show(latest) {
      draft = latest;
      if (count.value !== draft.text("trials")) count.value = draft.text("trials");
      stop.checked = Boolean(draft.tuning.stop_early);
      details.hidden = !draft.request.tune;
      reset.hidden = details.hidden || !Object.keys(draft.tuning.ranges ?? {}).length;
    },
    /** While a range is wrong or being typed, the last good ones stay. @param {Plan} plan */
    showRanges(plan) {
      if (plan.problems.length || ranges.contains(document.activeElement)) return;
      const rows = () =>
        Object.entries(plan.ranges).flatMap(([method, own]) => Object.entries(own).map((one) => row(method, ...one)));
      refill(ranges, [plan.ranges, draft.tuning], () => table(["Method", "Option", "From", "To", "Scale"], rows()));
    },
  };
}

/** @param {Trial[]} trials @param {Catalog} catalog */
export const trialsTable = (trials, catalog) =>
  table(
    ["Of", "Trial", "Values", "Validation"],
    trials.map(({ id, label, method, number, values, status, score: scored, is_best }) =>
      tableRow([
        h("span", { class: "run-name" }, swatch(methodColour(catalog, method)), label),
        h("a", { href: `#/runs/${id}` }, `Trial ${number}`),
        h(
          "div",
          { class: "differences" },
          ...Object.entries(values).map(([key, value]) => h("code", {}, `${key}=${value}`)),
        ),
        [
          scored == null ? capitalised(status) : score(scored),
          " ",
          is_best && h("span", { class: "pill completed" }, "Best"),
        ],
      ]),
    ),
    "trials",
  );
