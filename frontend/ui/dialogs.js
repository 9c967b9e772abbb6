import { ApiError } from "../lib/api.js";
import { notice } from "./components.js";
import { fill, h } from "../lib/dom.js";
import { showProblems } from "./form.js";

/** @param {string} question @param {string} consequence @param {string} action @returns {Promise<boolean>} */
export function confirmed(question, consequence, action) {
  const buttons = [h("button", { value: "" }, "Keep it"), h("button", { value: "yes", class: "danger solid" }, action)];
  const form = h("form", { method: "dialog" }, h("h2", {}, question), h("p", {}, consequence));
  form.append(h("div", { class: "actions" }, buttons));
  const dialog = document.body.appendChild(h("dialog", { "aria-label": question }, form));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => (dialog.remove(), resolve(dialog.returnValue === "yes")));
  });
}

/**
 * A form in a dialog. It closes once `send` has succeeded, and otherwise shows why not.
 * @param {{title: string, note: string, action: string}} words @param {() => Promise<unknown>} send @param {...Child} content
 */
export function formDialog({ title, note, action }, send, ...content) {
  const feedback = h("div", { class: "stack" });
  const submit = h("button", { class: "primary" }, action);
  const close = h("button", { type: "button", onclick: () => dialog.close() }, "Close");
  const words = h("div", {}, h("h2", {}, title), h("p", { class: "note" }, note));
  const form = h("form", { class: "stack" }, words, content, feedback, h("div", { class: "actions" }, close, submit));
  const dialog = document.body.appendChild(h("dialog", { class: "wide", "aria-label": title }, form));
  dialog.addEventListener("close", () => dialog.remove());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      await send();
      dialog.close();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      showProblems(form, error.problems);
      fill(feedback, notice("error", error.message));
      submit.disabled = false;
    }
  });
  dialog.showModal();
}
