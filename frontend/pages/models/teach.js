// Labelling by keyboard. Labels that are not yet saved live in the address, by the samples' numbers.
import { action } from "../../lib/action.js";
import { currentPath, remember, remembered } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { byId, h, redraw } from "../../lib/dom.js";
import { plural, whole } from "../../lib/format.js";
import { mayChange } from "../../lib/session.js";
import { card, dropZone, emptyState, note, ownerNote } from "../../ui/components.js";
import { closeUp, gallery, keptSamples, percent } from "./samples.js";

const PAGE = 48;
const KEYS =
  "Enter takes the guess, or the class that you have begun to type. Shift+Enter adds a new class. ← and → move, Delete takes a label back, and Ctrl+Enter saves.";
const COLUMNS = "A column of ids, as in january/12.png, and one named label. It can correct labels too.";
const NOTHING = "It holds no unlabelled sample. To correct a label, choose its sample under Memory.";

/** @implements {ModelTab} */
export class TeachTab {
  /** A reply may come after the user has left this address, and must not write into the next. */
  #path = currentPath();
  #fetch = keptSamples("to_label", PAGE);
  /** The labels that are not yet saved, by the sample's number. */
  #given = new Map([...new URLSearchParams(remembered().labels)].map(([number, label]) => [Number(number), label]));
  /** The page that the samples were taken from. @type {Api["Page_HeldSample_"] | null} */
  #page = null;
  /** @type {HeldSample[]} */
  #samples = [];
  #total = 0;
  #place = 0;
  #text = "";
  #isSaving = false;
  /** What the check said of the last labels, if they shipped. */
  #summary = "";

  /** @param {Model} model */
  async load(model) {
    const [page, given] = [await this.#fetch(model), this.#given];
    if (page === this.#page) return;
    // What has been labelled here stays in sight, though the model's order may have changed.
    const kept = this.#samples.filter(
      ({ number }) => given.has(number) && !page.items.some((one) => one.number === number),
    );
    [this.#page, this.#total, this.#samples] = [page, page.total, [...kept, ...page.items]];
    for (const number of given.keys()) if (!this.#samples.some((one) => one.number === number)) given.delete(number);
    this.#move(this.#samples.findIndex(({ number }) => !given.has(number)));
  }

  /** @param {Model} model */
  view(model) {
    if (!mayChange(model.owner))
      return card({ title: "Label", id: "teach" }, ownerNote(model.owner, "teach this model"));
    /** @param {File[]} files */
    const upload = ([file]) =>
      this.#teach(api.upload("/models/{model_id}/labels", { model_id: model.id, name: file.name }, file));
    const zone = dropZone("Labels to upload", "Drop a CSV file here, or click to choose one", COLUMNS, upload);
    return [
      this.#summary && h("p", { class: "verdict ship", role: "status" }, this.#summary),
      this.#samples.length ? this.#desk(model) : emptyState("Nothing to label", NOTHING),
      card({ title: "Or upload labels" }, zone),
    ];
  }

  /** @param {Model} model */
  #desk(model) {
    const [samples, given, label] = [this.#samples, this.#given, this.#meant(model)];
    const sample = samples[this.#place];
    const input = h("input", {
      ...{ id: "class", "aria-label": "Class", autocomplete: "off", spellcheck: "false", maxlength: 200 },
      value: this.#text,
      placeholder: sample.guess ? `${sample.guess}? ${percent(sample.confidence)}` : "Type its class",
      oncreate: (element) => element.focus({ preventScroll: true }),
      oninput: ({ currentTarget }) => ((this.#text = currentTarget.value), redraw()),
      onkeydown: (event) => this.#press(event, model),
    });
    const hint = label && `Enter: ${label}${model.classes.includes(label) ? "" : " (a new class)"}`;
    const controls = [
      h("div", {}, closeUp(sample, model), note(sample.id)),
      input,
      h("p", { class: "note", role: "status" }, hint),
      given.size > 0 && h("button", { class: "primary" }, `Save ${plural(given.size, "label")}`),
    ];
    const grid = gallery(samples, model, (one) => ({
      text: given.get(one.number) ?? `${one.guess ?? ""}?`,
      kind: given.has(one.number) ? "labelled" : "guessed",
      current: one === sample,
      onclick: () => (this.#move(samples.indexOf(one)), byId("class").focus()),
    }));
    const form = h("form", { class: "stack", onsubmit: action(() => this.#save(model)) }, controls);
    const about = `The ${samples.length} most useful of the ${whole(this.#total)} that it holds. ${KEYS}`;
    return card({ title: "Label", note: about, id: "teach" }, h("div", { class: "desk" }, form, grid));
  }

  /** The class that Enter would give. @param {Model} model */
  #meant(model) {
    const [text, sample] = [this.#text.trim(), this.#samples[this.#place]];
    if (!text) return this.#given.get(sample.number) ?? sample.guess;
    const begun = [...model.classes, ...this.#given.values()].filter((name) =>
      name.toLowerCase().startsWith(text.toLowerCase()),
    );
    return begun.find((name) => name === text) ?? begun.sort((a, b) => a.length - b.length)[0] ?? text;
  }

  /** @param {KeyboardEvent & {currentTarget: HTMLInputElement}} event @param {Model} model */
  #press(event, model) {
    const [{ key }, { number }] = [event, this.#samples[this.#place]];
    if (event.isComposing || (this.#text && key !== "Enter")) return;
    if (key === "Enter") event.preventDefault();
    if (this.#isSaving) return;
    if (key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.form?.requestSubmit();
    else if (key === "Enter") {
      const label = (event.shiftKey && this.#text.trim()) || this.#meant(model);
      if (label) this.#given.set(number, label);
      this.#move(this.#place + 1);
    } else if (key === "Delete") {
      this.#given.delete(number);
      this.#move(this.#place);
    } else if (key === "ArrowLeft" || key === "ArrowRight") this.#move(this.#place + (key === "ArrowLeft" ? -1 : 1));
  }

  /** Goes to a sample, and writes the labels so far into the address. @param {number} place */
  #move(place) {
    [this.#place, this.#text] = [Math.max(0, Math.min(place, this.#samples.length - 1)), ""];
    const labels = String(new URLSearchParams([...this.#given].map(([number, label]) => [String(number), label])));
    if (labels !== (remembered().labels ?? "") && currentPath() === this.#path)
      remember({ labels: labels || undefined });
    redraw();
  }

  /** @param {Model} model */
  async #save(model) {
    const labelled = this.#samples.filter(({ number }) => this.#given.has(number));
    const labels = Object.fromEntries(labelled.map(({ id, number }) => [id, this.#given.get(number) ?? null]));
    if (labelled.length) await this.#teach(api.post("/models/{model_id}/labels", { model_id: model.id }, { labels }));
  }

  /** Waits for the job that takes some labels. @param {Promise<ModelJob>} job */
  async #teach(job) {
    this.#isSaving = true;
    const { result, status } = await job.finally(() => (this.#isSaving = false));
    if (status === "failed") return;
    // The labels of a version that is held stay here, to be looked over.
    if (result?.ship !== false) {
      this.#given.clear();
      this.#page = null; // A refresh meanwhile may have kept their samples in sight.
    }
    this.#summary = result?.ship && result.is_new ? result.summary : "";
    this.#move(0);
  }
}
