// The form's card that asks for fair tuning.
import { h } from "../../lib/dom.js";
import { partNamed } from "../../lib/parts.js";
import { button, card, note, tick } from "../../ui/components.js";
import { asTyped, field, fields, problemText } from "../../ui/form.js";
import { alternatives } from "./draft.js";

/** @typedef {import("./draft.js").Draft} Draft */

/** @param {Draft} draft @param {Form} form */
export function tuningCard(draft, form) {
  const { tune } = draft.wish;
  const help = "For every method alike, on a validation split. Each one's best is then run over the seeds.";
  const reset =
    Object.keys(tune?.ranges ?? {}).length > 0 &&
    button("Reset the ranges", () => form.change("tune.ranges", ""), "small");
  return card(
    { title: "Tuning", id: "tuning", tools: reset },
    fields(
      field(form, "tune.trials", { help, fallback: "No tuning" }),
      tune && [
        field(form, "tune.validation", {
          label: "Validation share",
          help: "The share of the training samples that trials are scored on.",
          fallback: "0.2",
        }),
        field(form, "tune.seed", {
          label: "Trial seed",
          help: "That of every trial, and of the search.",
          fallback: "1000",
        }),
      ],
    ),
    tune && [
      tick("Stop a poor trial at a task's end", tune.stop_early === true, (isOn) =>
        form.change("tune.stop_early", `${isOn}`),
      ),
      h(
        "div",
        { class: "ranges" },
        draft.available?.ranges.map((range) => rangeRow(draft, form, range)),
      ),
    ],
  );
}

/** @param {Draft} draft @param {Form} form @param {Api["SearchRange"]} range */
function rangeRow({ catalog, wish }, form, { method, key, spaces, first }) {
  const title = partNamed(catalog, "method", method)?.title ?? method;
  const { [key]: given, ...others } = wish.tune.ranges?.[method] ?? {};
  // The server's answer lags behind what is being typed.
  const space = given?.constructor === Object && !given.relative ? given : spaces[0].value;
  const problem = problemText(form, `tune.ranges.${method}.${key}`) || problemText(form, `tune.ranges.${key}`);
  /** @param {Values} own The method's ranges. */
  const change = (own) => form.change("tune.ranges", JSON.stringify({ ...wish.tune.ranges, [method]: own }));
  /** @param {"low" | "high"} end @param {string} label */
  function input(end, label) {
    // A text that is not a number's shortest form, such as 0.10, stays as it is typed. The server reads it all the same.
    const type = (/** @type {string} */ text) =>
      change({ ...others, [key]: { ...space, [end]: `${Number(text)}` === text ? Number(text) : text } });
    const look = { value: space[end] ?? "", "aria-label": `${title}: ${key}, ${end}`, "aria-invalid": `${!!problem}` };
    return h(
      "label",
      { class: "inline" },
      label,
      h("input", { ...look, oninput: (event) => type(event.currentTarget.value) }),
    );
  }
  const isRange = space?.constructor === Object;
  const remarks = [
    isRange && (space.log ? "Logarithmic." : "Linear."),
    spaces.length > 1 && `Searches ${alternatives(spaces, spaceText)}.`,
    first[0].value !== null && !problem && `The first trial has ${alternatives(first, asTyped)}.`,
  ];
  return h(
    "div",
    { class: "range", key: `${method} ${key}`, "data-key": `tune.ranges.${method}.${key}` },
    h("div", {}, h("strong", {}, title), " ", h("code", {}, key), note(remarks.filter(Boolean).join(" "))),
    h(
      "div",
      { class: "ends" },
      isRange ? [input("low", "From"), input("high", "To")] : h("span", {}, spaceText(space)),
      given !== undefined && button("Reset", () => change(others), "small", { "aria-label": `Reset ${title}: ${key}` }),
    ),
    h("p", { class: "problem", role: "alert" }, problem),
  );
}

/** @param {any} space */
const spaceText = (space) =>
  space === null ? "nothing" : space.low !== undefined ? `${space.low} to ${space.high}` : asTyped(space);
