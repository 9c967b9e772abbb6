// The dialog that forks a run.
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { partNamed, partsOf } from "../../lib/parts.js";
import { select } from "../../ui/components.js";
import { formDialog } from "../../ui/dialogs.js";
import { field, fields, isAnyWrong, optionsOf, tickField, valuesOf } from "../../ui/form.js";
import { memoryEdits } from "./facts.js";

/** @param {Run} run @param {Result} result @param {Catalog} catalog */
export function forkDialog(run, result, catalog) {
  const about = "The fork shares the tasks up to there, which are not trained again. An empty field keeps its value.";
  const after = run.checkpoints.findLast((task) => task < result.tasks.length) ?? run.checkpoints[0];
  const typed = { after: String(after), method: run.method };
  /** @param {Texts} typed */
  async function send(typed) {
    const unedited = typed.unedited && typed.method === run.method && { "method.edits": [], "method.curate": false };
    const set = { "method.name": typed.method, ...unedited, ...valuesOf(optionGroups(catalog, typed).flat(), typed) };
    const fork = await api.post("/runs/{run_id}/fork", { run_id: run.id }, { after_task: afterTask(run, typed), set });
    location.hash = `#/runs/${fork.id}`;
  }
  formDialog(
    { title: "Fork this run", about, verb: "Create fork", typed },
    (form) => forkView(form, run, result, catalog),
    send,
  );
}

/** @param {Form} form @param {Run} run @param {Result} result @param {Catalog} catalog */
function forkView(form, run, result, catalog) {
  const { typed } = form;
  const tasks = run.checkpoints.filter((task) => task <= latestTask(run, typed));
  const boundaries = Object.fromEntries(tasks.map((task) => [task, `${task}: ${result.tasks[task - 1].name}`]));
  const handsOver = !partNamed(catalog, "method", run.method)?.facts.needs_task_identity;
  const methods = partsOf(catalog, "method")
    .filter(({ name, facts }) => name === run.method || (handsOver && !facts.needs_own_past))
    .map(({ name, title }) => [name, title]);
  const groups = optionGroups(catalog, typed);
  const [own, ...others] = groups.map((options) =>
    options.map(({ key, property }) => {
      const [group, name] = key.split(".");
      const isKept = group !== "method" || typed.method === run.method || ["memory", "replay_batch"].includes(name);
      return field(form, key, { property, fallback: String((isKept ? run.spec[group][name] : null) ?? "") });
    }),
  );
  const choices = [
    select("After task", boundaries, String(afterTask(run, typed)), (task) => form.change("after", task)),
    select("Method", Object.fromEntries(methods), typed.method, (method) => form.change("method", method)),
  ];
  const open = isAnyWrong(form, groups.slice(1).flat());
  return [
    h("div", { class: "actions start" }, choices),
    run.checkpoints.includes(memoryEdits(run)[0]?.after_task) &&
      tickField(form, "unedited", "Leave out my edits of the memory, to see what they were worth"),
    fields(own),
    h("details", { open }, h("summary", {}, "Training and views"), fields(others)),
  ];
}

/** @param {Catalog} catalog @param {Texts} typed */
const optionGroups = (catalog, { method }) =>
  ["method", "train", "augment"].map((group) => optionsOf(catalog, group, [method]));

/** A fork that never had the edits must branch off before the first. @param {Run} run @param {Texts} typed */
const latestTask = (run, { unedited }) => (unedited ? memoryEdits(run)[0].after_task : Infinity);

/** @param {Run} run @param {Texts} typed */
const afterTask = (run, typed) => Math.min(Number(typed.after), latestTask(run, typed));
