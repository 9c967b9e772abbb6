// The one client of the API. A call names its route as the OpenAPI document does, and is typed by it:
//
//   await api.post("/runs/{run_id}/fork", { run_id }, { after_task: 2 })
//
// Parameters that the path does not name make the query. The client reports on the connection with three events on the
// window: `unanswered`, `reconnected` and `unauthorised`.
import { byId, redraw } from "./dom.js";

export class ApiError extends Error {
  /** @param {number} status 0 if the server did not answer. @param {string} message @param {Problem[]} problems */
  constructor(status, message, problems = []) {
    super(message);
    this.status = status;
    this.problems = problems;
    /** Whether the server or its database is away, so that the same request may succeed later. */
    this.isOutage = [0, 502, 503, 504].includes(status);
  }
}

/** @param {string} path @param {any} [params] Those that are null, undefined or empty are left out of the query. */
function urlOf(path, params = {}) {
  const filled = path.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(params[name]));
  const query = Object.entries(params).filter(([name, value]) => (value ?? "") !== "" && !path.includes(`{${name}}`));
  return `api/v1${filled}${query.length ? `?${new URLSearchParams(query)}` : ""}`;
}

/** Sent with every change, so that the server refuses it if another tab has logged in as someone else. @type {Texts} */
const acting = {};

/** @param {string} name The user whom the page shows. */
export const actAs = (name) => (acting["Retentia-User"] = encodeURIComponent(name));

let reads = new AbortController();

/** Ends the GET requests that are under way, whose page has been left. Each rejects with a DOMException. */
export function abortReads() {
  reads.abort();
  reads = new AbortController();
}

/** @param {Verb} verb @returns {(path: string, params?: any, body?: unknown) => Promise<any>} */
const sender = (verb) => async (path, params, body) => {
  const signal = verb === "get" ? reads.signal : null;
  const headers = verb === "get" ? {} : { "Content-Type": "application/json", ...acting };
  const request = { method: verb.toUpperCase(), signal, headers };
  const unanswered = () => {
    signal?.throwIfAborted();
    throw reported(new ApiError(0, "The server does not answer. Check that retentia serve is running."));
  };
  const response = await fetch(urlOf(path, params), { ...request, body: JSON.stringify(body) }).catch(unanswered);
  // A proxy's refusal need not be JSON. Any other reply that is not has broken off.
  const reply = response.status === 204 ? null : await response.json().catch(response.ok ? unanswered : () => null);
  return outcome(response, reply);
};

/** So much of an upload may have reached the server beyond what the browser has reported. */
const BYTES_IN_FLIGHT = 2 ** 20;

/**
 * Sends a file as a request's body. Only XMLHttpRequest tells how far an upload has got.
 * `signal` breaks it off, unless the server may have it all: then only the reply can tell the caller what to undo.
 * @type {Upload}
 */
async function upload(path, params, file, onProgress, signal) {
  const sending = new XMLHttpRequest();
  sending.open("POST", urlOf(path, params));
  for (const header of Object.entries({ "Content-Type": "application/octet-stream", ...acting }))
    sending.setRequestHeader(...header);
  sending.responseType = "json";
  let sent = 0;
  sending.upload.onprogress = ({ loaded, total }) => ((sent = loaded), onProgress?.(loaded / total));
  signal?.addEventListener("abort", () => file.size - sent > BYTES_IN_FLIGHT && sending.abort());
  await new Promise((resolve) => ((sending.onloadend = resolve), sending.send(file)));
  if (!sending.status) signal?.throwIfAborted();
  if (!sending.status) throw new ApiError(400, "The upload broke off. If this is a folder, zip it first.");
  return outcome(sending, sending.response);
}

/** Gives the reply, or throws its refusal. @param {{status: number, statusText: string}} response @param {any} reply */
function outcome({ status, statusText }, reply) {
  if (status >= 300) throw reported(new ApiError(status, reply?.detail ?? statusText, reply?.problems));
  setOffline(false);
  return reply;
}

/** @param {ApiError} error */
function reported(error) {
  setOffline(error.isOutage);
  if (error.status === 401) dispatchEvent(new Event("unauthorised"));
  return error;
}

export const isOffline = () => !byId("offline").hidden;

/** @param {boolean} offline */
function setOffline(offline) {
  if (!offline && !isOffline()) return;
  byId("offline").hidden = !offline;
  dispatchEvent(new Event(offline ? "unanswered" : "reconnected"));
  redraw();
}

export const api = {
  get: /** @type {Send<"get">} */ (sender("get")),
  post: /** @type {Send<"post">} */ (sender("post")),
  put: /** @type {Send<"put">} */ (sender("put")),
  patch: /** @type {Send<"patch">} */ (sender("patch")),
  delete: /** @type {Send<"delete">} */ (sender("delete")),
  upload,
  /** The address of a picture, a download or an event stream. */
  url: /** @type {UrlOf} */ (urlOf),
};
