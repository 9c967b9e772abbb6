// Working through one part of the inbox by keyboard. An item is a sample, or a group of samples that get one answer.
import { byId, h, redraw } from "../../../lib/dom.js";
import { plural } from "../../../lib/format.js";
import { button, note } from "../../../ui/components.js";
import { closeUp, gallery, percent } from "../samples.js";

/** @typedef {import("./sitting.js").Sitting} Sitting @typedef {import("./sitting.js").Answer} Answer */
/** @typedef {Sample & {nearest?: Sample[]}} Shown */
/** @typedef {{samples: Shown[], guess?: string | null, isGroup?: boolean}} Item */

const MARKS = { right: "It is right", skipped: "Skipped" };

export class Desk {
  /** @type {Item[]} */
  #items = [];
  /** The id of the sample in view, which keeps its place when the list changes. */
  #current = "";
  #sitting;

  /** @param {Sitting} sitting */
  constructor(sitting) {
    this.#sitting = sitting;
  }

  /** @param {Item[]} items */
  show(items) {
    this.#items = items;
    const open = items.find((item) => !this.#answerOf(item) || this.#answerOf(item)?.typed);
    if (!this.#item) this.#current = (open ?? items[0])?.samples[0].id ?? "";
  }

  get #item() {
    return this.#items.find(({ samples }) => samples.some(({ id }) => id === this.#current));
  }

  /** @param {Item} item */
  #ticked({ samples, isGroup }) {
    return samples.map(({ id }) => id).filter((id) => !(isGroup && this.#sitting.isStray(id)));
  }

  /** @param {Item} item */
  #answerOf(item) {
    const answers = this.#ticked(item).map((id) => this.#sitting.answerFor(id));
    return answers.every((one) => one && one.label === answers[0]?.label) ? answers[0] : undefined;
  }

  /** @param {Model} model @param {boolean} mayAnswer */
  view(model, mayAnswer) {
    const item = /** @type {Item} */ (this.#item);
    const sample = /** @type {Shown} */ (item.samples.find(({ id }) => id === this.#current));
    const said =
      sample.label &&
      h("p", {}, "Labelled ", h("strong", {}, sample.label), `, but it looks like `, h("strong", {}, sample.guess));
    const side = h(
      "div",
      { class: "stack" },
      h("div", {}, closeUp(sample, model), note(sample.id)),
      said,
      mayAnswer && this.#controls(item, model),
    );
    const nearest = sample.nearest && [
      h("h3", {}, "Its nearest labelled samples"),
      gallery(sample.nearest, model, ({ label }) => ({ text: label ?? "" })),
      h("h3", {}, "Suspects"),
    ];
    const list = item.isGroup ? this.#group(item, model, mayAnswer) : this.#samples(model);
    return h("div", { class: "desk" }, side, h("div", { class: "stack" }, nearest, list));
  }

  /** @param {Item} item @param {Model} model */
  #controls(item, model) {
    const [answer, [first]] = [this.#answerOf(item), item.samples];
    const guessed = item.guess && !item.isGroup ? `${item.guess}? ${percent(first.confidence ?? null)}` : "";
    const input = h("input", {
      ...{ id: "class", "aria-label": "Class", autocomplete: "off", spellcheck: "false", maxlength: 200 },
      value: answer?.typed ?? "",
      placeholder: guessed || (item.isGroup ? "Name this group" : "Type its class"),
      oncreate: (element) => element.focus({ preventScroll: true }),
      oninput: ({ currentTarget: { value: typed } }) =>
        this.#sitting.answer(
          this.#ticked(item),
          typed.trim() ? { label: this.#completed(typed, model), typed } : undefined,
        ),
      onkeydown: (event) => this.#press(event, item),
    });
    const label = this.#meant(item);
    const isNew = label && !model.classes.includes(label);
    /** @param {string} text @param {Answer} own */
    const giving = (text, own, kind = "") => button(text, () => (this.#give(item, own), byId("class").focus()), kind);
    return [
      input,
      h("p", { class: "note", role: "status" }, label && `Enter: ${label}${isNew ? " (a new class)" : ""}`),
      h(
        "div",
        { class: "actions" },
        label &&
          giving(item.isGroup ? `Name ${plural(this.#ticked(item).length, "sample")}` : "Take that class", { label }),
        first.label && giving("The label is right", { mark: "right" }),
        giving("Skip", { mark: "skipped" }),
      ),
    ];
  }

  /** @param {Model} model */
  #samples(model) {
    const samples = this.#items.flatMap((item) => item.samples);
    return gallery(samples, model, ({ id, label, guess }) => {
      const answer = this.#sitting.answerFor(id);
      return {
        text: wordsOf(answer) ?? (label ? `${label} → ${guess}?` : `${guess ?? ""}?`),
        kind: answer ? (answer.mark === "skipped" ? "skipped" : "labelled") : "guessed",
        current: id === this.#current,
        onclick: () => this.#goTo(id),
      };
    });
  }

  /** @param {Item} item @param {Model} model @param {boolean} mayAnswer */
  #group(item, model, mayAnswer) {
    const choices = this.#items.map((one, place) => {
      const text = `${wordsOf(this.#answerOf(one)) ?? `Group ${place + 1}`} · ${one.samples.length}`;
      return button(text, () => this.#goTo(one.samples[0].id), "small", { "aria-pressed": String(one === item) });
    });
    const tiles = gallery(item.samples, model, ({ id }) => {
      const isIn = !this.#sitting.isStray(id);
      return {
        text: isIn ? `✓ ${this.#sitting.answerFor(id)?.label ?? ""}` : "Stray",
        kind: isIn ? "ticked" : "skipped",
        current: id === this.#current,
        pressed: isIn,
        onclick: () => (mayAnswer && this.#toggle(item, id), this.#goTo(id)),
      };
    });
    return [
      h("div", { class: "actions" }, choices),
      item.guess && note(`The model most often takes them for ${item.guess}.`),
      tiles,
    ];
  }

  /** The class that has been begun, or else the text itself. @param {string} typed @param {Model} model */
  #completed(typed, model) {
    const [text, names] = [typed.trim(), [...model.classes, ...this.#sitting.names]];
    const begun = names.filter((name) => name.toLowerCase().startsWith(text.toLowerCase()));
    return begun.find((name) => name === text) ?? begun.sort((a, b) => a.length - b.length)[0] ?? text;
  }

  /** The class that Enter would give. A group is offered because the guess is likely wrong. @param {Item} item */
  #meant(item) {
    return this.#answerOf(item)?.label ?? (item.isGroup ? null : item.guess);
  }

  /** @param {KeyboardEvent & {currentTarget: HTMLInputElement}} event @param {Item} item */
  #press(event, item) {
    const [typed, label] = [event.currentTarget.value.trim(), this.#meant(item)];
    /** @type {Record<string, () => unknown>} */
    const keys = {
      Enter: () => label && this.#give(item, { label: (event.shiftKey && typed) || label }),
      ArrowDown: () => this.#give(item, { mark: "skipped" }),
      ArrowUp: () => (item.samples[0].label ? this.#give(item, { mark: "right" }) : this.#step(item, -1)),
      ...(!typed && {
        ArrowLeft: () => this.#move(-1),
        ArrowRight: () => this.#move(1),
        Delete: () => this.#sitting.answer(this.#ticked(item)),
        " ": () => item.isGroup && this.#toggle(item, this.#current),
      }),
    };
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key]();
  }

  /** @param {Item} item @param {Answer} answer */
  #give(item, answer) {
    const isConfirmed = answer.label && answer.label === item.samples[0].label;
    this.#sitting.answer(this.#ticked(item), isConfirmed ? { mark: "right" } : answer);
    this.#step(item, 1);
  }

  /** @param {Item} item @param {string} id */
  #toggle(item, id) {
    const answer = this.#answerOf(item);
    this.#sitting.toggle(id);
    this.#sitting.answer([id], this.#sitting.isStray(id) ? undefined : answer);
  }

  /** To the next item, or the one before. @param {Item} item @param {number} by */
  #step(item, by) {
    this.#goTo(this.#items[this.#items.indexOf(item) + by]?.samples[0].id ?? this.#current);
  }

  /** To the next sample, or the one before. @param {number} by */
  #move(by) {
    const ids = this.#items.flatMap(({ samples }) => samples.map(({ id }) => id));
    this.#goTo(ids[ids.indexOf(this.#current) + by] ?? this.#current);
  }

  /** @param {string} id */
  #goTo(id) {
    this.#current = id;
    redraw();
    document.getElementById("class")?.focus({ preventScroll: true });
    queueMicrotask(() => document.querySelector(".desk [aria-current]")?.scrollIntoView({ block: "nearest" }));
  }
}

/** @param {Answer} [answer] */
const wordsOf = (answer) => (answer?.mark ? MARKS[answer.mark] : answer?.label);
