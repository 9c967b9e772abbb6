// What a model is working on, what its work has left to do, and the list of its jobs.
import { lossLines } from "../../charts/curves.js";
import { axis, chart } from "../../charts/plot.js";
import { settle } from "../../lib/action.js";
import { paging } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h, redraw } from "../../lib/dom.js";
import { capitalised, dotted, duration, plural, when, whole } from "../../lib/format.js";
import { hasEnded } from "../../lib/live.js";
import { mayChange } from "../../lib/session.js";
import { actionButton, button, card, note, notice, pager, pill } from "../../ui/components.js";
import { confirmed } from "../../ui/dialogs.js";
import { batchDialog, pinDialog } from "./dialogs.js";

const TITLES = {
  update: "Learning a batch",
  adopt: "Taking over from its run",
  include: "Including a batch",
  labels: "Taking labels",
  erase: "Erasing",
  pin: "Pinning a set",
  classes: "Changing a class",
  demo: "Playing two weeks of requests",
};
const [MOST_NAMED, PAGE] = [3, 20];

/** What stands above every tab. A model with no version has no tab to show, so its list stands here. @param {Model} model */
export function jobsView(model) {
  const unfinished = model.jobs.filter((job) => !hasEnded(job));
  return h(
    "div",
    { class: "stack jobs" },
    unfinished.length > 0 && workingCard(unfinished, model),
    model.versions.length
      ? [failureNotice(model), !unfinished.length && outcomeNotice(model), uploadsNotice(model)]
      : model.jobs.some(hasEnded) && jobsCard(model),
  );
}

/** @returns {ModelTab} */
export function jobsTab() {
  /** @type {Api["Page_ModelJob_"]} */
  let page;
  return {
    load: async ({ id }) => (page = await api.get("/models/{model_id}/jobs", { model_id: id, ...paging(PAGE) })),
    view: (model) => [jobsCard(model, page.items), pager(page)],
  };
}

/** @param {Model} model @param {ModelJob[]} jobs */
function jobsCard(model, jobs = model.jobs) {
  const items = jobs.map((job) => {
    const head = [
      pill(capitalised(job.status), job.status),
      h("strong", {}, titleOf(job)),
      h("span", { class: "note" }, when(job.created_at)),
    ];
    const words = job.error ? h("p", { class: "problem" }, job.error) : note(accountOf(job));
    const tools = h("div", { class: "actions" }, waysOut(job, model), deleteButton(job, model));
    return h("li", { key: job.id }, h("div", {}, h("div", { class: "pills" }, head), words), tools);
  });
  return card(
    { title: "Jobs", id: "jobs", note: "Newest first. One that fails or is cancelled changes nothing." },
    items.length ? h("ul", { class: "entries" }, items) : note("It has had none here."),
  );
}

/** @param {ModelJob} job */
const titleOf = (job) => dotted(TITLES[job.kind], batchOf(job));

/** @param {ModelJob} job */
const batchOf = ({ result, dataset_name, source }) => result?.batch ?? dataset_name ?? source;

/** @param {ModelJob[]} unfinished Newest first. @param {Model} model */
function workingCard(unfinished, { owner }) {
  const job = unfinished[unfinished.length - 1];
  const { kind, progress, activity, waiting_for, distance, losses } = job;
  const title = TITLES[kind] + (unfinished.length > 1 ? `, with ${unfinished.length - 1} more to come` : "");
  const { step = 0, total_steps: steps = 0, seconds_left: left = null } = progress ?? {};
  const doing = [
    h("progress", { value: steps ? step / steps : null, "aria-label": "Progress" }),
    h("span", {}, waiting_for ?? activity ?? "Starting"),
    left != null && h("span", {}, `${duration(left)} left`),
  ];
  const xaxis = axis("Step", { range: [0, Math.max(steps, losses.at(-1)?.step ?? 0)] });
  return card(
    { title, tools: mayChange(owner) && actionButton("Cancel", () => cancel(job), "", { key: job.id }), id: "working" },
    h("div", { class: "progress" }, doing),
    distance && notice("info", distance),
    losses.length > 0 &&
      chart("losses", { data: lossLines(losses), layout: { xaxis, yaxis: axis("Loss"), showlegend: true } }),
  );
}

/** @param {ModelJob} job */
const cancel = ({ id: job_id, model_id }) => api.post("/models/{model_id}/jobs/{job_id}/cancel", { model_id, job_id });

/** Whether a later job has been given the same source, and so says what became of it. @param {ModelJob} job @param {Model} model */
const isRetried = (job, { jobs }) =>
  Boolean(job.source) &&
  jobs.some(({ source, created_at }) => source === job.source && Date.parse(created_at) > Date.parse(job.created_at));

/** A batch that was not learned can be given again, and its upload first be told how it is read.
 * @param {ModelJob} job @param {Model} model */
function waysOut(job, model) {
  const { kind, status, source, upload } = job;
  if (!hasEnded(job)) return mayChange(model.owner) && actionButton("Stop", () => cancel(job), "small");
  if (status === "completed" || kind === "adopt" || !source || isRetried(job, model)) return null;
  const again = () => (kind === "pin" ? pinDialog : batchDialog)(model, source);
  return [
    upload && h("a", { class: "button small", href: `#/datasets/${upload}` }, "See how it is read"),
    mayChange(model.owner) && actionButton("Add it again", again, "small"),
  ];
}

/** @param {ModelJob} job @param {Model} model */
const mayDeleteUpload = (job, model) =>
  Boolean(job.upload) && hasEnded(job) && !isRetried(job, model) && mayChange(job.upload_owner);

/** @param {ModelJob} job @param {Model} model */
function deleteButton(job, model) {
  const isSure = () =>
    job.status === "completed" || confirmed("Delete this upload?", "The model has not learned it.", "Delete it");
  const remove = async () => (await isSure()) && deleteUploads([job]);
  return mayDeleteUpload(job, model) && actionButton("Delete its upload", remove, "small");
}

/** One that is refused, as when a run reads it, does not keep the others. @param {ModelJob[]} jobs */
async function deleteUploads(jobs) {
  const deletions = jobs.map(({ upload }) => api.delete("/datasets/{dataset_id}", { dataset_id: upload ?? "" }));
  await Promise.allSettled(deletions);
  await Promise.all(deletions);
}

/** What a job has come to, or is doing. @param {ModelJob} job */
function accountOf(job) {
  const { erasure, result, changed_uploads, deleted_uploads, remaining } = job;
  if (!hasEnded(job)) return job.waiting_for ?? job.activity;
  if (!erasure) return result?.summary;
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
  return sentences.filter(Boolean).join(" ");
}

/** A failure stays, whatever jobs follow, until it is dismissed or tried again. @param {Model} model */
function failureNotice(model) {
  const failed = undismissed("outcome", model).filter((job) => job.status === "failed" && !isRetried(job, model));
  if (!failed.length) return null;
  const [job, more] = [failed[0], failed.length - 1];
  return notice(
    "error",
    `${titleOf(job)} failed on ${when(job.created_at)}, and changed nothing. ${job.error}`,
    more > 0 && ` ${plural(more, "earlier job")} failed too: see Jobs.`,
    noticeTools(waysOut(job, model), dismissButton("outcome", failed, model)),
  );
}

/** How the last job ended. Where it made a version that needs nobody, that version's check says all. @param {Model} model */
function outcomeNotice(model) {
  const [job] = undismissed("outcome", model);
  if (!job || job !== model.jobs[0]) return null;
  const { status, result, erasure, remaining } = job;
  const tools = noticeTools(waysOut(job, model), dismissButton("outcome", [job], model));
  if (status === "cancelled") return notice("info", `${titleOf(job)} was cancelled.`, tools);
  const needsCare = erasure
    ? erasure.trained_versions.length + remaining.length > 0
    : result?.is_new && !result.ship && result.version > (model.live ?? 0);
  const isNews = needsCare || erasure || result?.is_new === false;
  return isNews && notice(needsCare ? "warning" : "info", accountOf(job), tools);
}

/** One offer to delete all the uploads that the model has learned. @param {Model} model */
function uploadsNotice(model) {
  const spent = undismissed("upload", model).filter((job) => job.status === "completed" && mayDeleteUpload(job, model));
  if (!spent.length) return null;
  const [names, noun] = [spent.map((job) => batchOf(job) ?? "a batch"), spent.length > 1 ? "uploads" : "upload"];
  const named =
    names.slice(0, MOST_NAMED).join(", ") +
    (names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} others` : "");
  const isSure = () =>
    spent.length === 1 || confirmed(`Delete ${spent.length} uploads?`, `Those of ${names.join(", ")}.`, "Delete them");
  const remove = actionButton(`Delete the ${noun}`, async () => (await isSure()) && deleteUploads(spent), "small");
  const tools = noticeTools(remove, dismissButton("upload", spent, model));
  return notice("info", `The model needs the ${noun} of ${named} no more.`, tools);
}

/** @param {...Child} tools */
const noticeTools = (...tools) => h("span", { class: "actions" }, tools);

/** @typedef {"outcome" | "upload"} Topic What a notice says of a job. The browser remembers those that were dismissed. */

/** @param {Topic} topic @param {Model} model */
const storageKey = (topic, { id }) => `dismissed/${id}/${topic}`;

/** @param {Topic} topic @param {Model} model */
function undismissed(topic, model) {
  const dismissed = localStorage.getItem(storageKey(topic, model))?.split(" ") ?? [];
  return model.jobs.filter(({ id }) => !dismissed.includes(id));
}

/** @param {Topic} topic @param {ModelJob[]} jobs @param {Model} model */
function dismissButton(topic, jobs, model) {
  function dismiss() {
    const staying = undismissed(topic, model).filter((job) => !jobs.includes(job));
    const ids = model.jobs.filter((job) => !staying.includes(job)).map(({ id }) => id);
    localStorage.setItem(storageKey(topic, model), ids.join(" "));
    settle();
    redraw();
  }
  return button("Dismiss", dismiss, "small");
}
