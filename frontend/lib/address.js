// What a user has chosen or typed lives in the address, so that a reload, Back and a sent link keep it.
import { redraw } from "./dom.js";

/** @param {string} path @param {Record<string, string | undefined>} params Those that are undefined are left out. */
export function linkTo(path, params) {
  const given = Object.entries(params).flatMap(([key, text]) => (text === undefined ? [] : [[key, text]]));
  return `#${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export const currentPath = () => location.hash.slice(1).split("?")[0] || "/";

export const remembered = () => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));

/** Changes the address's query. The page stays open, and follows. @param {Record<string, string | undefined>} changes */
export function remember(changes) {
  history.replaceState(null, "", linkTo(currentPath(), { ...remembered(), ...changes }));
  dispatchEvent(new Event("querychange"));
  redraw();
}

/** The part of a long list that the address asks for. @param {number} limit */
export const paging = (limit) => ({ limit, offset: Math.max(0, parseInt(remembered().offset) || 0) });

/** Opens the page at this address anew. */
export const showAgain = () => dispatchEvent(new Event("hashchange"));
