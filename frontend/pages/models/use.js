import { remember } from "../../lib/address.js";
import { API, request, upload } from "../../lib/api.js";
import { card, commandBox, dropZone, emptyState, notice, select } from "../../ui/components.js";
import { fill, h, refill } from "../../lib/dom.js";
import { neighbourTable, percent } from "./samples.js";

const MOST_TRIED = 12;

/** @type {ModelTab} */
export function useTab({ path, params, act }) {
  let version = parseInt(params.version) || 0;
  /** @type {Model} */
  let model;
  /** Asks the last question again, of another version. */
  let again = async () => {};
  const [chooser, asking, answers, calling] = Array.from({ length: 4 }, () => h("div", { class: "stack" }));
  const query = () => (version ? `version=${version}` : "");
  const nothing = emptyState("Nothing is live", "Promote a version, or choose one above to try it.");

  /** @param {(route: string) => Promise<any[]>} send @param {Child} picture */
  async function answer(send, picture) {
    const [[near], [prediction]] = await Promise.all([send("neighbours"), model.classes.length ? send("predict") : []]);
    if (near.error) return notice("error", `${near.id}: ${near.error}`);
    const words = h(
      "div",
      { class: "stack" },
      h(
        "div",
        { class: "title" },
        h("strong", { class: "answer" }, prediction?.label ?? "No labels yet"),
        prediction && h("span", { class: "pill" }, `${percent(prediction.confidence)} sure`),
        prediction?.unfamiliar && h("span", { class: "pill warning" }, "Unfamiliar: unlike all that it has seen"),
        h("span", { class: "note" }, `Version ${near.version}`),
      ),
      neighbourTable(near.neighbours),
    );
    return h("div", { class: picture ? "tried" : "" }, picture, words);
  }

  /** @param {() => Promise<Child>} question */
  function ask(question) {
    again = async () => {
      fill(answers, h("p", { class: "note", role: "status" }, "Asking…"));
      await act(async () => fill(answers, await question().finally(() => fill(answers))));
    };
    return again();
  }

  /** @param {File} file */
  function tryImage(file) {
    const picture = h("img", { class: "close-up", src: URL.createObjectURL(file), alt: file.name });
    picture.onload = picture.onerror = () => URL.revokeObjectURL(picture.src);
    return answer(
      (route) => upload(`${path}/${route}?name=${encodeURIComponent(file.name)}&${query()}`, file),
      picture,
    );
  }

  function rowForm() {
    const inputs = model.columns.map((name) => h("input", { "aria-label": name, value: params[`column.${name}`] }));
    const fields = inputs.map((input, place) => h("label", { class: "field" }, model.columns[place], input));
    const form = h(
      "form",
      { class: "stack" },
      h("div", { class: "fields" }, fields),
      h("div", {}, h("button", { class: "primary" }, "Predict")),
    );
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const cells = inputs.map(({ value }, place) => [model.columns[place], value]);
      remember(Object.fromEntries(cells.map(([name, value]) => [`column.${name}`, value || undefined])));
      ask(() =>
        answer((route) => request("POST", `${path}/${route}?${query()}`, { rows: [Object.fromEntries(cells)] }), null),
      );
    });
    return form;
  }

  function calls() {
    const url = new URL(`${API}${path}/predict${version ? `?${query()}` : ""}`, location.href);
    const body = model.modality === "tables" ? "files=@rows.csv" : "files=@a.jpg -F files=@b.jpg";
    /** @param {string} route @param {string} text */
    const download = (route, text) =>
      h("a", { class: "button", href: `${API}${path}/${route}?${query()}`, download: "" }, text);
    return [
      commandBox(`curl -F ${body} '${url}'`),
      h(
        "p",
        { class: "note" },
        "/embed and /neighbours take the same. The ONNX file has the preprocessing, the head and the class names. The map carries embeddings that you have stored elsewhere from the version before.",
      ),
      h("div", { class: "actions" }, download("onnx", "Download ONNX"), download("map", "Download the map")),
    ];
  }

  const cards = h(
    "div",
    { class: "pairs" },
    card({ title: "Try it", id: "try" }, asking, answers),
    card({ title: "Call it, or take it away", id: "call" }, calling),
  );

  /** @param {Model} latest */
  async function show(latest) {
    model = latest;
    if (!model.versions[version - 1]) version = 0;
    const names = {
      0: "The live version",
      ...Object.fromEntries(model.versions.map(({ number }) => [number, `Version ${number}`])),
    };
    refill(chooser, names, () =>
      select("Answer with", names, String(version), (value) => {
        version = Number(value);
        remember({ version: version ? value : undefined });
        show(model);
        if (version || model.live) again();
      }),
    );
    nothing.hidden = !(cards.hidden = !version && !model.live);
    refill(asking, model.columns, () =>
      model.modality === "tables"
        ? rowForm()
        : dropZone(
            "Images to try",
            "Drop images here, or click to choose some",
            `Up to ${MOST_TRIED} at a time. They are not kept.`,
            (files) => ask(() => Promise.all(files.slice(0, MOST_TRIED).map(tryImage))),
            true,
          ),
    );
    refill(calling, version, calls);
  }

  return { element: h("div", { class: "stack" }, chooser, nothing, cards), show };
}
