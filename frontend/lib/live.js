import { API, getAgain } from "./api.js";
import { throttled } from "./dom.js";

const EVENT_TYPES = ["status", "progress", "losses", "preview", "result", "memory"];
const ENDED = ["completed", "failed", "cancelled"];

/** @param {{status: Status}} subject */
export const hasEnded = ({ status }) => ENDED.includes(status);

/**
 * A run or an experiment, kept current. What a view shows of training comes from the event stream alone, read from its
 * start, so a page opened late shows the same as one that was open all along.
 * @template {{status: Status}} Subject
 */
export class Live {
  /** @type {Map<string, RunState>} */
  #states = new Map();
  /** @type {EventSource | null} */
  #source = null;
  #lastId = "0";
  #isComplete = false;

  /** @param {string} path @param {Subject} subject @param {() => unknown} render @param {AbortSignal} signal */
  constructor(path, subject, render, signal) {
    this.path = path;
    this.subject = subject;
    this.signal = signal;
    this.redraw = throttled(render, 200, signal);
    this.refresh = throttled(() => this.#fetch(), 300, signal);
    // Some changes have no event, such as the reason for waiting; and a stream that broke must be opened again.
    // What has ended can still be deleted, renamed or forked elsewhere, so it is looked at now and then.
    let ticks = 0;
    const timer = setInterval(() => (this.#isComplete && ++ticks % 5) || document.hidden || this.refresh(), 3000);
    for (const type of ["focus", "reconnected"]) addEventListener(type, this.refresh, { signal });
    // Browsers allow six connections to a server, so a hidden tab gives up its stream.
    document.addEventListener("visibilitychange", () => (document.hidden ? this.#close() : this.refresh()), { signal });
    document.addEventListener("themechange", this.redraw, { signal });
    signal.addEventListener("abort", () => (clearInterval(timer), this.#close()));
    this.#open();
    this.redraw();
  }

  /** @param {string} runId @returns {RunState} */
  state(runId) {
    const state = this.#states.get(runId) ?? {
      result: null,
      preview: null,
      losses: [],
      memory: [],
      candidates: null,
      generated: [],
      progress: null,
    };
    this.#states.set(runId, state);
    return state;
  }

  async #fetch() {
    const subject = await getAgain(this.path, this.signal);
    if (!subject) return;
    this.subject = subject;
    if (!hasEnded(subject)) this.#isComplete = false;
    if (!this.#isComplete) this.#open();
    this.redraw();
  }

  #open() {
    if (this.#source || document.hidden || this.signal.aborted) return;
    const source = new EventSource(`${API}${this.path}/events?after=${this.#lastId}`);
    let opened = false;
    const endedBefore = hasEnded(this.subject);
    source.onopen = () => (opened = true);
    source.onerror = () => {
      this.#close();
      // A stream opened after the end has told everything. Any other may have been cut short.
      this.#isComplete = opened && endedBefore && hasEnded(this.subject);
      // No more is coming, so there is nothing to wait for before drawing it.
      if (this.#isComplete) this.redraw.now();
      else if (opened) this.refresh();
    };
    for (const type of EVENT_TYPES) source.addEventListener(type, (message) => this.#take(message));
    this.#source = source;
  }

  #close() {
    this.#source?.close();
    this.#source = null;
  }

  /** @param {MessageEvent} message */
  #take(message) {
    const event = JSON.parse(message.data);
    const state = this.state(event.run_id);
    this.#lastId = message.lastEventId;
    if (event.type === "status") this.refresh();
    else if (event.type === "progress") state.progress = event;
    else if (event.type === "losses") state.losses.push(event);
    else if (event.type === "preview") state.preview = event;
    else if (event.type === "memory")
      Object.assign(state, { memory: event.tasks, candidates: event.candidates, generated: event.generated ?? [] });
    else Object.assign(state, { result: event.result, preview: null });
    this.redraw();
  }
}
