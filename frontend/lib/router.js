// Opens the page that the address names, and ends the one before it.
import { emptyState } from "../ui/components.js";
import { announce } from "./action.js";
import { currentPath, showAgain } from "./address.js";
import { ApiError, abortReads } from "./api.js";
import { byId, h, mount } from "./dom.js";
import { isIdentifying, isLoggedOut, me } from "./session.js";
import { watch } from "./watch.js";

let current = new AbortController();

/** Ends the open page, and shows this in its place. @param {Child} content */
function replacePage(content) {
  current.abort();
  abortReads();
  current = new AbortController();
  const root = Object.assign(document.createElement("div"), { className: "view" });
  byId("view").replaceChildren(root);
  mount(root, () => content);
  return { root, signal: current.signal };
}

const waiting = (/** @type {string} */ text) => h("p", { class: "loading", role: "status" }, text);

/** @param {Record<string, Page>} routes By pattern. @param {Page} login What a user who is logged out gets instead. */
export function startRouter(routes, login) {
  addEventListener("hashchange", async () => {
    const { root, signal } = replacePage(waiting("Loading…"));
    if (isIdentifying()) return; // The page is opened as soon as the server has said who this is.
    for (const dialog of document.querySelectorAll("dialog")) dialog.close(); // It was about the page that is gone.
    announce(null);
    scrollTo(0, 0);
    byId("view").focus({ preventScroll: true });
    const events = ["querychange", "reconnected"];
    /** @type {Visit} */
    const visit = { signal, watch: (load, options) => watch(load, { ...options, signal, events, onError: fail }) };
    try {
      const view = await (isLoggedOut() ? login({}, visit) : open(routes, visit));
      if (!signal.aborted) mount(root, view);
    } catch (error) {
      if (!signal.aborted) fail(error);
    }
  });
}

/** @param {Record<string, Page>} routes @param {Visit} visit */
function open(routes, visit) {
  me();
  for (const [pattern, page] of Object.entries(routes)) {
    const match = currentPath().match(`^${pattern}/?$`);
    if (match) return page({ ...match.groups }, visit);
  }
  throw new ApiError(404, "There is no page at this address.");
}

/** Replaces a page that cannot be opened or cannot go on, as when its run is deleted elsewhere. @param {any} error */
function fail(error) {
  if (!(error instanceof ApiError)) console.error(error);
  const { signal } = replacePage(
    error.status === 404
      ? emptyState("Not found", error.message, h("a", { class: "button", href: "#/" }, "See all experiments"))
      : emptyState("This page could not be shown", error.message, h("button", { onclick: showAgain }, "Try again")),
  );
  if (error.isOutage) addEventListener("reconnected", showAgain, { signal });
}

/**
 * Deletes what the open page shows. The page ends first, or it would ask for it meanwhile and find it gone.
 * @param {() => Promise<unknown>} request @param {string} next The address to go on to.
 */
export async function deleteShown(request, next) {
  const { root, signal } = replacePage(waiting("Deleting…"));
  const back = h("button", { onclick: showAgain }, "Back to it");
  await request().then(
    () => signal.aborted || location.replace(next),
    (error) => mount(root, () => emptyState("It could not be deleted", error.message, back)),
  );
}
