import { h } from "../lib/dom.js";
import { capitalised, duration, whole } from "../lib/format.js";

/** @param {string} title */
export function setTitle(title) {
  document.title = `${title} · Retentia`;
}

/** @param {string} title @param {Child} text @param {...Child} actions */
export const emptyState = (title, text, ...actions) =>
  h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, text), h("div", { class: "actions" }, actions));

/** @param {{title: Child, note?: Child, tools?: Child, id?: string}} heading @param {...Child} content */
export function card({ title, note, tools, id }, ...content) {
  const words = h("div", {}, h("h2", {}, title), note && h("p", { class: "note" }, note));
  return h("section", { class: "card", id }, h("header", {}, words, tools), content);
}

/** @param {{status: Status, requested?: string | null, runs?: RunSummary[]}} subject */
export function statusPill({ status, requested, runs = [] }) {
  const completed = runs.filter((run) => run.status === "completed").length;
  if (status === "completed" && completed < runs.length)
    return h("span", { class: "pill" }, `${completed} of ${runs.length} completed`);
  const text = requested === "pause" ? "pausing" : requested === "cancel" ? "cancelling" : status;
  return h("span", { class: `pill ${status}` }, capitalised(text));
}

/** @param {string} colour */
export const swatch = (colour) => h("span", { class: "swatch", style: { background: colour } });

/** @param {"warning" | "error" | "info"} kind @param {Child} text */
export const notice = (kind, text) =>
  h("p", { class: `notice ${kind}`, role: kind === "error" ? "alert" : "status" }, text);

/** @param {PluginFailure} failure */
export const pluginFailure = ({ plugin, file, line, message }) =>
  notice("warning", `A plug-in failed to load: ${file ?? plugin}${line ? `, line ${line}` : ""}: ${message}`);

/** @param {RunSummary} run @param {Progress | null} progress @param {string} colour */
export function progressBar(run, progress, colour) {
  const percent = run.status === "completed" ? 100 : (100 * (progress?.step ?? 0)) / (progress?.total_steps || 1);
  const bar = {
    class: "bar",
    role: "progressbar",
    "aria-label": `Progress of ${run.label}`,
    "aria-valuenow": Math.round(percent),
  };
  return h("div", bar, h("div", { style: { width: `${percent}%`, background: colour } }));
}

/** What a run is doing, in a line. @param {RunSummary} run @param {Progress | null} progress */
export function activity(run, progress) {
  if (run.status === "queued") return run.waiting_for ?? "";
  if (run.curating) return `Waiting for you to curate its memory after task ${run.curating}`;
  if (run.status === "running") return progress?.activity ?? "Starting";
  if (run.status === "completed" || !progress?.total_steps) return "";
  return `Stopped at step ${whole(progress.step)} of ${whole(progress.total_steps)}`;
}

/** @param {RunSummary} run @param {Progress | null} progress */
export function pace(run, progress) {
  if (run.status !== "running" || progress?.samples_per_second == null) return "";
  return `${whole(progress.samples_per_second)} samples/s · ${duration(progress.seconds_left ?? 0)} left`;
}

/**
 * A row of buttons of which one is on.
 * @param {string} label @param {Record<string, string>} options Text by value.
 * @param {string} chosen @param {(value: string) => void} choose
 */
export function segmented(label, options, chosen, choose) {
  const buttons = Object.entries(options).map(([value, text]) => {
    const button = h("button", { type: "button", "aria-pressed": String(value === chosen) }, text);
    button.addEventListener("click", () => {
      for (const other of buttons) other.setAttribute("aria-pressed", String(other === button));
      choose(value);
    });
    return button;
  });
  return h("div", { class: "segmented", role: "group", "aria-label": label }, buttons);
}

/** @param {string} text */
export function commandBox(text) {
  const code = h("pre", { tabindex: 0 }, text);
  const button = h("button", { type: "button", class: "small" }, "Copy");
  button.addEventListener("click", async () => {
    getSelection()?.selectAllChildren(code); // Off HTTPS there is no clipboard, but Ctrl-C then works.
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  });
  return h("div", { class: "command" }, code, button);
}

/** @param {Child[]} headings @param {Child} rows @param {string} [kind] */
export function table(headings, rows, kind = "") {
  const head = h(
    "tr",
    {},
    headings.map((heading) => (heading instanceof Node ? heading : h("th", {}, heading))),
  );
  return h(
    "div",
    { class: "scroll", tabindex: 0 },
    h("table", { class: kind }, h("thead", {}, head), h("tbody", {}, rows)),
  );
}

/** @param {Child[]} cells */
export const tableRow = (cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell)));

/** @param {string} label @param {string} title @param {string} note @param {(files: File[]) => void} take */
export function dropZone(label, title, note, take, multiple = false) {
  const chooser = h("input", { type: "file", multiple, "aria-label": label });
  const zone = h("label", { class: "drop" }, chooser, h("strong", {}, title), h("span", { class: "note" }, note));
  const give = (/** @type {FileList | null | undefined} */ files) => files?.length && take([...files]);
  chooser.addEventListener("change", () => {
    give(chooser.files);
    chooser.value = ""; // Or choosing the same file again would be no change.
  });
  for (const type of ["dragover", "dragleave", "drop"])
    zone.addEventListener(
      type,
      (event) => (event.preventDefault(), zone.classList.toggle("over", type === "dragover")),
    );
  zone.addEventListener("drop", (event) => give(event.dataTransfer?.files));
  return zone;
}

/** @param {string} label @param {Record<string, string>} options Text by value. @param {string} chosen @param {(value: string) => void} choose */
export function select(label, options, chosen, choose) {
  const control = h(
    "select",
    {},
    Object.entries(options).map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
  control.addEventListener("change", () => choose(control.value));
  return h("label", { class: "inline" }, label, control);
}

/** @param {[string, string]} crumb Its text and its link. @param {Child} title @param {Child} [note] @param {Child} [actions] */
export function heading([text, href], title, note, actions) {
  const words = [
    h("a", { class: "crumb", href }, text),
    h("div", { class: "title" }, title),
    note && h("p", { class: "note" }, note),
  ];
  return h("header", { class: "heading" }, h("div", {}, words), h("div", { class: "actions" }, actions));
}

/** One picture of a strip of so many. @param {string} src @param {number} place @param {number} count @param {string} alt */
export const windowOn = (src, place, count, alt) =>
  h("img", { src, alt, style: { "object-position": `${(100 * place) / Math.max(1, count - 1)}% 0` } });
