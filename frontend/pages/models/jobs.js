// What a model is working on, and what its last work has left to do.
import { lossLines } from "../../charts/curves.js";
import { axis, chart } from "../../charts/plot.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { duration, plural, whole } from "../../lib/format.js";
import { hasEnded } from "../../lib/live.js";
import { mayChange } from "../../lib/session.js";
import { actionButton, card, notice } from "../../ui/components.js";
import { batchDialog, pinDialog } from "./dialogs.js";

const TITLES = {
  update: "Learning a batch",
  adopt: "Taking over from its run",
  include: "Including a batch",
  labels: "Taking labels",
  erase: "Erasing",
  pin: "Pinning a set",
};

/** @param {Model} model */
export function jobsView(model) {
  const [unfinished, last] = [model.jobs.filter((job) => !hasEnded(job)), model.jobs.find(hasEnded)];
  const spent = model.jobs
    .filter(({ upload, upload_owner, result }) => upload && result && mayChange(upload_owner))
    .reverse();
  const uploads = new Map(spent.map((job) => [job.upload, job]));
  for (const { upload } of unfinished) uploads.delete(upload);
  const offers = [...uploads.values()].map(uploadOffer);
  return h(
    "div",
    { class: "stack jobs" },
    unfinished.length ? workingCard(unfinished, model) : last && [outcome(last, model), waysOut(last, model)],
    offers,
  );
}

/** @param {ModelJob[]} unfinished Newest first. @param {Model} model */
function workingCard(unfinished, { owner }) {
  const {
    id: job_id,
    model_id,
    kind,
    progress,
    activity,
    waiting_for,
    distance,
    losses,
  } = unfinished[unfinished.length - 1];
  const title = TITLES[kind] + (unfinished.length > 1 ? `, with ${unfinished.length - 1} more to come` : "");
  const cancel = () => api.post("/models/{model_id}/jobs/{job_id}/cancel", { model_id, job_id });
  const { step = 0, total_steps: steps = 0, seconds_left: left = null } = progress ?? {};
  const doing = [
    h("progress", { value: steps ? step / steps : null, "aria-label": "Progress" }),
    h("span", {}, waiting_for ?? activity ?? "Starting"),
    left != null && h("span", {}, `${duration(left)} left`),
  ];
  const xaxis = axis("Step", { range: [0, Math.max(steps, losses.at(-1)?.step ?? 0)] });
  return card(
    { title, tools: mayChange(owner) && actionButton("Cancel", cancel), id: "working" },
    h("div", { class: "progress" }, doing),
    distance && notice("info", distance),
    losses.length > 0 &&
      chart("losses", { data: lossLines(losses), layout: { xaxis, yaxis: axis("Loss"), showlegend: true } }),
  );
}

/** After a failed update, its upload can be looked at, be told how it is read, and be given again. @param {ModelJob} job @param {Model} model */
function waysOut({ kind, status, upload }, model) {
  if (status !== "failed" || !upload) return null;
  const again =
    mayChange(model.owner) &&
    actionButton("Add it again", () => (kind === "pin" ? pinDialog : batchDialog)(model, upload));
  return h(
    "div",
    { class: "actions" },
    h("a", { class: "button", href: `#/datasets/${upload}` }, "See how it is read"),
    again,
  );
}

/** An offer to delete the upload that a job has learned. @param {ModelJob} job */
function uploadOffer({ upload, result }) {
  const remove = () => api.delete("/datasets/{dataset_id}", { dataset_id: upload ?? "" });
  const text = `The model needs the upload of ${result?.batch ?? "that batch"} no more. `;
  return notice("info", text, actionButton("Delete the upload", remove, "small"));
}

/** How a job ended. Where it made a version, that version's check says all. @param {ModelJob} job @param {Model} model */
function outcome({ kind, status, error, result, erasure, changed_uploads, deleted_uploads, remaining }, { versions }) {
  if (status === "failed") return notice("error", `${TITLES[kind]} failed, and the model is as it was. ${error}`);
  if (status === "cancelled") return notice("info", `${TITLES[kind]} was cancelled.`);
  if (result && !result.is_new) return notice("info", result.summary);
  if (!erasure) return result && !versions[result.version - 1].ship && notice("warning", result.summary);
  const trained = erasure.trained_versions.join(", ");
  const sentences = [
    `Erased ${plural(erasure.erased, "sample")} from every version.`,
    trained
      ? `The encoders of these versions have trained on them, and cannot unlearn: ${trained}.`
      : "No encoder has trained on them.",
    erasure.kept > 0 && `Another batch has brought ${whole(erasure.kept)} of them too, and those stay.`,
    changed_uploads.length > 0 && `Also removed from: ${changed_uploads.join(", ")}.`,
    deleted_uploads.length > 0 && `Also deleted: ${deleted_uploads.join(", ")}.`,
    remaining.length > 0 && `They are still in: ${remaining.join(" ")}`,
  ];
  return notice(trained || remaining.length ? "warning" : "info", sentences.filter(Boolean).join(" "));
}
