// Datasets on their way in. They show above every page, so an upload and its outcome outlast leaving this one.
import { ApiError } from "../../lib/api.js";
import { h, redraw } from "../../lib/dom.js";
import { button, note, notice } from "../../ui/components.js";

/** @typedef {{name: string, sent: number, href?: string, duplicate?: boolean, error?: ApiError}} Addition */

/** @type {Addition[]} */
let additions = [];

addEventListener(
  "beforeunload",
  (event) => additions.some(({ href, error }) => !href && !error) && event.preventDefault(),
);

addEventListener("sessionchange", () => (additions = []));

/** @param {Addition} addition */
function dismiss(addition) {
  additions = additions.filter((other) => other !== addition);
  redraw();
}

/** Shows the progress of `send`, and then opens the dataset unless the user has gone elsewhere.
 * @param {string} name @param {(onProgress: (share: number) => void) => Promise<Dataset>} send */
export async function addDataset(name, send) {
  const [addition, startedAt] = [/** @type {Addition} */ ({ name, sent: 1 }), location.hash];
  additions = [...additions.filter(({ error }) => !error), addition];
  redraw();
  try {
    const { id, duplicate } = await send((share) => ((addition.sent = share), redraw()));
    const href = `#/datasets/${id}${duplicate ? "?duplicate=1" : ""}`;
    Object.assign(addition, { href, duplicate });
    if (location.hash === startedAt) (dismiss(addition), (location.hash = href));
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    addition.error = error;
  }
  redraw();
}

export const additionsView = () =>
  additions.map((addition) => {
    const { name, sent, href, duplicate, error } = addition;
    const close = [" ", button("Dismiss", () => dismiss(addition), "small")];
    if (error?.isOutage) return notice("error", `${name} was not added, since the server was away. Try again.`, close);
    if (error) return notice("error", `${name} was not added: ${error.problems[0]?.message ?? error.message}`, close);
    const link = h("a", { href, onclick: () => dismiss(addition) }, "Open it");
    if (href) return notice("info", `${name} ${duplicate ? "was here already" : "has been added"}. `, link, close);
    const text = sent < 1 ? `Uploading ${name}: ${Math.floor(100 * sent)}%` : `Reading ${name}…`;
    return h("div", {}, h("progress", { value: sent < 1 ? sent : null, "aria-label": text }), note(text));
  });
