// A model's versions: one's release check, and how all of them score on every batch.
import { historyHeatmap } from "../../charts/heatmaps.js";
import { chartCard } from "../../charts/plot.js";
import { remember, remembered } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { dotted, plural, score, when } from "../../lib/format.js";
import { cached } from "../../lib/watch.js";
import { actionButton, button, card, pairs, pill, table, tableRow } from "../../ui/components.js";
import { releaseCheck } from "./release-check.js";

/** @returns {ModelTab} */
export function versionsTab() {
  const fetchReport = cached((/** @type {{model_id: string, version: number}} */ params) =>
    api.get("/models/{model_id}/versions/{version}", params),
  );
  /** @type {ReleaseCheck} */
  let report;
  return {
    async load({ id, versions, erasures }) {
      const version = versions[Number(remembered().version) - 1]?.number ?? versions.length;
      report = await fetchReport({ model_id: id, version }, erasures);
    },
    view: (model) => versionsView(model, report),
  };
}

/** @param {Model} model @param {ReleaseCheck} report */
function versionsView(model, report) {
  const rows = model.versions.map((version) => row(model, version, report.version)).reverse();
  const scored = "Each batch's labels, among all classes, by a head that has not seen them.";
  const lost = "Points lost since the batch's best. New classes always take a few.";
  return [
    releaseCheck(report, model, promoteButton(model, report.version)),
    pairs(
      chartCard({ title: "Accuracy", id: "accuracy", note: scored }, historyHeatmap(model.history, "accuracy")),
      chartCard({ title: "Forgetting", id: "forgetting", note: lost }, historyHeatmap(model.history, "forgetting")),
    ),
    card(
      {
        title: "Versions",
        id: "versions",
        note: "The next update builds on the last one that passed, or was promoted.",
      },
      table(["Version", "What came", "Check", "Accuracy", "Made", "In use"], rows),
    ),
  ];
}

/** @param {Model} model @param {number} version */
function promoteButton({ id: model_id, live, versions }, version) {
  const text = live && version < live && versions[version - 1].ship ? "Roll back" : "Promote";
  const promote = () => api.post("/models/{model_id}/promote", { model_id }, { version });
  return (
    version !== live &&
    actionButton(text, promote, "small", { key: version, "aria-label": `${text}: version ${version}` })
  );
}

/** @param {Model} model @param {Api["VersionSummary"]} version @param {number} shown */
function row(model, { number, parent, batch, added, labelled, moved, accuracy, ship, verdict, created_at }, shown) {
  const choose = () => (remember({ version: String(number) }), scrollTo(0, 0));
  const change = dotted(
    batch ? `${batch}: ${plural(added, "sample")}` : plural(labelled, "label"),
    moved && "encoder moved",
    parent !== (number - 1 || null) && (parent ? `builds on ${parent}` : "starts anew"),
  );
  const cells = [
    button(`Version ${number}`, choose, "small", { "aria-pressed": String(number === shown) }),
    change,
    !ship ? pill("Hold", "failed") : verdict === "ship" ? pill("Ship", "completed") : pill("Unchecked", "warning"),
    score(accuracy, 1),
    when(created_at),
    number === model.live ? pill("Live", "completed") : promoteButton(model, number),
  ];
  return tableRow(cells, number);
}
