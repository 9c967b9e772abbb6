// Editing the memory of a run that waits for it.
import { api } from "../../lib/api.js";
import { h, redraw } from "../../lib/dom.js";
import { actionButton, card, checkbox } from "../../ui/components.js";
import { memoryGallery, samplesOf } from "./memory.js";

const NOTE =
  "Tick stored samples to remove them, and others to pin them. Where the task's slots are full, a pin takes that of the selector's last pick.";

/** @param {Run} run @param {Training} training @param {Result} result */
export function curationCard(run, { memory, candidates }, result) {
  // Ticks are kept in the browser and not in the address, which the run's other tabs would drop.
  const key = `curation ${run.id} ${run.curating}`;
  /** @type {Record<"remove" | "pin", number[]>} */
  const chosen = JSON.parse(localStorage.getItem(key) ?? '{"remove": [], "pin": []}');
  const goOn = () =>
    api.post("/runs/{run_id}/curate", { run_id: run.id }, chosen).then(() => localStorage.removeItem(key));
  /** @param {"remove" | "pin"} kind @returns {import("./memory.js").Control} */
  const box =
    (kind) =>
    ({ index, label }) => {
      /** @param {boolean} isOn */
      function choose(isOn) {
        chosen[kind] = isOn ? [...chosen[kind], index] : chosen[kind].filter((other) => other !== index);
        localStorage.setItem(key, JSON.stringify(chosen));
        redraw();
      }
      return checkbox(chosen[kind].includes(index), choose, {
        class: kind,
        "aria-label": `${kind} sample ${index}, ${label}`,
      });
    };
  const [removed, pinned] = [chosen.remove.length, chosen.pin.length];
  const text = removed + pinned ? `Remove ${removed}, pin ${pinned}, and go on` : "Go on unchanged";
  const others = h(
    "h3",
    {},
    `Not selected from task ${run.curating}`,
    h("span", { class: "note" }, "a random few, to pin"),
  );
  return card(
    {
      title: `Curate the memory after task ${run.curating}`,
      note: NOTE,
      tools: actionButton(text, goOn, "primary"),
      id: "curation",
    },
    memoryGallery(run.id, memory, result, box("remove")),
    !!candidates?.samples.length && h("div", { class: "stored" }, others, samplesOf(run.id, candidates, box("pin"))),
  );
}
