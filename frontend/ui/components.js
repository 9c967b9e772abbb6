// The parts that pages are made of.
import { action, announce, outcome, perform } from "../lib/action.js";
import { currentPath, linkTo, remembered } from "../lib/address.js";
import { isOffline } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";

/** @param {string} title */
export function setTitle(title) {
  document.title = `${title} · Retentia`;
}

/** A page's title, with its buttons. @param {{crumb?: [string, string], note?: Child, actions?: Child}} around
 * `crumb` is the text and the link of the page above. @param {...Child} title */
export function heading({ crumb, note, actions }, ...title) {
  const words = [
    crumb && h("a", { class: "crumb", href: crumb[1] }, crumb[0]),
    h("div", { class: "title" }, title),
    note && h("p", { class: "note" }, note),
  ];
  return h("header", { class: "heading" }, h("div", {}, words), h("div", { class: "actions" }, actions));
}

/** Links to a subject's pages. @param {string} label @param {string} path @param {string[][]} titles By name. @param {string} current */
export function tabs(label, path, titles, current) {
  const oncreate = (/** @type {Element} */ link) => link.scrollIntoView({ block: "nearest", inline: "center" });
  const links = titles.map(([name, title]) =>
    h(
      "a",
      { href: `#${path}${name && `/${name}`}`, ...(name === current && { "aria-current": "page", oncreate }) },
      title,
    ),
  );
  return h("nav", { class: "tabs", "aria-label": label }, links);
}

/** @param {{title: Child, note?: Child, tools?: Child, id?: string}} heading @param {...Child} content */
export function card({ title, note, tools, id }, ...content) {
  const words = h("div", {}, h("h2", {}, title), note && h("p", { class: "note" }, note));
  return h("section", { class: "card", id, key: id }, h("header", {}, words, tools), content);
}

/** Its content, one below the other. @param {...Child} content */
export const stack = (...content) => h("div", { class: "stack" }, content);

/** Cards, two abreast where there is room. @param {...Child} cards */
export const pairs = (...cards) => h("div", { class: "pairs" }, cards);

/** @param {...Child} text */
export const note = (...text) => h("p", { class: "note" }, text);

/** @param {Child} text @param {string} [tone] A status, or "warning". */
export const pill = (text, tone) => h("span", { class: tone ? `pill ${tone}` : "pill" }, text);

/** @param {string} colour */
export const swatch = (colour) => h("span", { class: "swatch", style: { background: colour } });

/** @param {string} title @param {Child} text @param {...Child} actions */
export const emptyState = (title, text, ...actions) =>
  h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, text), h("div", { class: "actions" }, actions));

/** @param {"warning" | "error" | "info"} kind @param {...Child} text */
export const notice = (kind, ...text) =>
  h("p", { class: `notice ${kind}`, role: kind === "error" ? "alert" : "status" }, text);

/** @param {import("../lib/api.js").ApiError} error */
export const errorNotice = (error) =>
  error.isOutage && !isOffline()
    ? notice("info", "The server was away, and is back. Try again.")
    : notice("error", error.message);

/** In place of the controls that a viewer may not use. @param {string} deed */
export const viewerNote = (deed) => note(`A viewer cannot ${deed}. An administrator can make you a member.`);

/** In place of the controls that only an owner may use. @param {string} owner @param {string} deed */
export const ownerNote = (owner, deed) =>
  note(`Only ${owner && `its owner, ${owner}, or `}an administrator can ${deed}.`);

/** How the last action ended. */
export const outcomeView = () =>
  outcome && [
    typeof outcome === "string" ? notice("info", outcome) : errorNotice(outcome),
    button("Dismiss", () => announce(null), "small"),
  ];

/** @param {Api["PluginFailure"]} failure */
export const pluginFailure = ({ plugin, file, line, message }) =>
  notice("warning", `A plug-in failed to load: ${file ?? plugin}${line ? `, line ${line}` : ""}: ${message}`);

/** A button that changes only what the page shows. @param {Child} text @param {() => unknown} onclick @param {Values} [more] */
export const button = (text, onclick, kind = "", more = {}) =>
  h("button", { type: "button", class: kind || null, onclick, ...more }, text);

/** A button that asks something of the server. @param {Child} text @param {() => unknown} run @param {Values} [more] */
export const actionButton = (text, run, kind = "", more = {}) =>
  button(text, () => {}, kind, { ...more, onclick: action(run) });

/** @param {string} text @param {string} href */
export const downloadLink = (text, href) => h("a", { class: "button", href, download: true }, text);

/** A row of buttons of which one is on.
 * @param {string} label @param {Texts} options Text by value. @param {string} chosen @param {(value: string) => void} choose */
export function segmented(label, options, chosen, choose) {
  const buttons = Object.entries(options).map(([value, text]) =>
    button(text, () => choose(value), "", { "aria-pressed": String(value === chosen) }),
  );
  return h("div", { class: "segmented", role: "group", "aria-label": label }, buttons);
}

/** @param {Child} label @param {Texts} options Text by value. @param {string} value @param {(value: string) => void} choose */
export function select(label, options, value, choose) {
  const items = Object.entries(options).map(([value, text]) => h("option", { value }, text));
  const menu = h("select", { value, onchange: ({ currentTarget }) => choose(currentTarget.value) }, items);
  return h("label", { class: "inline" }, label, menu);
}

/** @param {boolean} checked @param {(checked: boolean) => void} choose @param {Values} [more] */
export const checkbox = (checked, choose, more) =>
  h("input", { type: "checkbox", checked, onchange: ({ currentTarget }) => choose(currentTarget.checked), ...more });

/** A checkbox with its label. @param {Child} label @param {boolean} checked @param {(checked: boolean) => void} choose */
export const tick = (label, checked, choose) => h("label", { class: "tick" }, checkbox(checked, choose), label);

/** A large radio button or checkbox. @param {VNode} box @param {Child} title @param {...Child} description */
export const choice = (box, title, ...description) =>
  h("label", { class: "choice" }, h("strong", {}, title), box, h("span", { class: "note" }, description));

/** A listener for a file input or a drop. Files are taken even while `take` is at work on earlier ones.
 * @param {(files: File[]) => unknown} take @returns {(event: Event) => void} */
export const takingFiles = (take) => (event) => {
  const chooser = /** @type {HTMLInputElement} */ (event.target);
  const files = [...((event instanceof DragEvent ? event.dataTransfer : chooser)?.files ?? [])];
  chooser.value = ""; // Or choosing the same file again would be no change.
  if (files.length) perform(() => take(files));
};

/** @param {string} label @param {string} title @param {string} note @param {(files: File[]) => unknown} take */
export function dropZone(label, title, note, take, multiple = false) {
  /** @param {DragEvent & {currentTarget: Element}} event */
  function highlight(event) {
    event.preventDefault();
    event.currentTarget.classList.toggle("over", event.type === "dragover");
  }
  const onchange = takingFiles(take);
  return h(
    "label",
    {
      class: "drop",
      onchange,
      ondragover: highlight,
      ondragleave: highlight,
      ondrop: (event) => (highlight(event), onchange(event)),
    },
    h("input", { type: "file", multiple, "aria-label": label }),
    h("strong", {}, title),
    h("span", { class: "note" }, note),
  );
}

let copied = "";

/** Text to be copied, with a button that does so. @param {string} text */
export function commandBox(text) {
  /** @param {{currentTarget: Element}} event */
  async function onclick({ currentTarget }) {
    // Off HTTPS there is no clipboard, but Ctrl-C then works.
    getSelection()?.selectAllChildren(/** @type {Node} */ (currentTarget.previousSibling));
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText((copied = text));
    redraw();
  }
  const copy = h("button", { type: "button", class: "small", onclick }, text === copied ? "Copied" : "Copy");
  return h("div", { class: "command" }, h("pre", { tabindex: 0 }, text), copy);
}

/** @param {"th" | "td"} tag @returns {(content: Child) => Child} Wraps content in a cell, unless it is one. */
const inCell = (tag) => (content) =>
  ["th", "td"].includes(/** @type {VNode} */ (content)?.tag) ? content : h(tag, {}, content);

/** @param {Child[]} headings @param {Child} rows @param {string} [kind] */
export function table(headings, rows, kind) {
  const head = h("thead", {}, h("tr", {}, headings.map(inCell("th"))));
  return h("div", { class: "scroll", tabindex: 0 }, h("table", { class: kind }, head, h("tbody", {}, rows)));
}

/** @param {Child[]} cells @param {string | number} [key] What the row is of, in a list that changes. */
export const tableRow = (cells, key) => h("tr", { key }, cells.map(inCell("td")));

/** A sample's cells in a table. A lone one is a text, which wraps. @param {string[] | null | undefined} cells */
export const sampleCells = (cells) =>
  cells?.length === 1 ? [h("td", { class: "prose", dir: "auto" }, h("div", {}, cells[0]))] : (cells ?? []);

/** @param {string} text */
export const numberHeading = (text) => h("th", { class: "number" }, text);

/** @param {Child} content */
export const numberCell = (content, kind = "") => h("td", { class: `number ${kind}` }, content);

/** Names with their values. @param {Child[][]} entries */
export const factList = (entries) =>
  h("dl", { class: "facts" }, ...entries.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/** Links to the pages before and after this one of a list. @param {{total: number, limit: number, offset: number}} page */
export function pager({ total, limit, offset }) {
  const link = (/** @type {string} */ text, /** @type {number} */ start) =>
    h(
      "a",
      { class: "button", href: linkTo(currentPath(), { ...remembered(), offset: `${Math.max(0, start)}` }) },
      text,
    );
  const links = [offset > 0 && link("Newer", offset - limit), offset + limit < total && link("Older", offset + limit)];
  return h("nav", { class: "actions", "aria-label": "Pages" }, links);
}

/** One picture of a strip of so many. @param {string} src @param {number} place @param {number} count @param {string} alt */
export const windowOn = (src, place, count, alt) =>
  h("img", { src, alt, style: { objectPosition: `${(100 * place) / Math.max(1, count - 1)}% 0` } });
