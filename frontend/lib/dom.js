// A view is a function from state to a description of elements. Drawing it changes only what differs from the last
// time, so focus, scrolling and selection survive. Change the state and call `redraw`; never edit an element.

/**
 * Describes an element. Children that are strings become text nodes, so users' text can never become markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes<HTMLElementTagNameMap[Tag]>} [attributes] Listeners as `onclick`, and `style` as an object. `key`
 *   identifies an item of a list that changes. `oncreate` and `onrender` get the element once it is on the page.
 * @param {...Child} children
 * @returns {VNode}
 */
export const h = (tag, attributes = {}, ...children) => ({ tag, attributes, children });

/** @type {Map<Element, () => Child>} */
const views = new Map();
/** @type {WeakMap<Element, {attributes: Values, children: Map<string, ChildNode>}>} */
const drawn = new WeakMap();
let isScheduled = false;

/** Draws `view` into `root`, now and at every redraw while that is on the page. @param {Element} root @param {() => Child} view */
export function mount(root, view) {
  views.set(root, view);
  /** @type {(() => void)[]} */
  const hooks = [];
  patch(root, { tag: root.localName, attributes: {}, children: [view()] }, hooks);
  for (const hook of hooks) hook();
}

/** Draws every view again, once the caller has finished changing the state. */
export function redraw() {
  if (isScheduled) return;
  isScheduled = true;
  queueMicrotask(() => {
    isScheduled = false;
    for (const [root, view] of views) root.isConnected ? mount(root, view) : views.delete(root);
  });
}

/** An element of index.html. @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Makes an element match its description. @param {Element} element @param {VNode} wanted @param {(() => void)[]} hooks */
function patch(element, { attributes, children }, hooks) {
  const before = drawn.get(element);
  const old = before?.attributes ?? {};
  for (const name in { ...old, ...attributes })
    if (attributes[name] !== old[name]) setAttribute(element, name, attributes[name], old[name]);
  drawn.set(element, { attributes, children: patchChildren(element, children, before?.children, hooks) });
  // The user changes these too, so they are compared with the element itself. A menu needs its options first.
  const control = /** @type {HTMLInputElement} */ (element);
  if (attributes.checked != null) control.checked = attributes.checked;
  if (attributes.value != null && control.matches("input, select, textarea") && control.value !== `${attributes.value}`)
    control.value = attributes.value;
  for (const hook of [!before && attributes.oncreate, attributes.onrender]) if (hook) hooks.push(() => hook(element));
}

/** @param {Element} element @param {string} name @param {any} value @param {any} old */
function setAttribute(element, name, value, old) {
  const isAbsent = value == null || value === false;
  if (["key", "oncreate", "onrender"].includes(name) || (name === "open" && isAbsent)) return; // Only users close a fold.
  if (name.startsWith("on")) {
    if (old) element.removeEventListener(name.slice(2), old);
    if (value) element.addEventListener(name.slice(2), value);
  } else if (isAbsent) element.removeAttribute(name);
  else if (name === "style") Object.assign(/** @type {HTMLElement} */ (element).style, value);
  else element.setAttribute(name, value === true ? "" : value);
}

/** @param {Element} parent @param {Child[]} children @param {Map<string, ChildNode> | undefined} before @param {(() => void)[]} hooks */
function patchChildren(parent, children, before, hooks) {
  const [wanted, after] = [new Map(flattened(children, "")), new Map()];
  for (const [place, node] of before ?? []) if (!wanted.has(place)) node.remove();
  let next = parent.firstChild;
  for (const [place, child] of wanted) {
    const node = before?.get(place) ?? (typeof child === "string" ? new Text() : document.createElement(child.tag));
    if (typeof child !== "string") patch(/** @type {Element} */ (node), child, hooks);
    else if (node.nodeValue !== child) node.nodeValue = child;
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    after.set(place, node);
  }
  return after;
}

/** Each child with its place among the nested lists, which its siblings' coming and going does not change.
 * @param {Child[]} children @param {string} path @returns {[string, VNode | string][]} */
function flattened(children, path) {
  return children.flatMap((child, index) => {
    if (Array.isArray(child)) return flattened(child, `${path}${index}/`);
    if (child == null || child === false || child === "") return [];
    if (typeof child !== "object") return [[`${path}${index}`, String(child)]];
    return [[`${path}${child.attributes.key ?? index} ${child.tag}`, child]];
  });
}
