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
 * Resolves when the views show what `run` did, or as soon as its refusal is shown, which the user may answer at once.
 * @param {() => unknown} run @param {(error: ApiError) => void} onRefusal
 */
export async function perform(run, onRefusal = announce) {
  announce(null);
  try {
    await run();
    redraw();
    await refreshAll();
  } catch (error) {
    if (error instanceof ApiError) onRefusal(error);
    else if (!(error instanceof DOMException && error.name === "AbortError")) throw error; // It was left or closed.
    wasUnauthorised = error instanceof ApiError && error.status === 401;
    redraw();
    refreshAll();
  }
}

/**
 * Makes the listener of a button or a form, which takes no other event while it performs `run`.
 * @template {Event} E
 * @param {(event: E) => unknown} run @param {(error: ApiError) => void} [onRefusal] @returns {(event: E) => Promise<void>}
 */
export const action = (run, onRefusal) => async (event) => {
  const control = /** @type {Element} */ (event.currentTarget);
  const button = control.querySelector("button:not([type=button])") ?? control;
  event.preventDefault();
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true"; // Unlike `disabled`, it leaves the focus there.
  settle();
  await perform(() => run(event), onRefusal).finally(() => (button.ariaDisabled = null));
};
