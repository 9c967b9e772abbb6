// The folder that a model follows, and what has become of each thing that arrived there.
import { paging } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { dotted, when } from "../../lib/format.js";
import { wordsFor } from "../../lib/modalities.js";
import { mayChange } from "../../lib/session.js";
import { actionButton, card, emptyState, note, notice, ownerNote, pager, pill } from "../../ui/components.js";
import { confirmed, formDialog } from "../../ui/dialogs.js";
import { asTyped, field, fields, optionsOf, tickField, valuesOf } from "../../ui/form.js";

const PAGE = 50;
const ABOUT = "Each new file or subfolder there becomes a batch once it is complete. Nothing in it is ever deleted.";
/** Each state's word and tone. @type {Record<Api["Arrival"]["state"], string[]>} */
const STATES = {
  waiting: ["Not complete yet"],
  refused: ["Not a batch", "warning"],
  ready: ["Ready"],
  skipped: ["Skipped"],
  queued: ["Queued"],
  running: ["Learning", "running"],
  learned: ["Learned", "completed"],
  kept_back: ["Kept back", "warning"],
  failed: ["Failed", "failed"],
  cancelled: ["Cancelled"],
};
/** @type {Texts} */
const TAKES = { skipped: "Take it", failed: "Try again", cancelled: "Try again" };

/** @returns {ModelTab} */
export function followingTab() {
  /** @type {Api["Following"] | undefined} */
  let following;
  return {
    needsNoVersion: true,
    async load({ id: model_id }) {
      following = await api.get("/models/{model_id}/follow", { model_id, ...paging(PAGE) });
    },
    view: (model) => following && (following.folder ? followingCard(model, following) : invitation(model, following)),
  };
}

/** @param {Model} model @param {Api["Following"]} following */
const invitation = (model, following) =>
  emptyState(
    "It follows no folder",
    `Name a folder under the server's data root. ${ABOUT}`,
    mayChange(model.owner)
      ? actionButton("Follow a folder", () => followDialog(model, following), "primary")
      : ownerNote(model.owner, "have it follow one"),
  );

/** @param {Model} model @param {Api["Following"]} following */
function followingCard(model, following) {
  const { folder, looked_at, problem, arrivals } = following;
  const stop = async () =>
    (await confirmed("Stop following?", "The model remembers what it has taken, in case it follows again.", "Stop")) &&
    api.delete("/models/{model_id}/follow", { model_id: model.id });
  const buttons = [actionButton("Change", () => followDialog(model, following)), actionButton("Stop following", stop)];
  const rows = arrivals.items.map((one) => arrival(model, one));
  return card(
    {
      title: `It follows ${folder === "." ? "the data root" : folder}`,
      id: "following",
      note: `${ABOUT} ${looked_at ? `Last looked at ${when(looked_at)}.` : "The first look is under way."}`,
      tools: mayChange(model.owner) && h("div", { class: "actions" }, buttons),
    },
    problem && notice("error", problem),
    rows.length ? h("ul", { class: "entries" }, rows) : looked_at && !problem && note("Nothing has arrived yet."),
    pager(arrivals),
  );
}

/** @param {Model} model @param {Api["Arrival"]} one */
function arrival({ id: model_id, owner }, { name, state, note: why, at, version }) {
  const [word, tone] = STATES[state];
  const verb = mayChange(owner) && TAKES[state];
  const again = () => api.post("/models/{model_id}/follow/again", { model_id }, { name });
  const link = `#/models/${encodeURIComponent(model_id)}?version=${version}`;
  const tools = [
    version != null && h("a", { href: link }, `Version ${version}`),
    verb && actionButton(verb, again, "small", { "aria-label": `${verb}: ${name}` }),
  ];
  const title = h("div", { class: "pills" }, h("strong", {}, name), pill(word, tone));
  const words = h("div", {}, title, note(dotted(when(at), why)));
  return h("li", { key: name }, words, h("div", { class: "actions" }, tools));
}

/** @param {Model} model @param {Api["Following"]} following */
async function followDialog(model, { folder, quiet_seconds, set }) {
  const catalog = await api.get("/catalog");
  const options = optionsOf(catalog, "data").filter(({ key }) => wordsFor(model).batchOptions.includes(key));
  const isShown = (/** @type {string} */ key) => options.some((one) => one.key === key);
  const [shown, others] = [true, false].map((is) => Object.entries(set).filter(([key]) => isShown(key) === is));
  const typed = {
    folder: folder ?? "",
    quiet_seconds: String(quiet_seconds),
    ...Object.fromEntries(shown.map(([key, value]) => [key, asTyped(value)])),
  };
  const quiet = {
    label: "Quiet time, in seconds",
    help: "A batch is complete once nothing in it has changed for so long.",
    input: { type: "number", step: "any", min: 0, required: true },
  };
  /** @param {Form} form */
  const view = (form) => [
    fields(
      field(form, "folder", { help: "Under the data root, as in incoming/parts.", input: { required: true } }),
      field(form, "quiet_seconds", quiet),
      options.map(({ key, property }) =>
        field(form, key, { property, fallback: String(model.spec.data[key.split(".")[1]] ?? "") }),
      ),
    ),
    form.typed.folder !== folder && tickField(form, "only_new", "Skip what is there already"),
  ];
  /** @param {Texts} given */
  const send = (given) =>
    api.put(
      "/models/{model_id}/follow",
      { model_id: model.id },
      {
        folder: given.folder,
        only_new: Boolean(given.only_new),
        quiet_seconds: Number(given.quiet_seconds),
        set: { ...Object.fromEntries(others), ...valuesOf(options, given) },
      },
    );
  formDialog({ title: "Follow a folder", about: ABOUT, verb: folder ? "Save" : "Follow", typed }, view, send);
}
