/**
 * Builds an element. Children that are strings become text nodes, so users' text can never become markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Values} [attributes] Listeners as `onclick`, and `style` as an object.
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const key in value) element.style.setProperty(key, value[key]);
    else element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, children);
  return element;
}

/** @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
}

/** @param {Child} child @returns {(Node | string)[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child == null || child === false) return [];
  return [child instanceof Node ? child : String(child)];
}

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/**
 * Refills an element only when what it shows has changed, so that live updates keep focus, hover and selection.
 * @param {Element} element @param {unknown} key @param {() => Child} build
 */
export function refill(element, key, build) {
  const text = JSON.stringify(key);
  if (shown.get(element) === text) return;
  shown.set(element, text);
  const focusable = () => [...element.querySelectorAll("a, button, input, select")];
  const before = document.activeElement;
  const place = focusable().findIndex((control) => control === before);
  fill(element, build());
  if (!before || place < 0) return;
  const after = /** @type {HTMLElement | undefined} */ (document.getElementById(before.id) ?? focusable()[place]);
  after?.focus({ preventScroll: true });
  if (before instanceof HTMLInputElement && after instanceof HTMLInputElement && after.type === "text")
    after.setSelectionRange(before.selectionStart, before.selectionEnd);
}

/**
 * Runs `task` soon after the returned function is called, at most once in `ms`, and never twice at once.
 * Its `now` skips the waiting, but still lets a call that is under way finish first.
 * @param {() => unknown} task @param {number} ms @param {AbortSignal} signal
 */
export function throttled(task, ms, signal) {
  let wanted = false;
  let busy = false;
  let hurried = false;
  /** @type {(value?: unknown) => void} */
  let wake = () => {};
  /** @param {number} delay */
  const rest = (delay) =>
    hurried ||
    new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, delay);
    });
  const soon = async () => {
    wanted = true;
    if (busy) return;
    busy = true;
    try {
      while (wanted && (await rest(30), !signal.aborted)) {
        wanted = hurried = false;
        await task();
        await rest(ms);
      }
    } finally {
      busy = false;
    }
  };
  const now = () => {
    hurried = true;
    wake();
    return soon();
  };
  return Object.assign(soon, { now });
}

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
