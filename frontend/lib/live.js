// The training of a run, or of an experiment's runs, from its event stream. The stream is read from its start, so a
// page that is opened late shows the same as one that was open all along.
import { redraw } from "./dom.js";
import { throttled } from "./watch.js";

const EVENT_TYPES = ["status", "progress", "losses", "preview", "result", "memory"];

/** @param {{status: Status}} subject */
export const hasEnded = ({ status }) => ["completed", "failed", "cancelled"].includes(status);

/**
 * Watches a run or an experiment, and follows its events.
 * @template {{status: Status}} Subject
 * @param {Visit} visit @param {string} url The stream's. @param {() => Promise<Subject>} load
 */
export async function watchLive(visit, url, load) {
  const stream = new TrainingStream(url, visit.signal);
  // Some changes have no event, such as the reason for waiting. What has ended can still be deleted, renamed or forked.
  const every = () => (stream.isComplete ? 15_000 : 3000);
  const watcher = await visit.watch(async () => stream.follow(await load()), { every });
  stream.onStatus = watcher.refresh;
  return Object.assign(watcher, { training: stream.training });
}

class TrainingStream {
  /** @type {Map<string, Training>} */
  #runs = new Map();
  /** @type {EventSource | null} */
  #source = null;
  #lastId = "0";
  /** Whether no more events are to come. */
  isComplete = false;
  /** Called when the status of a run may have changed. @type {() => void} */
  onStatus = () => {};

  /** @param {string} url @param {AbortSignal} signal */
  constructor(url, signal) {
    this.url = url;
    this.signal = signal;
    this.redraw = throttled(redraw, 200, signal);
    // Browsers allow six connections to a server, so a hidden tab gives up its stream.
    document.addEventListener("visibilitychange", () => document.hidden && this.#close(), { signal });
    signal.addEventListener("abort", () => this.#close());
  }

  /** @param {string} runId @returns {Training} */
  training = (runId) => {
    const blank = { result: null, preview: null, progress: null, candidates: null };
    const training = this.#runs.get(runId) ?? { ...blank, losses: [], memory: [], generated: [] };
    this.#runs.set(runId, training);
    return training;
  };

  /** Opens the stream, unless it is open or has no more to give. @template {{status: Status}} S @param {S} subject */
  follow(subject) {
    this.isComplete &&= hasEnded(subject);
    if (this.isComplete || this.#source || document.hidden || this.signal.aborted) return subject;
    const source = (this.#source = new EventSource(`${this.url}?after=${this.#lastId}`));
    let wasOpen = false;
    source.onopen = () => (wasOpen = true);
    source.onerror = () => {
      this.#close();
      // A stream that was opened after the end has given everything. Any other may have been cut short.
      this.isComplete = wasOpen && hasEnded(subject);
      if (this.isComplete) this.redraw.now();
      else if (wasOpen) this.onStatus();
    };
    for (const type of EVENT_TYPES) source.addEventListener(type, (message) => this.#take(message));
    return subject;
  }

  #close() {
    this.#source?.close();
    this.#source = null;
  }

  /** @param {MessageEvent} message */
  #take(message) {
    const event = JSON.parse(message.data);
    const training = this.training(event.run_id);
    this.#lastId = message.lastEventId;
    if (event.type === "status") this.onStatus();
    else if (event.type === "progress") training.progress = event;
    else if (event.type === "losses") training.losses.push(event);
    else if (event.type === "preview") training.preview = event;
    else if (event.type === "memory")
      Object.assign(training, { memory: event.tasks, candidates: event.candidates, generated: event.generated ?? [] });
    else Object.assign(training, { result: event.result, preview: null });
    this.redraw();
  }
}
