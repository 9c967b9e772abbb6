// The review inbox: doubts, groups and suspect labels. A sitting's answers make one version.
import { remember, remembered } from "../../../lib/address.js";
import { api } from "../../../lib/api.js";
import { h, redraw } from "../../../lib/dom.js";
import { dotted, plural, whole } from "../../../lib/format.js";
import { mayChange } from "../../../lib/session.js";
import { cached, refreshAll } from "../../../lib/watch.js";
import {
  actionButton,
  card,
  downloadLink,
  dropZone,
  emptyState,
  note,
  notice,
  ownerNote,
  segmented,
} from "../../../ui/components.js";
import { confirmed } from "../../../ui/dialogs.js";
import { Desk } from "./desk.js";
import { Sitting } from "./sitting.js";

const [PAGE, REFRESH_MS] = [48, 10_000];
const PARTS = {
  doubts: {
    title: "Doubts",
    about: "Kept requests, and the unlabelled samples that are most worth a label.",
    keys: "Enter takes the guess, or the class that you have begun to type. Shift+Enter adds a new class. ↓ skips.",
    empty: "It holds no unlabelled sample, and keeps no request. Keeping is turned on under Watch.",
  },
  groups: {
    title: "Groups",
    about: "Unlabelled samples that lie together, and apart from every class.",
    keys: "Space or a click unticks a stray. Then type a name, and Enter gives it to the rest. ↓ skips the group.",
    empty: "No group looks like a new class.",
  },
  suspects: {
    title: "Suspects",
    about: "Labels that the model would not give, the likeliest mistakes first.",
    keys: "Enter takes the guess, or the class that you type. ↑ says that the label is right, and ↓ skips.",
    empty: "No label looks wrong.",
  },
};
const NAMES = /** @type {(keyof PARTS)[]} */ (Object.keys(PARTS));
const KEYS = "← and → move, Delete takes an answer back, Page Down goes to the next part, and Ctrl+Enter saves.";
const COLUMNS = "A column of ids, as in january/12.png, and one named label. A downloaded list is such a table.";

/** @typedef {{items: import("./desk.js").Item[], total: number}} Listed */
/** @typedef {Partial<Record<keyof PARTS, Listed>>} Parts */

/** @param {{model_id: string, name: keyof PARTS}} wanted @returns {Promise<Listed>} */
async function fetchPart({ model_id, name }) {
  if (name === "groups") {
    const { items, total } = await api.get("/models/{model_id}/groups", { model_id });
    return { total, items: items.map((group) => ({ ...group, isGroup: true })) };
  }
  const { items, total } = await api.get(`/models/{model_id}/${name}`, { model_id, limit: PAGE });
  return { total, items: items.map((sample) => ({ samples: [sample], guess: sample.guess })) };
}

const openPart = () => NAMES.find((one) => one === remembered().part) ?? "doubts";

/** @returns {ModelTab} */
export function reviewTab() {
  const loaders = NAMES.map(() => cached(fetchPart));
  /** @type {{sitting: Sitting, desks: Desk[]} | undefined} */
  let work;
  /** @type {Parts} */
  const parts = {};
  let turn = 0;
  return {
    async load(model) {
      const sitting = work?.sitting ?? new Sitting(model);
      const { desks } = (work ??= { sitting, desks: NAMES.map(() => new Desk(sitting)) });
      await sitting.follow(model);
      if (!model.tip) return;
      // New requests come in, but not under the hands of a reviewer.
      if (!sitting.size) turn = Math.floor(Date.now() / REFRESH_MS);
      const changes = [model.tip, model.erasures, sitting.saves, turn];
      // A large model takes a moment over each part, so the page first opens with one.
      const isFirst = !Object.keys(parts).length;
      for (const name of new Set([openPart(), ...(isFirst ? [] : NAMES)])) {
        const place = NAMES.indexOf(name);
        desks[place].show((parts[name] = await loaders[place]({ model_id: model.id, name }, changes)).items);
        redraw();
      }
      if (isFirst) setTimeout(refreshAll);
    },
    view(model) {
      if (!work || !model.tip)
        return emptyState("Nothing to review", "No version has passed the check. Promote one first.");
      const name = openPart();
      return [
        work.sitting.summary && h("p", { class: "verdict ship", role: "status" }, work.sitting.summary),
        inbox(model, work.sitting, parts, name, work.desks[NAMES.indexOf(name)]),
        mayChange(model.owner) && uploadCard(model),
      ];
    },
  };
}

/** @param {Model} model @param {Sitting} sitting @param {Parts} parts
 * @param {keyof PARTS} name @param {Desk} desk */
function inbox(model, sitting, parts, name, desk) {
  const [{ about, keys, empty }, mayAnswer] = [PARTS[name], mayChange(model.owner)];
  const { items, total } = parts[name] ?? { items: [], total: 0 };
  const titles = Object.fromEntries(
    NAMES.map((one) => [one, dotted(PARTS[one].title, parts[one] && whole(parts[one].total))]),
  );
  const tools = h(
    "div",
    { class: "actions" },
    mayAnswer && sittingTools(sitting),
    total > 0 &&
      downloadLink("Download the list", api.url("/models/{model_id}/review", { model_id: model.id, part: name })),
  );
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const by = { PageDown: 1, PageUp: 2 }[event.key];
    if (by) remember({ part: NAMES[(NAMES.indexOf(name) + by) % NAMES.length] });
    else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) document.getElementById("save")?.click();
    else return;
    event.preventDefault();
  }
  const content = items.length
    ? [
        note(about, total > items.length && ` The first ${items.length}; the next come when these are saved.`),
        desk.view(model, mayAnswer),
        mayAnswer && note(`${keys} ${KEYS}`),
      ]
    : h(
        "p",
        { class: "waiting", tabindex: -1, oncreate: (element) => element.focus({ preventScroll: true }) },
        parts[name] ? empty : "Looking…",
      );
  return h(
    "section",
    { class: "card", id: "review", "aria-label": "Review", onkeydown },
    h(
      "header",
      {},
      segmented("Part", titles, name, (part) => remember({ part })),
      tools,
    ),
    sitting.waiting > 0 &&
      notice(
        "info",
        `Saved: ${plural(sitting.waiting, "label")}, to become a version in their turn. You can go on meanwhile.`,
      ),
    !mayAnswer && ownerNote(model.owner, "teach this model"),
    h("div", { class: "stack", key: name }, content),
  );
}

/** @param {Sitting} sitting */
function sittingTools(sitting) {
  const answers = plural(sitting.size, "answer");
  const discard = async () =>
    (await confirmed(`Discard ${answers}?`, "They have not been saved.", "Discard")) && sitting.discard();
  return (
    sitting.size > 0 && [
      actionButton("Discard", discard),
      actionButton(`Save ${answers}`, () => sitting.save(), "primary", { id: "save" }),
    ]
  );
}

/** @param {Model} model */
function uploadCard({ id: model_id }) {
  /** @param {File[]} files */
  const upload = ([file]) => api.upload("/models/{model_id}/labels", { model_id, name: file.name, wait: 0 }, file);
  return card(
    { title: "Or upload labels" },
    dropZone("Labels to upload", "Drop a CSV file here, or click to choose one", COLUMNS, upload),
  );
}
