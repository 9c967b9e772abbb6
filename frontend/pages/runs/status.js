// A run in short: its name, its status and its progress.
import { h } from "../../lib/dom.js";
import { capitalised, duration, whole } from "../../lib/format.js";
import { methodColour } from "../../lib/parts.js";
import { mayChange } from "../../lib/session.js";
import { pill, swatch } from "../../ui/components.js";

/** @param {{id: string, method: string, label: string}} run @param {Catalog} catalog */
export const runLink = ({ id, method, label }, catalog) =>
  h("a", { class: "run-name", href: `#/runs/${id}` }, swatch(methodColour(catalog, method)), label);

/** Whether a run was completed before its last task, as a poor trial is. @param {{status: Status, headline?: RunSummary["headline"]}} run */
export const wasStoppedEarly = ({ status, headline }) =>
  status === "completed" && !!headline && headline.learned < headline.tasks;

/** The status of a run or an experiment. @param {Partial<RunSummary> & {status: Status, runs?: RunSummary[]}} subject */
export function statusPill(subject) {
  const { status, requested, runs = [] } = subject;
  if (wasStoppedEarly(subject)) return pill("Stopped early");
  const completed = runs.filter((run) => run.status === "completed").length;
  if (status === "completed" && completed < runs.length) return pill(`${completed} of ${runs.length} completed`);
  return pill(capitalised(requested === "pause" ? "pausing" : requested === "cancel" ? "cancelling" : status), status);
}

/** @param {RunSummary} run @param {Progress | null} progress @param {string} colour */
export function progressBar(run, progress, colour) {
  const percent =
    run.status === "completed" && !wasStoppedEarly(run)
      ? 100
      : (100 * (progress?.step ?? 0)) / (progress?.total_steps || 1);
  const bar = {
    class: "bar",
    role: "progressbar",
    "aria-label": `Progress of ${run.label}`,
    "aria-valuenow": Math.round(percent),
  };
  return h("div", bar, h("div", { style: { width: `${percent}%`, background: colour } }));
}

/** What a run is doing, in a line. @param {RunSummary} run @param {Progress | null} progress */
export function activity(run, progress) {
  if (run.status === "queued") return run.waiting_for ?? "";
  if (run.curating)
    return `Waiting for ${mayChange(run.owner) ? "you" : "its owner"} to curate its memory after task ${run.curating}`;
  if (run.status === "running") return progress?.activity ?? "Starting";
  if (wasStoppedEarly(run)) return `Scored over ${run.headline?.learned} of ${run.headline?.tasks} tasks`;
  if (run.status === "completed" || !progress?.total_steps) return "";
  return `Stopped at step ${whole(progress.step)} of ${whole(progress.total_steps)}`;
}

/** @param {RunSummary} run @param {Progress | null} progress */
export function pace(run, progress) {
  if (run.status !== "running" || progress?.samples_per_second == null) return "";
  return `${whole(progress.samples_per_second)} samples/s · ${duration(progress.seconds_left ?? 0)} left`;
}
