// Datasets on their way in. They show above every view, so an upload and its outcome outlast leaving the page.
import { ApiError } from "../../lib/api.js";
import { notice } from "../../ui/components.js";
import { fill, h } from "../../lib/dom.js";

const holder = () => /** @type {HTMLElement} */ (document.getElementById("additions"));

addEventListener("beforeunload", (event) => holder().querySelector("progress") && event.preventDefault());

/** @param {string} name @param {(onProgress: (share: number) => void) => Promise<Dataset>} send */
export async function add(name, send) {
  const [line, startedAt] = [newLine(), location.hash];
  /** @param {number} share */
  function show(share) {
    const text = share < 1 ? `Uploading ${name}: ${Math.floor(100 * share)}%` : `Reading ${name}…`;
    fill(line, h("progress", { value: share < 1 ? share : null, "aria-label": text }), h("p", { class: "note" }, text));
  }
  show(1);
  try {
    const { id, duplicate } = await send(show);
    const href = `#/datasets/${id}${duplicate ? "?duplicate=1" : ""}`;
    const link = h("a", { href, onclick: () => line.remove() }, "Open it");
    if (location.hash === startedAt) {
      line.remove();
      location.hash = href;
    } else tell(line, "info", [`${name} ${duplicate ? "was here already" : "has been added"}. `, link]);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    tell(line, "error", `${name} was not added: ${error.problems[0]?.message ?? error.message}`);
  }
}

/** @param {string} message */
export const refuse = (message) => tell(newLine(), "error", message);

/** In place of the last try's error. */
function newLine() {
  holder().querySelector(":scope > :has(.error)")?.remove();
  return holder().appendChild(h("div"));
}

/** @param {HTMLElement} line @param {"info" | "error"} kind @param {Child} text */
function tell(line, kind, text) {
  fill(line, notice(kind, [text, " ", h("button", { class: "small", onclick: () => line.remove() }, "Dismiss")]));
}
