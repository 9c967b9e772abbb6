// The buttons that steer a run, or all of an experiment's.
import { announce } from "../../lib/action.js";
import { api } from "../../lib/api.js";
import { partNamed } from "../../lib/parts.js";
import { deleteShown } from "../../lib/router.js";
import { mayChange } from "../../lib/session.js";
import { actionButton, button } from "../../ui/components.js";
import { confirmed } from "../../ui/dialogs.js";
import { createModel } from "../models/list.js";
import { appendDialog } from "./append.js";
import { forkDialog } from "./fork.js";
import { wasStoppedEarly } from "./status.js";

/** @typedef {"pause" | "resume" | "cancel" | "prune"} Command */

/** Which runs each command applies to. @type {Record<Command, (run: RunSummary) => boolean>} */
const APPLIES = {
  pause: ({ status, requested }) => ["queued", "running"].includes(status) && !requested,
  resume: ({ status, curating }) => ["paused", "failed"].includes(status) && !curating, // That has its own button.
  cancel: ({ status, requested }) => ["queued", "running", "paused"].includes(status) && requested !== "cancel",
  prune: ({ status }) => ["completed", "cancelled"].includes(status),
};

/** @param {Run} run @param {Result | null} result @param {Catalog} catalog */
export function runControls(run, result, catalog) {
  const { id: run_id, experiment_id } = run;
  const facts = partNamed(catalog, "method", run.method)?.facts ?? {};
  const canGoOn = result && run.checkpoints.length > 0 && !facts.needs_all_tasks;
  const [isOwn, isCompleted] = [mayChange(run.owner), run.status === "completed"];
  const mayFork = isOwn && !run.varied.tuned?.trial;
  const useAsModel = () => createModel({ run_id, name: `${run.experiment_name}: ${run.label}`.slice(0, 200) });
  /** An experiment goes with its last run. */
  async function remove() {
    const { runs } = await api.get("/experiments/{experiment_id}", { experiment_id });
    await deleteShown(
      () => api.delete("/runs/{run_id}", { run_id }),
      runs.length > 1 ? `#/experiments/${experiment_id}` : "#/",
    );
  }
  const send = (/** @type {Command} */ command) => api.post(`/runs/{run_id}/${command}`, { run_id });
  return [
    canGoOn && [
      mayFork && button("Fork", () => forkDialog(run, result, catalog)),
      mayFork && isCompleted && !wasStoppedEarly(run) && button("Append a task", () => appendDialog(run, catalog)),
      mayChange() && isCompleted && !facts.needs_task_identity && actionButton("Use as a model", useAsModel),
    ],
    isOwn && controls({ noun: "run", name: run.label, runs: [run], send, remove }, run.checkpoints.length > 1),
  ];
}

/** @param {Experiment} experiment */
export function experimentControls({ id: experiment_id, name, runs }) {
  const remove = () => deleteShown(() => api.delete("/experiments/{experiment_id}", { experiment_id }), "#/");
  const send = (/** @type {Command} */ command) =>
    api.post(`/experiments/{experiment_id}/${command}`, { experiment_id });
  return controls({ noun: "experiment", name, runs, send, remove }, true);
}

/**
 * @param {{noun: string, name: string, runs: RunSummary[], send: (command: Command) => Promise<unknown>, remove: () => Promise<void>}} subject
 * @param {boolean} canPrune Whether there may be checkpoints to remove.
 */
function controls({ noun, name, runs, send, remove }, canPrune) {
  async function cancel() {
    if (await confirmed(`Cancel ${name}?`, "The scores so far stay, but it cannot be resumed.", `Cancel ${noun}`))
      await send("cancel");
  }
  async function prune() {
    const consequence =
      "Every score stays. A run can then be forked only at its last task, and new analyses show only that encoder.";
    if (!(await confirmed("Keep only the last checkpoint?", consequence, "Remove the others"))) return;
    await send("prune");
    announce("The earlier checkpoints are removed.");
  }
  const removeIfSure = async () =>
    (await confirmed(`Delete ${name}?`, "Its scores and checkpoints are removed for good.", `Delete ${noun}`)) &&
    remove();
  return [
    runs.some(APPLIES.pause) && actionButton("Pause", () => send("pause")),
    runs.some(APPLIES.resume) && actionButton("Resume", () => send("resume"), "primary"),
    runs.some(APPLIES.cancel) && actionButton("Cancel", cancel),
    canPrune && runs.some(APPLIES.prune) && actionButton("Free disk", prune),
    actionButton("Delete", removeIfSure, "danger"),
  ];
}
