// Who is using the page. The server decides what they may do; this spares them the controls that it would refuse.
import { announce, wasUnauthorised } from "./action.js";
import { showAgain } from "./address.js";
import { ApiError, actAs, api } from "./api.js";
import { byId } from "./dom.js";
import { watch } from "./watch.js";

/** The user, or why none is known. @type {Me | ApiError | undefined} */
let caller;
/** A browser's tabs share one session, and hidden ones do not poll. */
const otherTabs = new BroadcastChannel("session");

/** Follows the session for as long as the tab is open. Its requests also find out when an outage is over. */
export async function watchSession() {
  const { refresh } = await watch(identify, {
    signal: new AbortController().signal,
    events: ["unanswered"],
    every: () => (isLoggedOut() ? Infinity : 3000),
    pause: 1000,
    onError: reportError,
  });
  addEventListener("unauthorised", () => isLoggedOut() || refresh.now());
  otherTabs.onmessage = refresh.now;
}

/** Opens the page anew if its user or their role has changed, so that nothing of the last one's is left on it.
 * @returns {Promise<void>} */
async function identify() {
  const latest = await api.get("/me").catch((/** @type {ApiError} */ error) => error);
  if (latest instanceof DOMException) return identify(); // The page was left meanwhile.
  if (caller && latest instanceof ApiError && latest.isOutage) return;
  if (JSON.stringify(latest) === JSON.stringify(caller)) return;
  const before = caller;
  caller = latest;
  if (!(latest instanceof ApiError)) actAs(latest.name);
  Object.assign(byId("account"), { textContent: latest.name || "Accounts", hidden: latest instanceof ApiError });
  byId("new").hidden = !mayChange();
  if (before) otherTabs.postMessage("changed");
  dispatchEvent(new Event("sessionchange"));
  const news = before && !(before instanceof ApiError) && changeOf(before, latest);
  const refused = wasUnauthorised ? " Your last action was not carried out." : "";
  showAgain();
  if (news) announce(news + refused);
}

/** @param {Me} before @param {Me | ApiError} after */
function changeOf(before, after) {
  if (after instanceof ApiError) return after.status === 401 && before.has_logged_in ? "You are logged out." : null;
  if (after.name === before.name && after.role !== before.role) return `Your role is now ${after.role}.`;
  return after.has_logged_in
    ? `You are now logged in ${after.name ? `as ${after.name}` : "with the server's token"}.`
    : null;
}

export const isIdentifying = () => !caller;

export const isLoggedOut = () => caller instanceof ApiError && caller.status === 401;

/** The user. It throws if none is known, and the router then opens no page. */
export function me() {
  if (!caller || caller instanceof ApiError) throw caller;
  return caller;
}

/** Whether the user may change what `owner` has made; with no owner, whether they may make something. */
export function mayChange(owner = caller?.name) {
  if (!caller || caller instanceof ApiError) return false;
  return caller.role === "administrator" || (caller.role === "member" && owner === caller.name);
}
