import { sleep } from "./dom.js";

export const API = "api/v1";

export class ApiError extends Error {
  /** @param {number} status 0 if the server did not answer. @param {string} message @param {Problem[]} problems */
  constructor(status, message, problems = []) {
    super(message);
    this.status = status;
    this.problems = problems;
  }
}

/** Shows the banner until the server answers again, and then says so with a `reconnected` event. */
export async function awaitServer() {
  const banner = /** @type {HTMLElement} */ (document.getElementById("offline"));
  if (!banner.hidden) return;
  banner.hidden = false;
  do await sleep(1000);
  while (
    !(await fetch(`${API}/health`).then(
      ({ status }) => status < 500,
      () => false,
    ))
  );
  banner.hidden = true;
  dispatchEvent(new Event("reconnected"));
}

/** @param {string} method @param {string} path @param {unknown} [body] @param {AbortSignal} [signal] @returns {Promise<any>} */
export async function request(method, path, body, signal) {
  const content =
    body === undefined ? {} : { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const unanswered = () => {
    signal?.throwIfAborted();
    awaitServer();
    throw new ApiError(0, "The server does not answer. Check that retentia serve is running.");
  };
  const response = await fetch(API + path, { method, signal, ...content }).catch(unanswered);
  // A proxy's refusal need not be JSON. Any other reply that is not has broken off.
  const reply = response.status === 204 ? null : await response.json().catch(response.ok ? unanswered : () => null);
  if (!response.ok) throw new ApiError(response.status, reply?.detail ?? response.statusText, reply?.problems);
  return reply;
}

/** @param {string} path */
export const get = (path) => request("GET", path);

/**
 * For refreshing a view that is already open: an outage shows a banner and gives null, and the view stays.
 * A view that has been left gets null too, so that its errors never reach the next one.
 * @param {string} path @param {AbortSignal} signal The view's.
 */
export async function getAgain(path, signal) {
  try {
    return await request("GET", path, undefined, signal);
  } catch (error) {
    if (signal.aborted) return null;
    if (!(error instanceof ApiError) || (error.status >= 400 && error.status < 500)) throw error;
    awaitServer();
    return null;
  }
}

/** Sends a file as a request's body. Only XMLHttpRequest tells how far an upload has got.
 * @param {string} path @param {File} file @param {(share: number) => void} [onProgress] @returns {Promise<any>} */
export function upload(path, file, onProgress) {
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.open("POST", API + path);
    sending.setRequestHeader("Content-Type", "application/octet-stream");
    sending.responseType = "json";
    sending.upload.onprogress = ({ loaded, total }) => onProgress?.(loaded / total);
    sending.onerror = () => reject(new ApiError(0, "The upload broke off. If this is a folder, zip it first."));
    sending.onload = () => {
      const { status, statusText, response } = sending;
      if (status < 300) resolve(response);
      else reject(new ApiError(status, response?.detail ?? statusText, response?.problems));
    };
    sending.send(file);
  });
}
