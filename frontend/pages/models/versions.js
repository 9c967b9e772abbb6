import { remember } from "../../lib/address.js";
import { getAgain, request } from "../../lib/api.js";
import { historyHeatmap } from "../../charts/heatmaps.js";
import { Chart } from "../../charts/plot.js";
import { card, table, tableRow } from "../../ui/components.js";
import { h, refill } from "../../lib/dom.js";
import { plural, score, when } from "../../lib/format.js";
import { releaseCheck } from "./release-check.js";

/** @type {ModelTab} */
export function overviewTab(page) {
  const { path, params, signal, act, refresh } = page;
  let chosen = parseInt(params.version) || 0;
  /** @type {{key: string, report: ReleaseCheck | null}} */
  let fetched = { key: "", report: null };
  const [check, versions] = [h("div"), h("div", { class: "versions" })];
  const charts = { accuracy: new Chart("accuracy", signal), forgetting: new Chart("forgetting", signal) };

  /** @param {Model} model @param {number} version */
  function promoteButton({ live, versions }, version) {
    const text = live && version < live && versions[version - 1].ship ? "Roll back" : "Promote";
    const onclick = () => act(() => request("POST", `${path}/promote`, { version }));
    return (
      version !== live && h("button", { class: "small", "aria-label": `${text}: version ${version}`, onclick }, text)
    );
  }

  /** @param {Model} model @param {VersionSummary} version @param {number} shown */
  function row(model, { number, parent, batch, added, labelled, moved, accuracy, ship, verdict, created_at }, shown) {
    const choose = () => (remember({ version: String((chosen = number)) }), scrollTo(0, 0), refresh());
    const change = [
      batch ? `${batch}: ${plural(added, "sample")}` : plural(labelled, "label"),
      moved && "encoder moved",
      parent !== (number - 1 || null) && (parent ? `builds on ${parent}` : "starts anew"),
    ];
    const [tone, word] = !ship
      ? ["failed", "Hold"]
      : verdict === "ship"
        ? ["completed", "Ship"]
        : ["warning", "Unchecked"];
    const cells = [
      h("button", { class: "small", "aria-pressed": String(number === shown), onclick: choose }, `Version ${number}`),
      change.filter(Boolean).join(" · "),
      h("span", { class: `pill ${tone}` }, word),
      score(accuracy, 1),
      when(created_at),
      promoteButton(model, number) || h("span", { class: "pill completed" }, "Live"),
    ];
    return tableRow(cells);
  }

  /** @param {Model} model */
  async function show(model) {
    const shown = model.versions[chosen - 1]?.number ?? model.versions.length;
    refill(versions, [model.versions, model.live, shown], () =>
      table(
        ["Version", "What came", "Check", "Accuracy", "Made", "In use"],
        model.versions.map((version) => row(model, version, shown)).reverse(),
      ),
    );
    const key = `${shown} ${model.erasures}`;
    if (key !== fetched.key || !fetched.report)
      fetched = { key, report: await getAgain(`${path}/versions/${shown}`, signal) };
    const { report } = fetched;
    if (report)
      refill(check, [report, model.live], () => releaseCheck(report, model, promoteButton(model, shown), page));
    for (const [matrix, chart] of Object.entries(charts))
      await chart.draw(historyHeatmap(model.history, matrix, chart.element.clientWidth));
  }

  const element = h(
    "div",
    { class: "stack" },
    check,
    h(
      "div",
      { class: "pairs" },
      card(
        {
          title: "Accuracy",
          id: "accuracy",
          note: "Each batch's labels, among all classes, by a head that has not seen them.",
        },
        charts.accuracy.element,
      ),
      card(
        {
          title: "Forgetting",
          id: "forgetting",
          note: "Points lost since the batch's best. New classes always take a few.",
        },
        charts.forgetting.element,
      ),
    ),
    card(
      {
        title: "Versions",
        id: "versions",
        note: "The next update builds on the last one that passed, or was promoted.",
      },
      versions,
    ),
  );
  return { element, show };
}
