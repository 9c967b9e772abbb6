// Who is using the page. The server decides what they may do; this only spares them buttons that it would refuse.
import { get } from "./api.js";

/** @type {Me | null} */
let me = null;
const link = () => /** @type {HTMLElement} */ (document.getElementById("account"));

export async function knowCaller() {
  const known = (me ??= /** @type {Me} */ (await get("/me")));
  Object.assign(link(), { textContent: known.name || "Accounts", hidden: false });
  return known;
}

export function forgetCaller() {
  me = null;
  link().hidden = true;
}

/** @param {string} [owner] By default the caller, as for something new. */
export const mayChange = (owner = me?.name) =>
  me?.role === "administrator" || (me?.role === "member" && owner === me.name);
