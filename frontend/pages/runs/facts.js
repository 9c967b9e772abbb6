// What a run's page says in words and figures.
import { remember } from "../../lib/address.js";
import { h } from "../../lib/dom.js";
import { duration, mean, plural, score, signed, size, whole } from "../../lib/format.js";
import { floorName, namesUnder } from "../../lib/measures.js";
import { partNamed } from "../../lib/parts.js";
import {
  commandBox,
  factList,
  note,
  notice,
  numberCell,
  numberHeading,
  segmented,
  table,
  tableRow,
} from "../../ui/components.js";

export const BY_CLASSES = {
  title: "Accuracy against classes seen",
  note: "Class-IL, over all test samples of the tasks so far.",
  id: "classes",
};

/** The switch between kinds of score. @param {Catalog} catalog @param {string[]} measures @param {string} chosen */
export function measureSwitch(catalog, measures, chosen) {
  const titles = measures.map((name) => [name, partNamed(catalog, "score", name)?.title ?? name]);
  return segmented("Protocol", Object.fromEntries(titles), chosen, (protocol) => remember({ protocol }));
}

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
      : scores?.acc == null
        ? "after the first task"
        : "a mean over the tasks";
  /** @param {string} name @param {Child} value @param {Child} about */
  const tile = (name, value, about) =>
    h("div", { class: "card tile" }, h("h2", {}, name), h("p", { class: "value" }, value), note(about));
  const floors = [
    [floorName(result), score(untrained)],
    ["Raw kNN", score(floor("raw"))],
    [names.lowest, score(floor("majority"))],
  ];
  const plasticity = score(scores && mean(scores.plasticity));
  return [
    tile(names.score === "Acc" ? "Accuracy (Acc)" : names.score, score(scores?.acc), gain),
    result?.last_acc != null &&
      tile("Last class-IL", score(result.last_acc), `over all test samples; average ${score(result.average_acc)}`),
    tile("Forgetting (Fgt)", score(scores?.fgt), `backward transfer ${signed(scores?.backward_transfer)}`),
    tile("Plasticity", plasticity, `forward transfer ${signed(scores?.forward_transfer)}`),
    result?.memory_purity != null &&
      tile("Memory purity", score(result.memory_purity), "per cent of its labels are right"),
    h("div", { class: "card tile" }, h("h2", {}, "Floors"), factList(floors)),
  ];
}

/** @param {Result} result */
export function taskTable({ tasks, stages, health }) {
  const rows = tasks.map((task, index) => {
    const state = health[stages.findIndex(({ learned }) => learned === index + 1)];
    const figures = [whole(task.train), whole(task.test), score(state?.spread), score(state?.effective_rank, 1)];
    const name = h(
      "td",
      { title: task.classes.join(", ") },
      h("span", { class: "muted ordinal" }, index + 1),
      task.name,
    );
    return tableRow([name, ...figures.map((text) => numberCell(text))]);
  });
  return table(["Task", ...["Training", "Test", "Spread", "Effective rank"].map(numberHeading)], rows);
}

/** What it takes to repeat the run. @param {Run} run @param {Result | null} result */
export const provenance = (run, result) => [
  factList([...(result ? origins(result) : []), ["On disk", size(run.disk_bytes)]]),
  commandBox(run.command),
];

/** @param {Result} result */
function origins({ provenance: { device, precision, compiled, versions, data_hash, base, plugins }, steps, seconds }) {
  const packages = Object.entries(versions).map((pair) => pair.join(" "));
  return [
    ["Device", `${device}, ${precision}${compiled == null ? "" : compiled ? ", compiled" : ", not compiled"}`],
    ["Work", `${whole(steps)} steps in ${duration(seconds)}`],
    ["Versions", packages.join(", ")],
    ["Data hash", data_hash],
    ...(base ? [["Started from", `${base.name}, hash ${base.hash}`]] : []),
    ...Object.entries(plugins ?? {}).map(([key, code]) => [`Code of ${key.replace(":", " ")}`, code]),
  ];
}

/** @param {unknown} value */
const written = (value) => JSON.stringify(value).replace(/^"|"$/g, "");

/** @param {Values} spec */
export function specFold(spec) {
  const groups = Object.entries(spec).filter(([, values]) => typeof values === "object");
  const options = groups.flatMap(([group, values]) =>
    Object.entries(values).flatMap(([name, value]) => (value == null ? [] : [[`${group}.${name}`, written(value)]])),
  );
  return h("details", {}, h("summary", {}, "Every option"), factList([["seed", spec.seed], ...options]));
}

/** The edits of a run's memory that changed anything. @param {Run} run @returns {Values[]} */
export const memoryEdits = ({ spec }) =>
  (spec.method.edits ?? []).filter((/** @type {Values} */ edit) => edit.remove.length + edit.pin.length);

/** Where the run came from, what came of it, and what the user did to it. @param {Run} run @param {Result | null} result */
export function lineage(run, result) {
  const { parent, forks, forked_after } = run;
  /** @param {{id: string, label: string}} relative */
  const link = ({ id, label }) => h("a", { href: `#/runs/${id}` }, label);
  const changes = Object.entries(result?.lineage.at(-1)?.changes ?? {}).map(([key, value]) =>
    key === "data.append" ? "one more task" : `${key} = ${written(value)}`,
  );
  const edits = memoryEdits(run).map(
    (edit) => `after task ${edit.after_task} (${edit.remove.length} removed, ${edit.pin.length} pinned)`,
  );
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
    edits.length > 0 && `Memory edited ${edits.join(", ")}.`,
  ];
  return lines.filter(Boolean).map((line) => notice("info", line));
}
