// What a model is working on, and what its last work has left to do.
import { request } from "../../lib/api.js";
import { lossLines } from "../../charts/curves.js";
import { Chart, axis } from "../../charts/plot.js";
import { card, notice } from "../../ui/components.js";
import { confirmed } from "../../ui/dialogs.js";
import { h, refill } from "../../lib/dom.js";
import { duration, plural } from "../../lib/format.js";

const TITLES = {
  update: "Learning a batch",
  adopt: "Taking over from its run",
  labels: "Taking labels",
  erase: "Erasing",
};

/** @type {ModelTab} */
export function jobsPanel({ path, signal, act }) {
  const [title, tools, progress] = [h("span"), h("div", { class: "actions" }), h("div", { class: "progress" })];
  const [distance, outcomes] = [h("div", { class: "stack" }), h("div", { class: "stack" })];
  const losses = new Chart("losses", signal);
  const working = card({ title, tools, id: "working" }, progress, distance, losses.element);

  /** @param {ModelJob} job @param {Model} model */
  function uploadOffer({ upload, result }, { versions }) {
    async function remove() {
      const isHeld = !versions[(result?.version ?? 0) - 1]?.ship;
      const warning = "Its version is held. Unless you promote that, the model will not have this batch.";
      if (!isHeld || (await confirmed("Delete the upload?", warning, "Delete it")))
        await request("DELETE", `/datasets/${upload}`);
    }
    return notice("info", [
      `The model needs the upload of ${result?.batch ?? "that batch"} no more. `,
      h("button", { class: "small", onclick: () => act(remove) }, "Delete the upload"),
    ]);
  }

  /** @param {Model} model */
  async function show(model) {
    const unfinished = model.jobs.filter(({ status }) => ["queued", "running"].includes(status));
    const [job, last] = [unfinished.at(-1), model.jobs.find((one) => !unfinished.includes(one))];
    const uploads = new Map(
      model.jobs
        .filter((one) => one.upload && one.result)
        .reverse()
        .map((one) => [one.upload, one]),
    );
    for (const { upload } of unfinished) uploads.delete(upload);
    refill(outcomes, [!job && last, [...uploads.keys()]], () => [
      !job && last && outcome(last, model),
      [...uploads.values()].map((one) => uploadOffer(one, model)),
    ]);
    working.hidden = !job;
    if (!job) return;
    title.textContent =
      TITLES[job.kind] + (unfinished.length > 1 ? `, with ${unfinished.length - 1} more to come` : "");
    const cancel = () => act(() => request("POST", `${path}/jobs/${job.id}/cancel`));
    refill(tools, job.id, () => h("button", { onclick: cancel }, "Cancel"));
    const { step = 0, total_steps: steps = 0, seconds_left: left = null } = job.progress ?? {};
    refill(progress, [job.activity, job.waiting_for, step], () => [
      h("progress", { value: steps ? step / steps : null, "aria-label": "Progress" }),
      h("span", {}, job.waiting_for ?? job.activity ?? "Starting"),
      left != null && h("span", {}, `${duration(left)} left`),
    ]);
    refill(distance, job.distance, () => job.distance && notice("info", job.distance));
    losses.element.hidden = !job.losses.length;
    const layout = {
      xaxis: axis("Step", { range: [0, Math.max(steps, job.losses.at(-1)?.step ?? 0)] }),
      yaxis: axis("Loss"),
      showlegend: true,
    };
    if (job.losses.length) await losses.draw({ data: lossLines(job.losses), layout });
  }

  return { element: h("div", { class: "stack jobs" }, working, outcomes), show };
}

/** Where it made a version, that version's check says all. @param {ModelJob} job @param {Model} model */
function outcome({ kind, status, error, result, erasure, deleted_uploads, remaining }, { versions }) {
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
    deleted_uploads.length > 0 && `Also deleted: ${deleted_uploads.join(", ")}.`,
    remaining.length > 0 && `They are still in: ${remaining.join(" ")}`,
  ];
  return notice(trained || remaining.length ? "warning" : "info", sentences.filter(Boolean).join(" "));
}
