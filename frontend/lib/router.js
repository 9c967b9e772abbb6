import { showAgain } from "./address.js";
import { ApiError, request } from "./api.js";
import { forgetCaller, knowCaller } from "./session.js";
import { emptyState } from "../ui/components.js";
import { fill, h } from "./dom.js";
import { loginForm } from "../pages/accounts/login.js";

const main = /** @type {HTMLElement} */ (document.getElementById("view"));
let current = new AbortController();

/** Ends the open view, and begins an empty one. @param {string} status What it says until it is filled. */
function nextView(status) {
  current.abort();
  current = new AbortController();
  const root = h("div", { class: "view" }, h("p", { class: "loading", role: "status" }, status));
  fill(main, root);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close(); // It was about the view that is gone.
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
  return { root, signal: current.signal };
}

/**
 * Deletes what the open view shows. The view ends first, or it would ask for it meanwhile and find it gone.
 * @param {string} path @param {string} next The address to go on to.
 */
export async function deleteShown(path, next) {
  const { root, signal } = nextView("Deleting…");
  const back = h("button", { onclick: showAgain }, "Back to it");
  await request("DELETE", path).then(
    () => signal.aborted || location.replace(next),
    (error) => fill(root, emptyState("It could not be deleted", error.message, back)),
  );
}

/** @param {Record<string, Mount>} routes By pattern. Its named groups and the query become the view's params. */
export function startRouter(routes) {
  /** @param {unknown} error */
  function fail(error) {
    current.abort();
    if (!(error instanceof ApiError)) console.error(error);
    const status = error instanceof ApiError ? error.status : null;
    const message = error instanceof Error ? error.message : String(error);
    const home = h("a", { class: "button", href: "#/" }, "See all experiments");
    if (status === 0) addEventListener("reconnected", show, { signal: (current = new AbortController()).signal });
    if (status === 401) fill(main, (forgetCaller(), loginForm(show)));
    else if (status === 404) fill(main, emptyState("Not found", message, home));
    else fill(main, emptyState("This page could not be shown", message, h("button", { onclick: show }, "Try again")));
  }

  async function show() {
    const { root, signal } = nextView("Loading…");
    const [path, query] = (location.hash.slice(1) || "/").split("?");
    try {
      await knowCaller();
      if (signal.aborted) return;
      for (const [pattern, mount] of Object.entries(routes)) {
        const match = path.match(`^${pattern}/?$`);
        if (match)
          return await mount(root, { ...Object.fromEntries(new URLSearchParams(query)), ...match.groups }, signal);
      }
      throw new ApiError(404, "There is no page at this address.");
    } catch (error) {
      if (!signal.aborted) fail(error);
    }
  }

  addEventListener("hashchange", show);
  // What an open view cannot go on from, such as its run being deleted elsewhere.
  addEventListener("unhandledrejection", (event) => {
    if (!(event.reason instanceof ApiError)) return;
    event.preventDefault();
    if (event.reason.status) fail(event.reason); // For an outage the banner is enough, and the view stays.
  });
  show();
}
