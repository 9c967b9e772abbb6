// The one watcher. Whatever a view shows of the server is loaded through it, and kept fresh until its signal ends it.
import { ApiError } from "./api.js";
import { redraw } from "./dom.js";

const [USUAL_PERIOD, LEAST_PAUSE] = [5000, 250];

/** @type {Set<Watcher<unknown>>} */
const watchers = new Set();

/** Resolves once every view shows what the server has now. */
export const refreshAll = () => Promise.all([...watchers].map(({ refresh }) => refresh.now()));

/**
 * Loads a value, and again `every` so many milliseconds while the tab is visible, and on any of the window's `events`.
 * The last value outlasts an outage and a lapsed session, which the banner and lib/session.js deal with.
 * @template T
 * @param {() => Promise<T>} load
 * @param {WatchOptions<T> & {signal: AbortSignal, events: string[], onError: (error: unknown) => void, pause?: number}} options
 *   The first load is waited for and its error thrown, unless there is an `initial` value.
 * @returns {Promise<Watcher<T>>}
 */
export async function watch(load, { signal, events, onError, initial, every = () => USUAL_PERIOD, pause }) {
  const value = initial === undefined ? await load() : initial;
  const watcher = { value, refresh: throttled(reload, pause ?? LEAST_PAUSE, signal) };
  let timer = 0;
  function schedule() {
    clearTimeout(timer);
    const period = every(watcher.value);
    if (period < Infinity) timer = setTimeout(() => document.hidden || watcher.refresh(), period);
  }
  async function reload() {
    try {
      watcher.value = await load();
      redraw();
    } catch (error) {
      const isPassing = error instanceof ApiError && (error.isOutage || error.status === 401);
      if (!isPassing && !signal.aborted) onError(error);
    }
    schedule();
  }
  signal.throwIfAborted();
  watchers.add(watcher);
  signal.addEventListener("abort", () => watchers.delete(watcher));
  for (const type of ["focus", "visibilitychange", ...events])
    addEventListener(type, () => document.hidden || watcher.refresh(), { signal });
  initial === undefined ? schedule() : watcher.refresh();
  return watcher;
}

/** For what changes only with the address. */
export const never = () => Infinity;

/**
 * Wraps a request so that it is made again only when its parameters change, or the `version` of what it asks for.
 * @template Params, T @param {(params: Params) => Promise<T>} load @returns {(params: Params, version?: unknown) => Promise<T>}
 */
export function cached(load) {
  /** @type {{key: string, value: T} | undefined} */
  let last;
  return async (params, version) => {
    const key = JSON.stringify([params, version]);
    if (last?.key !== key) last = { key, value: await load(params) };
    return last.value;
  };
}

/**
 * Gives a function that runs `task` soon, never twice at once, and with a pause of `ms` between two runs. It resolves
 * when a run that began after the call has ended. Its `now` skips the pause.
 * @param {() => unknown} task It must not throw. @param {number} ms @param {AbortSignal} signal
 */
export function throttled(task, ms, signal) {
  /** @type {{done: Promise<void>, hurry: (value?: unknown) => void} | null} */
  let next = null;
  let [previous, endedAt] = [Promise.resolve(), -Infinity];
  /** @param {Promise<void>} earlier @param {Promise<unknown>} hurried */
  async function run(earlier, hurried) {
    await earlier;
    const rest = Math.max(30, endedAt + ms - performance.now());
    await Promise.race([hurried, new Promise((resolve) => setTimeout(resolve, rest))]);
    next = null;
    if (!signal.aborted) await task();
    endedAt = performance.now();
  }
  function planned() {
    /** @type {(value?: unknown) => void} */
    let hurry = () => {};
    if (!next) previous = run(previous, new Promise((resolve) => (hurry = resolve)));
    return (next ??= { done: previous, hurry });
  }
  return Object.assign(() => planned().done, { now: () => (planned().hurry(), planned().done) });
}
