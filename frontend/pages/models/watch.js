// What a live model is asked, how it answers, and whether that has changed.
import { chartCard } from "../../charts/plot.js";
import { requestBars, shareBars, trafficLines } from "../../charts/watching.js";
import { remember, remembered } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { plural, score, whole } from "../../lib/format.js";
import { mayChange } from "../../lib/session.js";
import { cached } from "../../lib/watch.js";
import {
  button,
  card,
  commandBox,
  emptyState,
  notice,
  pairs,
  pill,
  segmented,
  select,
  table,
  tableRow,
} from "../../ui/components.js";
import { formDialog } from "../../ui/dialogs.js";
import { field, fields } from "../../ui/form.js";

const SPANS = { 2: "By hour", 7: "Week", 30: "Month", 365: "Year" };
const ALARMS_SHOWN = 3;
const KEEPING = {
  keep_requests: {
    label: "Requests to keep",
    help: "Up to 5,000. With 0 none is kept, and those that were are deleted.",
  },
  keep_days: { label: "Days to keep each", help: "Then it is deleted, unless it has been given a label." },
  doubtful_below: { label: "Doubtful below", help: "A confidence, from 0 to 1." },
};

const chosenDays = () => Object.keys(SPANS).find((days) => days === remembered().days) ?? "30";

/** @returns {ModelTab} */
export function watchTab() {
  /** @type {Api["Watch"]} */
  let found;
  let isHourly = false;
  const load = cached((/** @type {ParamsOf<Operation<"get", "/models/{model_id}/watch">>} */ params) =>
    api.get("/models/{model_id}/watch", params),
  );
  /** @param {Model} model */
  const chosenVersion = ({ versions }) =>
    versions.find((one) => `${one.number}` === remembered().version && !one.is_dropped)?.number;
  return {
    async load(model) {
      const days = Number(chosenDays());
      const by = days <= 2 ? "hour" : "day";
      const turn = Math.floor(Date.now() / (days > 30 ? 30_000 : 2000)); // A year is much to work out at each poll.
      found = await load({ model_id: model.id, by, days, version: chosenVersion(model) }, [turn, model.live]);
      isHourly = by === "hour";
    },
    view(model) {
      const versions = model.versions
        .filter(({ is_dropped }) => !is_dropped)
        .map(({ number }) => [number, `Version ${number}`]);
      const choices = [
        segmented("Time", SPANS, chosenDays(), (days) => remember({ days })),
        select(
          "Of",
          { "": "All versions", ...Object.fromEntries(versions) },
          `${chosenVersion(model) ?? ""}`,
          (version) => remember({ version: version || undefined }),
        ),
      ];
      const quiet = emptyState("No request in this time", "What it is asked is counted here. Try it under Use.");
      return [
        h("div", { class: "actions" }, choices),
        found.periods.length ? figures(model, found, isHourly) : quiet,
        pairs(keepingCard(model), feedbackCard(model)),
      ];
    },
  };
}

/** @param {Model} model @param {Api["Watch"]} found @param {boolean} isHourly */
function figures(model, { periods, total, alarms, classes, columns, version }, isHourly) {
  const [span, days] = [{ periods, isHourly }, alarms.map(({ day }) => day)];
  const percent = (/** @type {number | null} */ value) => (value == null ? "–" : `${score(value, 1)}%`);
  const totals = Object.entries({
    Requests: whole(total.requests),
    Samples: whole(total.answers),
    Errors: whole(total.errors),
    "Median time": `${score(total.median_ms, 1)} ms`,
    Unfamiliar: percent(total.unfamiliar),
    Doubtful: percent(total.doubtful),
    "Live accuracy": percent(total.accuracy),
  });
  const shades = "Shaded days have a drift alarm. Of data like the model's own, about 2% is unfamiliar.";
  const judged = total.judged
    ? trafficLines(span, { accuracy: "Accuracy" }, "Accuracy (%)", days)
    : "No true label has been sent.";
  return [
    alarms
      .slice(-ALARMS_SHOWN)
      .reverse()
      .map((alarm) => alarmNotice(alarm, model)),
    h(
      "dl",
      { class: "card totals", id: "totals" },
      totals.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
    ),
    pairs(
      chartCard({ title: "Requests", id: "requests", note: "Times are in UTC." }, requestBars(span)),
      chartCard(
        { title: "Doubts", id: "doubts", note: shades },
        trafficLines(span, { unfamiliar: "Unfamiliar", doubtful: "Doubtful" }, "Answers (%)", days),
      ),
      chartCard(
        {
          title: "Live accuracy",
          id: "live-accuracy",
          note: `Of ${plural(total.judged, "answer")} whose true label has come.`,
        },
        judged,
      ),
      chartCard(
        { title: "Latency", id: "latency", note: "For a whole request." },
        trafficLines(span, { median_ms: "Median", p95_ms: "95%" }, "Milliseconds"),
      ),
    ),
    classes.length > 0 &&
      chartCard(
        {
          title: "Classes",
          id: "shares",
          note: `What version ${version} has answered in this time, against what it has learned from.`,
        },
        shareBars(classes),
      ),
    columns.length > 0 && columnsCard(columns, version),
  ];
}

/** @param {Api["Alarm"]} alarm @param {Model} model */
function alarmNotice({ day, version, reasons }, { id, live }) {
  const link =
    version === live &&
    h("a", { href: `#/models/${encodeURIComponent(id)}/review?part=groups` }, "Look for a new class");
  return notice(
    version === live ? "warning" : "info",
    h("strong", {}, `Drift on ${day}, in version ${version}. `),
    `${reasons.join(" ")} `,
    link,
  );
}

/** @param {Api["ColumnShift"][]} columns @param {number | null} version */
function columnsCard(columns, version) {
  const rows = columns.map(({ name, index, has_moved, most, learned, asked }) =>
    tableRow(
      [
        name,
        [score(index), " ", has_moved && pill("Moved", "warning")],
        most,
        `${score(learned, 0)}%`,
        `${score(asked, 0)}%`,
      ],
      name,
    ),
  );
  const about = `Version ${version}'s requests in this time, against the rows that it has learned. The shift is the population stability index.`;
  return card(
    { title: "Columns", id: "shifts", note: about },
    table(["Column", "Shift", "Changed most", "Learned", "Asked"], rows, "rows"),
  );
}

/** @param {Model} model */
function keepingCard(model) {
  const { keep_requests: most, keep_days: days } = model.policy;
  const text = most
    ? `Up to ${plural(most, "doubtful or unfamiliar request")} are kept, each for ${plural(days, "day")}, to be reviewed.`
    : "Requests are counted, and none is kept. Keep the doubtful and unfamiliar ones to teach the model from them.";
  const tools = mayChange(model.owner) && button(most ? "Change" : "Keep some", () => keepingDialog(model), "small");
  return card({ title: "Keeping requests", id: "keeping", tools }, h("p", {}, text));
}

/** @param {Model} model */
function keepingDialog({ id: model_id, policy }) {
  const names = /** @type {(keyof KEEPING)[]} */ (Object.keys(KEEPING));
  const now = { ...policy, keep_requests: policy.keep_requests || 500 };
  const about = "All who can see this model can then see them, but no key can. Erasure reaches them.";
  formDialog(
    {
      title: "Keeping requests",
      about,
      verb: "Save",
      typed: Object.fromEntries(names.map((own) => [`policy.${own}`, `${now[own]}`])),
    },
    (form) => fields(...names.map((own) => field(form, `policy.${own}`, KEEPING[own]))),
    (typed) =>
      api.patch(
        "/models/{model_id}",
        { model_id },
        { policy: Object.fromEntries(names.map((own) => [own, typed[`policy.${own}`].trim()])) },
      ),
  );
}

/** @param {Model} model */
function feedbackCard({ id: model_id }) {
  const url = new URL(api.url("/models/{model_id}/feedback", { model_id }), location.href).href.replaceAll("'", "%27");
  return card(
    {
      title: "Sending true labels",
      id: "feedback",
      note: "Each answer has an answer_id. Its label gives live accuracy, and teaches the model nothing.",
    },
    commandBox(`curl '${url}' -H 'Content-Type: application/json' -d '{"labels": {"ANSWER_ID": "CLASS"}}'`),
  );
}
