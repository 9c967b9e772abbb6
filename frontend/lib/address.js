// What a user has chosen or typed lives in the address, so that a reload, Back and a sent link keep it.

/** @param {string} path @param {Record<string, string | undefined>} params Those that are undefined are left out. */
export function linkTo(path, params) {
  const given = Object.entries(params).flatMap(([key, text]) => (text === undefined ? [] : [[key, text]]));
  return `#${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export const remembered = () => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));

/** Changes the address without showing the view anew. @param {Record<string, string | undefined>} changes */
export function remember(changes) {
  history.replaceState(null, "", linkTo(location.hash.slice(1).split("?")[0] || "/", { ...remembered(), ...changes }));
}

export const showAgain = () => dispatchEvent(new Event("hashchange"));
