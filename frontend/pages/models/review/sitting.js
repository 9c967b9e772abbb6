// A reviewer's answers until they are a version. They live in the browser's storage, so that neither another tab, a
// reload nor a new batch loses them.
import { ApiError, api } from "../../../lib/api.js";
import { redraw } from "../../../lib/dom.js";
import { hasEnded } from "../../../lib/live.js";
import { me } from "../../../lib/session.js";

/** @typedef {{label?: string, typed?: string, mark?: "right" | "skipped"}} Answer `typed` is there until Enter. */
/** @typedef {{answers: Record<string, Answer>, strays: string[], sent: {job: string, labels: Texts}[]}} State */

export class Sitting {
  #key = "";
  #model_id = "";
  /** @type {{text: string | null, state: State} | null} */
  #read = null;
  /** How often it has been saved, here. */
  saves = 0;
  /** What the check said of the last labels that shipped. */
  summary = "";

  /** @param {Model} model */
  constructor({ id, created_at }) {
    [this.#key, this.#model_id] = [JSON.stringify(["review", me().name, id, created_at]), id];
  }

  /** As it is now, since another tab may change it. */
  get #state() {
    const text = localStorage.getItem(this.#key);
    if (this.#read?.text !== text)
      this.#read = { text, state: { answers: {}, strays: [], sent: [], ...JSON.parse(text ?? "{}") } };
    return this.#read.state;
  }

  /** @param {(state: State) => void} change */
  #change(change) {
    const state = this.#state;
    change(state);
    if (Object.keys(state.answers).length + state.strays.length + state.sent.length)
      localStorage.setItem(this.#key, JSON.stringify(state));
    else localStorage.removeItem(this.#key);
    redraw();
  }

  get size() {
    return Object.keys(this.#state.answers).length;
  }

  /** How many labels wait for their job. */
  get waiting() {
    return this.#state.sent.reduce((sum, { labels }) => sum + Object.keys(labels).length, 0);
  }

  /** The names that Enter has given, which may be new classes. */
  get names() {
    const entered = Object.values(this.#state.answers).flatMap(({ label, typed }) => (label && !typed ? [label] : []));
    return [...new Set([...entered, ...this.#state.sent.flatMap(({ labels }) => Object.values(labels))])];
  }

  /** @param {string} id @returns {Answer | undefined} */
  answerFor(id) {
    const label = this.#state.sent.findLast(({ labels }) => id in labels)?.labels[id];
    return this.#state.answers[id] ?? (label ? { label } : undefined);
  }

  /** @param {string[]} ids @param {Answer} [answer] With none, theirs are taken back. */
  answer(ids, answer) {
    this.#change(({ answers }) => ids.forEach((id) => (answer ? (answers[id] = answer) : delete answers[id])));
  }

  /** Whether a group's sample has been unticked. @param {string} id */
  isStray(id) {
    return this.#state.strays.includes(id);
  }

  /** @param {string} id */
  toggle(id) {
    const wasStray = this.isStray(id);
    this.#change(
      (state) => (state.strays = wasStray ? state.strays.filter((one) => one !== id) : [...state.strays, id]),
    );
  }

  discard() {
    this.#change((state) => Object.assign(state, { answers: {}, strays: [] }));
  }

  /** It waits for no job, so that the reviewer can go on while the model is busy. */
  async save() {
    const given = Object.entries(this.#state.answers);
    const labels = Object.fromEntries(given.flatMap(([id, { label }]) => (label ? [[id, label]] : [])));
    const [right, skipped] = ["right", "skipped"].map((own) =>
      given.flatMap(([id, { mark }]) => (mark === own ? [id] : [])),
    );
    const job = await api.post(
      "/models/{model_id}/review",
      { model_id: this.#model_id, wait: 0 },
      { labels, right, skipped },
    );
    [this.saves, this.summary] = [this.saves + 1, ""];
    this.#change((state) => {
      for (const [id, sent] of given)
        if (JSON.stringify(state.answers[id]) === JSON.stringify(sent)) delete state.answers[id];
      if (job) state.sent.push({ job: job.id, labels });
    });
  }

  /** Labels whose version did not go live come back, to be looked over. @param {Model} model */
  async follow({ id: model_id, jobs, versions }) {
    for (const { job: job_id, labels } of this.#state.sent) {
      const listed = jobs.find(({ id }) => id === job_id);
      const job = listed ?? (await api.get("/models/{model_id}/jobs/{job_id}", { model_id, job_id }).catch(ifGone));
      if (job && (!hasEnded(job) || (job.result?.version ?? 0) > versions.length)) continue;
      if (job?.result?.ship && job.result.is_new) this.summary = job.result.summary;
      this.#change((state) => {
        state.sent = state.sent.filter((one) => one.job !== job_id);
        if (!job?.result?.ship) for (const [id, label] of Object.entries(labels)) state.answers[id] ??= { label };
        else if (!Object.keys(state.answers).length) state.strays = [];
      });
    }
  }
}

/** A job is gone when its server has been restored from a backup. @param {unknown} error */
function ifGone(error) {
  if (error instanceof ApiError && error.status === 404) return null;
  throw error;
}
