// Labelling by keyboard. Labels that are not yet saved live in the address, by the samples' numbers.
import { remember } from "../../lib/address.js";
import { getAgain, request, upload } from "../../lib/api.js";
import { card, dropZone, emptyState } from "../../ui/components.js";
import { fill, h, refill } from "../../lib/dom.js";
import { plural, whole } from "../../lib/format.js";
import { closeUp, gallery, percent } from "./samples.js";

const PAGE = 48;
const KEYS =
  "Enter takes the guess, or the class that you have begun to type. Shift+Enter adds a new class. ← and → move, Delete takes a label back, and Ctrl+Enter saves.";

/** @type {ModelTab} */
export function teachTab({ path, params, signal, act }) {
  /** @type {Map<number, string>} */
  const given = new Map([...new URLSearchParams(params.labels)].map(([number, label]) => [Number(number), label]));
  /** @type {Model} */
  let model;
  /** @type {HeldSample[]} */
  let samples = [];
  let [place, fetched] = [0, ""];
  const [large, grid, saved, rest] = [h("div"), h("div"), h("div", { class: "stack" }), h("span")];
  const hint = h("p", { class: "note", role: "status" });
  const input = h("input", { "aria-label": "Class", autocomplete: "off", spellcheck: "false", maxlength: 200 });
  const saveButton = h("button", { class: "primary", onclick: save });
  const nothing = emptyState(
    "Nothing to label",
    "It holds no unlabelled sample. To correct a label, choose its sample under Memory.",
  );
  const desk = card(
    { title: "Label", note: [rest, KEYS], id: "teach" },
    h("div", { class: "desk" }, h("div", { class: "stack" }, large, input, hint, saveButton), grid),
  );

  /** The class that Enter would give. */
  function meant() {
    const [text, known] = [input.value.trim(), [...new Set([...model.classes, ...given.values()])]];
    if (!text) return given.get(samples[place].number) ?? samples[place].guess;
    const begun = known.filter((name) => name.toLowerCase().startsWith(text.toLowerCase()));
    return begun.find((name) => name === text) ?? begun.sort((a, b) => a.length - b.length)[0] ?? text;
  }

  /** @param {number} to */
  function move(to) {
    [place, input.value] = [Math.max(0, Math.min(to, samples.length - 1)), ""];
    const labels = String(new URLSearchParams([...given].map(([number, label]) => [String(number), label])));
    remember({ labels: labels || undefined });
    draw();
  }

  function draw() {
    [desk.hidden, nothing.hidden] = [!samples.length, samples.length > 0];
    if (!samples.length) return;
    const [sample, label] = [samples[place], meant()];
    refill(large, sample, () => [closeUp(sample, model), h("p", { class: "note" }, sample.id)]);
    input.placeholder = sample.guess ? `${sample.guess}? ${percent(sample.confidence)}` : "Type its class";
    hint.textContent = label ? `Enter: ${label}${model.classes.includes(label) ? "" : " (a new class)"}` : "";
    saveButton.textContent = `Save ${plural(given.size, "label")}`;
    saveButton.hidden = !given.size;
    refill(grid, [samples, place, [...given]], () =>
      gallery(samples, model, (one) => ({
        text: given.get(one.number) ?? `${one.guess ?? ""}?`,
        kind: given.has(one.number) ? "labelled" : "guessed",
        current: one === sample,
        onclick: () => (move(samples.indexOf(one)), input.focus()),
      })),
    );
  }

  /** @param {() => Promise<ModelJob>} send */
  const teach = (send) =>
    act(async () => {
      const { result, status } = await send();
      if (status === "failed") return;
      // The labels of a version that is held stay here, to be looked over.
      if (result?.ship !== false) {
        given.clear();
        fetched = "stale"; // A refresh meanwhile may have kept their samples in sight.
      }
      fill(saved, result?.ship && result.is_new && h("p", { class: "verdict ship", role: "status" }, result.summary));
      move(0);
    });

  async function save() {
    if (!given.size || saveButton.disabled) return;
    const labels = Object.fromEntries(
      samples.filter(({ number }) => given.has(number)).map(({ id, number }) => [id, given.get(number)]),
    );
    saveButton.disabled = input.disabled = true;
    await teach(() => request("POST", `${path}/labels`, { labels }));
    saveButton.disabled = input.disabled = false;
    input.focus();
  }

  input.addEventListener("input", draw);
  input.addEventListener("keydown", (event) => {
    const { key, ctrlKey, metaKey, shiftKey, isComposing } = event;
    if (isComposing || (input.value && key !== "Enter")) return;
    if (key === "Enter" && (ctrlKey || metaKey)) save();
    else if (key === "Enter") {
      const label = (shiftKey && input.value.trim()) || meant();
      if (label) given.set(samples[place].number, label);
      move(place + 1);
    } else if (key === "Delete") {
      given.delete(samples[place].number);
      move(place);
    } else if (key === "ArrowLeft" || key === "ArrowRight") move(place + (key === "ArrowLeft" ? -1 : 1));
  });

  /** @param {Model} latest */
  async function show(latest) {
    model = latest;
    const key = `${model.tip} ${model.erasures}`;
    if (key === fetched) return;
    const page = model.tip
      ? await getAgain(`${path}/samples?held=to_label&limit=${PAGE}`, signal)
      : { items: [], total: 0 };
    if (!page) return;
    const isFirst = !fetched;
    // What has been labelled here stays in sight, though the model's order may have changed.
    const kept = samples.filter(
      ({ number }) => given.has(number) && !page.items.some((/** @type {HeldSample} */ one) => one.number === number),
    );
    [fetched, samples] = [key, [...kept, ...page.items]];
    for (const number of given.keys()) if (!samples.some((one) => one.number === number)) given.delete(number);
    rest.textContent = `The ${samples.length} most useful of the ${whole(page.total)} that it holds. `;
    move(samples.findIndex(({ number }) => !given.has(number)));
    if (isFirst) input.focus({ preventScroll: true });
  }

  const zone = dropZone(
    "Labels to upload",
    "Drop a CSV file here, or click to choose one",
    "A column of ids, as in january/12.png, and one named label. It can correct labels too.",
    ([file]) => teach(() => upload(`${path}/labels?name=${encodeURIComponent(file.name)}`, file)),
  );
  return {
    element: h("div", { class: "stack" }, saved, desk, nothing, card({ title: "Or upload labels" }, zone)),
    show,
  };
}
