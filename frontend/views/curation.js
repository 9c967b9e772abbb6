import { request } from "../api.js";
import { card, notice } from "../components.js";
import { fill, h } from "../dom.js";
import { memoryGallery, samplesOf } from "./memory.js";

/** Where the user edits the memory of a run that waits for it.
 * @param {Run} run @param {RunState} state @param {Result} result @param {() => void} refresh */
export function curationCard(run, { memory, candidates }, result, refresh) {
  /** @type {Record<string, Set<number>>} */
  const chosen = { remove: new Set(), pin: new Set() };
  const feedback = h("div", { class: "stack" });
  const go = h("button", { class: "primary" }, "Go on unchanged");
  go.addEventListener("click", () =>
    request("POST", `/runs/${run.id}/curate`, { remove: [...chosen.remove], pin: [...chosen.pin] }).then(
      refresh,
      (error) => fill(feedback, notice("error", error.message)),
    ),
  );

  /** @param {"remove" | "pin"} action @returns {(sample: StoredSample) => Node} */
  const toggle =
    (action) =>
    ({ index, label }) => {
      const box = h("input", { type: "checkbox", class: action, "aria-label": `${action} sample ${index}, ${label}` });
      box.addEventListener("change", () => {
        chosen[action][box.checked ? "add" : "delete"](index);
        const { remove, pin } = chosen;
        go.textContent =
          remove.size + pin.size ? `Remove ${remove.size}, pin ${pin.size}, and go on` : "Go on unchanged";
      });
      return box;
    };

  const note =
    "Tick stored samples to remove them, and others to pin them. Where the task's slots are full, a pin takes that of the selector's last pick.";
  return card(
    { title: `Curate the memory after task ${run.curating}`, note, tools: go, id: "curation" },
    feedback,
    memoryGallery(run.id, memory, result, toggle("remove")),
    !!candidates?.samples.length &&
      h(
        "div",
        { class: "stored" },
        h("h3", {}, `Not selected from task ${run.curating}`, h("span", { class: "note" }, "a random few, to pin")),
        samplesOf(run.id, candidates, toggle("pin")),
      ),
  );
}
