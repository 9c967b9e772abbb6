import { get, request } from "../../lib/api.js";
import { mayChange } from "../../lib/session.js";
import { notice } from "../../ui/components.js";
import { confirmed } from "../../ui/dialogs.js";
import { fill, h } from "../../lib/dom.js";
import { deleteShown } from "../../lib/router.js";

/** @type {Record<string, (run: RunSummary) => boolean>} */
const ALLOWED = {
  pause: ({ status, requested }) => ["queued", "running"].includes(status) && !requested,
  resume: ({ status, curating }) => ["paused", "failed"].includes(status) && !curating, // That has its own button.
  cancel: ({ status, requested }) => ["queued", "running", "paused"].includes(status) && requested !== "cancel",
  prune: ({ status }) => ["completed", "cancelled"].includes(status),
};

/**
 * The buttons that steer a run, or all of an experiment's.
 * @param {object} subject
 * @param {"run" | "experiment"} subject.noun
 * @param {string} subject.name
 * @param {string} subject.path
 * @param {RunSummary[]} subject.runs
 * @param {boolean} subject.canPrune Whether there may be checkpoints to remove.
 * @param {string} [subject.parent] The path of a run's experiment, which goes with its last run.
 * @param {HTMLElement} subject.feedback Where a refusal is shown.
 * @param {() => void} subject.refresh
 */
export function controls({ noun, name, path, runs, canPrune, parent, feedback, refresh }) {
  /** @param {string} text @param {string} kind @param {() => Promise<unknown>} act */
  function button(text, kind, act) {
    const onclick = () => (fill(feedback), act().catch((error) => fill(feedback, notice("error", error.message))));
    return h("button", { class: kind, onclick }, text);
  }

  /** @param {string} action */
  async function steer(action) {
    await request("POST", `${path}/${action}`);
    refresh();
  }

  async function cancel() {
    if (await confirmed(`Cancel ${name}?`, "The scores so far stay, but it cannot be resumed.", `Cancel ${noun}`))
      await steer("cancel");
  }

  async function prune() {
    const consequence =
      "Every score stays. A run can then be forked only at its last task, and new analyses show only that encoder.";
    if (!(await confirmed("Keep only the last checkpoint?", consequence, "Remove the others"))) return;
    await request("POST", `${path}/prune`);
    fill(feedback, notice("info", "The earlier checkpoints are removed."));
    refresh();
  }

  async function remove() {
    if (!(await confirmed(`Delete ${name}?`, "Its scores and checkpoints are removed for good.", `Delete ${noun}`)))
      return;
    const siblings = parent ? (await get(parent)).runs.length - 1 : 0;
    await deleteShown(path, siblings ? `#${parent}` : "#/");
  }

  if (!mayChange(runs[0].owner)) return null;
  return [
    runs.some(ALLOWED.pause) && button("Pause", "", () => steer("pause")),
    runs.some(ALLOWED.resume) && button("Resume", "primary", () => steer("resume")),
    runs.some(ALLOWED.cancel) && button("Cancel", "", cancel),
    canPrune && runs.some(ALLOWED.prune) && button("Free disk", "", prune),
    button("Delete", "danger", remove),
  ];
}
