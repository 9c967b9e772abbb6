// The form's card that asks for fair tuning.
import { remember } from "../../lib/address.js";
import { h } from "../../lib/dom.js";
import { partNamed } from "../../lib/parts.js";
import { button, card, table, tableRow, tick } from "../../ui/components.js";
import { field, fields } from "../../ui/form.js";

/** @typedef {import("./draft.js").Draft} Draft */

/** @param {Draft} draft @param {Values} changes */
const tune = (draft, changes) => remember({ tuning: JSON.stringify({ ...draft.tuning, ...changes }) });

/** @param {Draft} draft @param {Form} form @param {Plan["ranges"]} ranges What would be searched, by method. */
export function tuningCard(draft, form, ranges) {
  const help = "For every method alike, on a validation split. Each one's best is then run over the seeds.";
  const isEdited = draft.request.tune && Object.keys(draft.tuning.ranges ?? {}).length > 0;
  const rows = Object.entries(ranges).flatMap(([method, own]) =>
    Object.entries(own).map((one) => rangeRow(draft, method, ...one)),
  );
  return card(
    {
      title: "Tuning",
      id: "tuning",
      tools: isEdited && button("Reset the ranges", () => tune(draft, { ranges: {} }), "small"),
    },
    fields(field(form, "trials", { help, fallback: "No tuning" })),
    draft.request.tune && [
      tick("Stop a poor trial at a task's end", !!draft.tuning.stop_early, (stop_early) => tune(draft, { stop_early })),
      table(["Method", "Option", "From", "To", "Scale"], rows),
    ],
  );
}

/** @param {Draft} draft @param {string} method @param {string} key @param {Values | unknown[]} planned */
function rangeRow(draft, method, key, planned) {
  const title = partNamed(draft.catalog, "method", method)?.title ?? method;
  if (Array.isArray(planned)) return tableRow([title, h("code", {}, key), planned.join(", "), "", "Choices"]);
  const { ranges = {} } = draft.tuning;
  const { low, high, log } = ranges[method]?.[key]?.relative ? planned : (ranges[method]?.[key] ?? planned);
  /** @param {string} end @param {unknown} value */
  function input(end, value) {
    /** Text that is not yet a number's shortest form, such as 0.10, is kept as typed. The server reads it all the same. @param {string} text */
    const change = (text) => {
      const range = { low, high, log, [end]: String(Number(text)) === text ? Number(text) : text };
      tune(draft, { ranges: { ...ranges, [method]: { ...ranges[method], [key]: range } } });
    };
    return h("input", {
      value,
      "aria-label": `${title}: ${key}, ${end}`,
      oninput: (event) => change(event.currentTarget.value),
    });
  }
  return tableRow([title, h("code", {}, key), input("low", low), input("high", high), log ? "Logarithmic" : "Linear"]);
}
