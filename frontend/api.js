export const API = "api/v1";

export class ApiError extends Error {
  /** @param {number} status 0 if the server did not answer. @param {string} message @param {Problem[]} problems */
  constructor(status, message, problems = []) {
    super(message);
    this.status = status;
    this.problems = problems;
  }
}

/** @param {boolean} connected */
export function showConnection(connected) {
  /** @type {HTMLElement} */ (document.getElementById("offline")).hidden = connected;
}

/** @param {string} method @param {string} path @param {unknown} [body] @returns {Promise<any>} */
export async function request(method, path, body) {
  const content =
    body === undefined ? {} : { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(API + path, { method, ...content }).catch(() => {
    throw new ApiError(0, "The server does not answer. Check that retentia serve is running.");
  });
  const reply = response.status === 204 ? null : await response.json().catch(() => null);
  if (!response.ok) throw new ApiError(response.status, reply?.detail ?? response.statusText, reply?.problems);
  return reply;
}

/** @param {string} path */
export const get = (path) => request("GET", path);

/**
 * For refreshing a view that is already open: an outage shows a banner and gives null, and the view stays.
 * @param {string} path
 */
export async function getAgain(path) {
  try {
    const reply = await get(path);
    showConnection(true);
    return reply;
  } catch (error) {
    if (!(error instanceof ApiError) || (error.status >= 400 && error.status < 500)) throw error;
    showConnection(false);
    return null;
  }
}

/** Sends a file as a request's body. Only XMLHttpRequest tells how far an upload has got.
 * @param {string} path @param {File} file @param {(share: number) => void} onProgress @returns {Promise<any>} */
export function upload(path, file, onProgress) {
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.open("POST", API + path);
    sending.responseType = "json";
    sending.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    sending.onerror = () => reject(new ApiError(0, "The upload broke off. If this is a folder, zip it first."));
    sending.onload = () => {
      const { status, statusText, response } = sending;
      if (status < 300) resolve(response);
      else reject(new ApiError(status, response?.detail ?? statusText, response?.problems));
    };
    sending.send(file);
  });
}
