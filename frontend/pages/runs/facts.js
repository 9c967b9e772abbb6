import { commandBox, notice, table } from "../../ui/components.js";
import { h } from "../../lib/dom.js";
import { duration, mean, plural, score, signed, size, whole } from "../../lib/format.js";
import { floorName, namesUnder } from "../../lib/measures.js";

/** The headline figures, with the floors beside them. @param {Result | null} result @param {Scores | undefined} scores @param {string} measure */
export function tiles(result, scores, measure) {
  const names = namesUnder(measure);
  const learned = result?.stages[result.accuracy.length - 1]?.learned;
  /** @param {"untrained" | "raw" | "majority"} name */
  const floor = (name) => (scores ? mean(scores[name].slice(0, learned)) : null);
  const untrained = floor("untrained");
  const gain =
    scores?.acc != null && untrained != null
      ? `${signed(scores.acc - untrained)} on the ${floorName(result).toLowerCase()} encoder`
      : "after the first task";
  /** @param {string} name @param {Child} value @param {Child} note */
  const tile = (name, value, note) =>
    h(
      "div",
      { class: "card tile" },
      h("h2", {}, name),
      h("p", { class: "value" }, value),
      h("p", { class: "note" }, note),
    );
  /** @type {[string, number | null][]} */
  const floors = [
    [floorName(result), untrained],
    ["Raw kNN", floor("raw")],
    [names.lowest, floor("majority")],
  ];
  return [
    tile(names.score === "Acc" ? "Accuracy (Acc)" : names.score, score(scores?.acc), gain),
    tile("Forgetting (Fgt)", score(scores?.fgt), `backward transfer ${signed(scores?.backward_transfer)}`),
    tile(
      "Plasticity",
      score(scores && mean(scores.plasticity)),
      `forward transfer ${signed(scores?.forward_transfer)}`,
    ),
    result?.memory_purity != null &&
      tile("Memory purity", score(result.memory_purity), "per cent of its labels are right"),
    h("div", { class: "card tile" }, h("h2", {}, "Floors"), facts(floors.map(([name, value]) => [name, score(value)]))),
  ];
}

/** @param {[string, Child][]} pairs */
const facts = (pairs) =>
  h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

/** @param {Result} result */
export function taskTable({ tasks, stages, health }) {
  const rows = tasks.map((task, index) => {
    const state = health[stages.findIndex(({ learned }) => learned === index + 1)];
    const figures = [whole(task.train), whole(task.test), score(state?.spread), score(state?.effective_rank, 1)];
    return h(
      "tr",
      {},
      h("td", { title: task.classes.join(", ") }, h("span", { class: "muted ordinal" }, index + 1), task.name),
      figures.map((text) => h("td", { class: "number" }, text)),
    );
  });
  return table(
    ["Task", ...["Training", "Test", "Spread", "Effective rank"].map((text) => h("th", { class: "number" }, text))],
    rows,
  );
}

/** What it takes to repeat the run. @param {Run} run @param {Result | null} result */
export function provenance(run, result) {
  const origin = result?.provenance;
  const pairs = /** @type {[string, Child][]} */ (
    origin && result
      ? [
          [
            "Device",
            `${origin.device}, ${origin.precision}${origin.compiled == null ? "" : origin.compiled ? ", compiled" : ", not compiled"}`,
          ],
          ["Work", `${whole(result.steps)} steps in ${duration(result.seconds)}`],
          [
            "Versions",
            Object.entries(origin.versions)
              .map((pair) => pair.join(" "))
              .join(", "),
          ],
          ["Data hash", origin.data_hash],
          ...(origin.base ? [["Started from", `${origin.base.name}, hash ${origin.base.hash}`]] : []),
          ...Object.entries(origin.plugins ?? {}).map(([key, code]) => [`Code of ${key.replace(":", " ")}`, code]),
        ]
      : []
  );
  return [facts([...pairs, ["On disk", size(run.disk_bytes)]]), commandBox(run.command)];
}

/** @param {Values} spec */
export function specFold(spec) {
  const groups = Object.entries(spec).filter(([, values]) => typeof values === "object");
  const options = groups.flatMap(([group, values]) =>
    Object.entries(values).flatMap(([name, value]) =>
      value == null ? [] : [[`${group}.${name}`, JSON.stringify(value).replace(/^"|"$/g, "")]],
    ),
  );
  return h(
    "details",
    {},
    h("summary", {}, "Every option"),
    facts(/** @type {[string, Child][]} */ ([["seed", spec.seed], ...options])),
  );
}

/** Where the run came from, what came of it, and what the user did to it. @param {Run} run @param {Result | null} result */
export function lineage({ parent, forks, forked_after, spec }, result) {
  /** @param {{id: string, label: string}} relative */
  const link = ({ id, label }) => h("a", { href: `#/runs/${id}` }, label);
  const changes = Object.entries(result?.lineage.at(-1)?.changes ?? {}).map(([key, value]) =>
    key === "data.append" ? "one more task" : `${key} = ${JSON.stringify(value).replace(/^"|"$/g, "")}`,
  );
  const edits = (spec.method.edits ?? []).filter((/** @type {Values} */ edit) => edit.remove.length + edit.pin.length);
  const lines = [
    forked_after && [
      `Up to task ${forked_after} this is `,
      parent ? link(parent) : "a run that has been deleted",
      changes.length ? `. From there: ${changes.join(", ")}.` : ".",
    ],
    forks.length > 0 && [
      `${plural(forks.length, "fork")}: `,
      forks.map((fork, index) => [index > 0 && "; ", link(fork)]),
    ],
    edits.length > 0 &&
      `Memory edited ${edits.map((/** @type {Values} */ edit) => `after task ${edit.after_task} (${edit.remove.length} removed, ${edit.pin.length} pinned)`).join(", ")}.`,
  ];
  return lines.filter(Boolean).map((line) => notice("info", line));
}
