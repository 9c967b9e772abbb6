// One table for runs of any experiments.
import { loadPlotly } from "../../charts/plot.js";
import { remember, remembered } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { plural, when } from "../../lib/format.js";
import { cached } from "../../lib/watch.js";
import { button, card, emptyState, heading, notice, pairs, setTitle, tick } from "../../ui/components.js";
import { measureSwitch } from "../runs/facts.js";
import { resultCards, resultCharts, tableChoices, versionOf } from "./results.js";

const LISTED = 50;

const chosenIds = () => remembered().ids?.split(",").filter(Boolean) ?? [];
const query = () => ({ ids: chosenIds().join(), ...tableChoices() });

/** @type {Page} */
export async function comparePage(_, visit) {
  setTitle("Compare");
  const comparison = cached((/** @type {ReturnType<typeof query>} */ params) =>
    api.get("/comparison", params).catch((error) => (error.status === 404 ? null : Promise.reject(error))),
  );
  async function load() {
    const [{ items }, ids] = [await api.get("/experiments", { limit: LISTED }), chosenIds()];
    const sources = ids.map((id) => items.find((one) => [one, ...one.runs].some((part) => part.id === id)));
    // Of an experiment that is too old to be listed, it is not known whether it has changed.
    const version = sources.map((one) => (one ? versionOf(one) : Date.now()));
    return { items, ids, table: ids.length ? await comparison(query(), version) : null };
  }
  const [found, catalog] = await Promise.all([visit.watch(load), api.get("/catalog"), loadPlotly()]);
  return () => compareView(found.value, catalog);
}

/** @param {{items: Experiment[], ids: string[], table: ResultTable | null}} found @param {Catalog} catalog */
function compareView({ items, ids, table }, catalog) {
  const note = "The options in which they differ are shown under each name.";
  const advice = items.length
    ? "Tick experiments above, or open one and tick single runs."
    : "Launch an experiment first.";
  const actions = table && table.protocols.length > 0 && measureSwitch(catalog, table.protocols, table.protocol);
  const apart = (table?.trials ?? [])
    .filter(({ id }) => ids.includes(id) && !table?.rows.some(({ runs }) => runs.includes(id)))
    .map(({ label, number }) => `${label} · trial ${number}`);
  const tools = ids.length > 0 && button("Untick all", () => remember({ ids: undefined }), "small");
  return [
    heading({ actions }, h("h1", {}, "Compare")),
    items.length > 0 &&
      card({ title: "Experiments and runs", note, tools }, h("div", { class: "picker" }, items.map(picker))),
    apart.length > 0 &&
      notice(
        "info",
        `A trial is scored on its validation split, so it is not ranked with runs that are scored on the test set. Under Trials: ${apart.join("; ")}.`,
      ),
    !table && emptyState(ids.length ? "All that was chosen has been deleted" : "Nothing chosen yet", advice),
    table && [
      resultCards(table, catalog, {
        urlOf: (format) => api.url("/comparison", { ...query(), format }),
        withOptions: true,
      }),
      pairs(resultCharts(table, catalog)),
    ],
  ];
}

/** The checkboxes of an experiment and of its runs. @param {Experiment} experiment */
function picker({ id, name, runs, created_at }) {
  const chosen = chosenIds();
  /** @param {string} id @param {Child} text */
  const box = (id, text) =>
    tick(text, chosen.includes(id), (isOn) =>
      remember({ ids: (isOn ? [...chosen, id] : chosen.filter((other) => other !== id)).join() || undefined }),
    );
  const summary = h("summary", { class: "note" }, `${plural(runs.length, "run")} · ${when(created_at)}`);
  const [open, boxes] = [runs.some((run) => chosen.includes(run.id)), runs.map((run) => box(run.id, run.label))];
  return h("div", { key: id }, box(id, h("strong", {}, name)), h("details", { open }, summary, boxes));
}
