import { action, settle } from "../lib/action.js";
import { h, mount } from "../lib/dom.js";
import { button, errorNotice, note } from "./components.js";
import { newForm } from "./form.js";

/** @param {string} title @param {(dialog: HTMLDialogElement) => Child} view */
function openDialog(title, view, className = "") {
  const dialog = Object.assign(document.createElement("dialog"), { className, ariaLabel: title });
  dialog.addEventListener("close", () => (dialog.remove(), settle()));
  mount(document.body.appendChild(dialog), () => view(dialog));
  dialog.showModal();
  settle();
  return dialog;
}

/** Asks before something that is hard to undo.
 * @param {string} question @param {string} consequence @param {string} verb @returns {Promise<boolean>} */
export function confirmed(question, consequence, verb) {
  const buttons = [h("button", { value: "" }, "Keep it"), h("button", { value: "yes", class: "danger solid" }, verb)];
  const content = [h("h2", {}, question), h("p", {}, consequence), h("div", { class: "actions" }, buttons)];
  const dialog = openDialog(question, () => h("form", { method: "dialog" }, content));
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}

/** A dialog that asks nothing. @param {string} title @param {Child} content */
export function inform(title, content) {
  const close = h("div", { class: "actions" }, h("button", {}, "Close"));
  openDialog(title, () => h("form", { method: "dialog", class: "stack" }, h("h2", {}, title), content, close), "wide");
}

/**
 * A form in a dialog. It closes once `send` has succeeded, and otherwise shows why not.
 * @param {{title: string, about: string, verb: string, typed?: Texts}} words `typed` is what its fields begin with.
 * @param {(form: Form) => Child} view
 * @param {(typed: Texts, closed: AbortSignal) => Promise<unknown>} send It may still be at work when the user closes it.
 */
export function formDialog({ title, about, verb, typed }, view, send) {
  const [form, closing] = [newForm(typed), new AbortController()];
  /** @type {import("../lib/api.js").ApiError | undefined} */
  let refusal;
  /** @param {HTMLDialogElement} dialog */
  function content(dialog) {
    const onsubmit = action(
      () => send(form.typed, closing.signal).then(() => dialog.close()),
      (error) => ([refusal, form.problems] = [error, error.problems]),
    );
    const buttons = [button("Close", () => dialog.close()), h("button", { class: "primary" }, verb)];
    const words = h("div", {}, h("h2", {}, title), note(about));
    const foot = [refusal && errorNotice(refusal), h("div", { class: "actions" }, buttons)];
    return h("form", { class: "stack", onsubmit }, words, view(form), foot);
  }
  const dialog = openDialog(title, content, "wide");
  dialog.addEventListener("close", () => closing.abort());
  return dialog;
}
