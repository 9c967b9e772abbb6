import { request } from "../../lib/api.js";
import { card, notice } from "../../ui/components.js";
import { fill, h } from "../../lib/dom.js";
import { memoryGallery, samplesOf } from "./memory.js";

/** Where the user edits the memory of a run that waits for it.
 * @param {Run} run @param {RunState} state @param {Result} result @param {() => void} refresh */
export function curationCard(run, { memory, candidates }, result, refresh) {
  // Ticks are kept in the browser and not in the address, which the run's other tabs would drop.
  const key = `curation ${run.id} ${run.curating}`;
  /** @type {Record<"remove" | "pin", number[]>} */
  const chosen = JSON.parse(localStorage.getItem(key) ?? '{"remove": [], "pin": []}');
  const action = () =>
    chosen.remove.length + chosen.pin.length
      ? `Remove ${chosen.remove.length}, pin ${chosen.pin.length}, and go on`
      : "Go on unchanged";
  const feedback = h("div", { class: "stack" });
  const go = h("button", { class: "primary" }, action());
  go.addEventListener("click", () =>
    request("POST", `/runs/${run.id}/curate`, chosen).then(
      () => (localStorage.removeItem(key), refresh()),
      (error) => fill(feedback, notice("error", error.message)),
    ),
  );

  /** @param {"remove" | "pin"} kind @returns {(sample: StoredSample) => Node} */
  const toggle =
    (kind) =>
    ({ index, label }) => {
      const checked = chosen[kind].includes(index);
      const box = h("input", {
        type: "checkbox",
        class: kind,
        checked,
        "aria-label": `${kind} sample ${index}, ${label}`,
      });
      box.addEventListener("change", () => {
        chosen[kind] = box.checked ? [...chosen[kind], index] : chosen[kind].filter((other) => other !== index);
        localStorage.setItem(key, JSON.stringify(chosen));
        go.textContent = action();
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
