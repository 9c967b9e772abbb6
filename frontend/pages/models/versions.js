// A model's versions: one's release check, and how all of them score on every batch.
import { batchScores } from "../../charts/curves.js";
import { historyChart } from "../../charts/heatmaps.js";
import { chartCard } from "../../charts/plot.js";
import { remember, remembered } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { dotted, plural, score, when } from "../../lib/format.js";
import { mayChange } from "../../lib/session.js";
import { cached } from "../../lib/watch.js";
import { actionButton, button, card, pairs, pill, stack, table, tableRow } from "../../ui/components.js";
import { confirmed, formDialog } from "../../ui/dialogs.js";
import { tickField } from "../../ui/form.js";
import { releaseCheck } from "./release-check.js";

const MOST_BATCHES_ABREAST = 12;

/** @returns {ModelTab} */
export function versionsTab() {
  const fetchReport = cached((/** @type {{model_id: string, version: number}} */ params) =>
    api.get("/models/{model_id}/versions/{version}", params),
  );
  /** @type {ReleaseCheck} */
  let report;
  return {
    async load({ id, versions, erasures, live }) {
      const version = versions[Number(remembered().version) - 1]?.number ?? versions.length;
      report = await fetchReport({ model_id: id, version }, [erasures, live]);
    },
    view: (model) => versionsView(model, report),
  };
}

/** @param {Model} model @param {ReleaseCheck} report */
function versionsView(model, report) {
  const rows = model.versions.map((version) => row(model, version, report.version)).reverse();
  const scored = "Each batch's labels, among all classes, by a head that has not seen them.";
  const drifting = "What the live version got right of each batch before learning it, with the 95% interval.";
  const lost = "Points lost since the batch's best. New classes always take a few.";
  return [
    releaseCheck(report, model, promoteButton(model, report.version)),
    model.unused.length > 0 && unusedCard(model),
    model.versions.some(({ before }) => before) &&
      chartCard({ title: "Drift", id: "drift", note: drifting }, batchScores(model.versions)),
    (model.history.batches.length > MOST_BATCHES_ABREAST ? stack : pairs)(
      card({ title: "Accuracy", id: "accuracy", note: scored }, historyChart(model.history, "accuracy")),
      card({ title: "Forgetting", id: "forgetting", note: lost }, historyChart(model.history, "forgetting")),
    ),
    card(
      {
        title: "Versions",
        id: "versions",
        tools: dropButton(model),
        note: "The next update builds on the last one that passed, or was promoted.",
      },
      table(["Version", "What came", "Check", "On its batch, before", "Held out", "Made", "In use"], rows),
    ),
  ];
}

/** @param {Api["Unused"]} unused */
const nameOf = ({ batch, version }) => batch ?? `the labels of version ${version}`;

/** @param {Model} model */
function unusedCard({ id: model_id, owner, unused }) {
  const rows = unused.map((one) => {
    const include = () =>
      api.post("/models/{model_id}/include", { model_id, wait: 0 }, { batch: one.batch ?? one.version });
    const what = dotted(
      one.samples > 0 && plural(one.samples, "sample"),
      one.labels > 0 && plural(one.labels, "label"),
    );
    const tool =
      mayChange(owner) && actionButton("Include", include, "small", { "aria-label": `Include ${nameOf(one)}` });
    return tableRow([nameOf(one), what, `Version ${one.version}`, tool], nameOf(one));
  });
  const note =
    "Held or rolled back, and still stored. Including one needs no files, and makes a version that is checked.";
  return card({ title: "Not in use", id: "unused", note }, table(["What", "Brings", "From", "Take in"], rows));
}

/** @param {Model} model */
function dropButton({ id: model_id, owner, live, tip, versions, unused }) {
  const needed = [
    live,
    tip,
    ...unused.flatMap(({ version, labels }) => [version, labels && versions[version - 1].parent]),
  ];
  const old = versions.filter(
    ({ number, is_dropped }) => !is_dropped && number < (live ?? 0) && !needed.includes(number),
  );
  /** @param {Form} form */
  const view = (form) =>
    old.map(({ number, batch }) => tickField(form, String(number), dotted(`Version ${number}`, batch)));
  /** @param {Texts} typed */
  async function drop(typed) {
    const chosen = old.map(({ number }) => number).filter((number) => typed[number]);
    if (chosen.length) await api.post("/models/{model_id}/drop", { model_id }, { versions: chosen });
  }
  const about = "This frees disk. Their reports stay, and you can no longer roll back to them.";
  const open = () => formDialog({ title: "Drop old versions", about, verb: "Drop" }, view, drop);
  return mayChange(owner) && old.length > 0 && button("Drop old versions", open, "small");
}

/** @param {Model} model @param {number} version */
function promoteButton({ id: model_id, owner, live, versions }, version) {
  const text = live && version < live && versions[version - 1].ship ? "Roll back" : "Promote";
  async function promote() {
    const lost = await api.get("/models/{model_id}/versions/{version}/unused", { model_id, version });
    const consequence = `This puts out of use: ${lost.map(nameOf).join(", ")}. You can include that again later.`;
    if (!lost.length || (await confirmed(`Make version ${version} live?`, consequence, text)))
      await api.post("/models/{model_id}/promote", { model_id }, { version });
  }
  return (
    version !== live &&
    !versions[version - 1].is_dropped &&
    mayChange(owner) &&
    actionButton(text, promote, "small", { key: version, "aria-label": `${text}: version ${version}` })
  );
}

/** @param {Model} model @param {Api["VersionSummary"]} version @param {number} shown */
function row(
  model,
  { number, parent, batch, decision, added, labelled, moved, before, accuracy, ship, verdict, created_at },
  shown,
) {
  const choose = () => (remember({ version: String(number) }), scrollTo(0, 0));
  const change = dotted(
    decision ?? (batch ? `${batch}: ${plural(added, "sample")}` : plural(labelled, "label")),
    batch && labelled > added && plural(labelled, "label"),
    moved && "encoder moved",
    model.versions[number - 1].is_dropped && "dropped",
    parent !== (number - 1 || null) && (parent ? `builds on ${parent}` : "starts anew"),
  );
  const cells = [
    button(`Version ${number}`, choose, "small", { "aria-pressed": String(number === shown) }),
    change,
    verdict === "unsure"
      ? pill(ship ? "Ship, unproven" : "Unsure", "warning")
      : pill(ship ? "Ship" : "Hold", ship ? "completed" : "failed"),
    score(before?.accuracy, 1),
    score(accuracy, 1),
    when(created_at),
    number === model.live ? pill("Live", "completed") : promoteButton(model, number),
  ];
  return tableRow(cells, number);
}
