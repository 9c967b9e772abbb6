// The review inbox: doubts, groups and suspect labels. A sitting's answers make one version.
import { remember, remembered } from "../../../lib/address.js";
import { api } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { plural, whole } from "../../../lib/format.js";
import { mayChange } from "../../../lib/session.js";
import { cached } from "../../../lib/watch.js";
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

/** @param {{model_id: string}} params */
async function fetchParts(params) {
  const [doubts, groups, suspects] = await Promise.all([
    api.get("/models/{model_id}/doubts", { ...params, limit: PAGE }),
    api.get("/models/{model_id}/groups", params),
    api.get("/models/{model_id}/suspects", { ...params, limit: PAGE }),
  ]);
  const alone = (/** @type {Sample} */ sample) => ({ samples: [sample], guess: sample.guess });
  return {
    doubts: { ...doubts, items: doubts.items.map(alone) },
    groups: { ...groups, items: groups.items.map((group) => ({ ...group, isGroup: true })) },
    suspects: { ...suspects, items: suspects.items.map(alone) },
  };
}

/** @returns {ModelTab} */
export function reviewTab() {
  const load = cached(fetchParts);
  /** @type {{sitting: Sitting, desks: Desk[]} | undefined} */
  let work;
  /** @type {Awaited<ReturnType<typeof fetchParts>> | undefined} */
  let parts;
  let turn = 0;
  return {
    async load(model) {
      const sitting = work?.sitting ?? new Sitting(model);
      const { desks } = (work ??= { sitting, desks: NAMES.map(() => new Desk(sitting)) });
      await sitting.follow(model);
      if (!model.tip) return;
      // New requests come in, but not under the hands of a reviewer.
      if (!sitting.size) turn = Math.floor(Date.now() / REFRESH_MS);
      const found = (parts = await load({ model_id: model.id }, [model.tip, model.erasures, sitting.saves, turn]));
      NAMES.forEach((name, place) => desks[place].show(found[name].items));
    },
    view(model) {
      if (!work || !parts)
        return emptyState("Nothing to review", "No version has passed the check. Promote one first.");
      const name = NAMES.find((one) => one === remembered().part) ?? "doubts";
      return [
        work.sitting.summary && h("p", { class: "verdict ship", role: "status" }, work.sitting.summary),
        inbox(model, work.sitting, parts, name, work.desks[NAMES.indexOf(name)]),
        mayChange(model.owner) && uploadCard(model),
      ];
    },
  };
}

/** @param {Model} model @param {Sitting} sitting @param {Awaited<ReturnType<typeof fetchParts>>} parts
 * @param {keyof PARTS} name @param {Desk} desk */
function inbox(model, sitting, parts, name, desk) {
  const [{ about, keys, empty }, { items, total }, mayAnswer] = [PARTS[name], parts[name], mayChange(model.owner)];
  const titles = Object.fromEntries(NAMES.map((one) => [one, `${PARTS[one].title} · ${whole(parts[one].total)}`]));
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
    : h("p", { class: "waiting", tabindex: -1, oncreate: (element) => element.focus({ preventScroll: true }) }, empty);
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
