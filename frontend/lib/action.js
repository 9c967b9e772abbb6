// The one way to run an action: once, with its refusal shown, and with the views brought up to date afterwards.
import { ApiError } from "./api.js";
import { redraw } from "./dom.js";
import { refreshAll } from "./watch.js";

const DOUBLE_CLICK_MS = 500;
let settling = 0;

/** How the last action ended, where that needs saying. It is shown above the view. @type {ApiError | string | null} */
export let outcome = null;

/** Whether the last action was refused for want of a session. */
export let wasUnauthorised = false;

/** @param {ApiError | string | null} latest */
export function announce(latest) {
  [outcome, wasUnauthorised] = [latest, false];
  redraw();
}

/** Keeps the second click of a double click from whichever button the first has put under the pointer. */
export function settle() {
  document.body.classList.add("settling");
  clearTimeout(settling);
  settling = setTimeout(() => document.body.classList.remove("settling"), DOUBLE_CLICK_MS);
}

/**
 * Makes the listener of a button or a form. That control takes no other event until the views show what `run` did.
 * @template {Event} E
 * @param {(event: E) => unknown} run @param {(error: ApiError) => void} onRefusal @returns {(event: E) => Promise<void>}
 */
export const action =
  (run, onRefusal = announce) =>
  async (event) => {
    const control = /** @type {Element} */ (event.currentTarget);
    event.preventDefault();
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    settle();
    announce(null);
    try {
      await run(event);
    } catch (error) {
      if (error instanceof ApiError) onRefusal(error);
      else if (!(error instanceof DOMException && error.name === "AbortError")) throw error; // It was left or closed.
      wasUnauthorised = error instanceof ApiError && error.status === 401;
    } finally {
      redraw();
      await refreshAll();
      control.ariaBusy = null;
    }
  };
