// The home page: the experiments, newest first, and the workers.
import { loadPlotly } from "../../charts/plot.js";
import { paging, remember, remembered } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { capitalised, dotted, made, plural } from "../../lib/format.js";
import { mayChange } from "../../lib/session.js";
import {
  card,
  emptyState,
  note,
  notice,
  pager,
  pluginFailure,
  select,
  setTitle,
  stack,
  viewerNote,
} from "../../ui/components.js";
import { control } from "../../ui/form.js";
import { statusPill } from "../runs/status.js";
import { tagLinks } from "./description.js";
import { protocolNote, runsTable } from "./runs-table.js";

const PAGE = 10;
const RUNS_SHOWN = 8;
const FILTERS = ["q", "tag", "method", "data", "status"];
const STATUSES = ["queued", "running", "paused", "completed", "failed", "cancelled"];

/** @type {Page} */
export async function experimentsPage(_, visit) {
  setTitle("Experiments");
  const hasTagFilter = "tag" in remembered(); // A link sets it, and its box then stays while it is edited.
  const [found, catalog] = await Promise.all([visit.watch(load, { every: () => 1500 }), api.get("/catalog")]);
  loadPlotly().catch(() => {}); // The next page most likely needs it, and will say so if it is missing.
  return () => {
    const { page, isFiltered, health } = found.value;
    const list = page.items.length ? page.items.map((one) => experimentCard(one, catalog)) : nothing(isFiltered);
    const main = stack((page.total > 0 || isFiltered) && searchBar(catalog, hasTagFilter), list, pager(page));
    return [h("h1", {}, "Experiments"), h("div", { class: "with-aside" }, main, h("aside", {}, workersCard(health)))];
  };
}

async function load() {
  const filters = Object.entries(remembered()).filter(([key]) => FILTERS.includes(key));
  const query = { ...paging(PAGE), ...Object.fromEntries(filters) };
  const [page, health] = await Promise.all([api.get("/experiments", query), api.get("/health")]);
  return { page, health, isFiltered: filters.length > 0 || page.offset > 0 };
}

/** @param {Catalog} catalog @param {boolean} hasTagFilter */
function searchBar(catalog, hasTagFilter) {
  /** @type {Form} */
  const form = {
    typed: remembered(),
    problems: [],
    change: (key, text) => remember({ [key]: text || undefined, offset: undefined }),
  };
  /** @param {string} key @param {string} label */
  const box = (key, label) =>
    control(form, key, { type: "search", placeholder: label, "aria-label": label, maxlength: 200 });
  /** @param {string} key @param {string[][]} titles */
  const menu = (key, titles) =>
    select(capitalised(key), { "": "Any", ...Object.fromEntries(titles) }, form.typed[key] ?? "", (text) =>
      form.change(key, text),
    );
  const methods = catalog.methods.map(({ name, title }) => [name, title]);
  const statuses = STATUSES.map((status) => [status, capitalised(status)]);
  const boxes = [box("q", "Name, tags or notes"), box("data", "Data"), hasTagFilter && box("tag", "Tag")];
  return h("div", { class: "search", role: "search" }, boxes, menu("method", methods), menu("status", statuses));
}

/** @param {boolean} isFiltered */
const nothing = (isFiltered) =>
  isFiltered
    ? emptyState(
        "No experiment matches",
        "Try fewer words or filters.",
        h("a", { class: "button", href: "#/" }, "See all"),
      )
    : emptyState(
        "No experiments yet",
        "Pick a preset, tick the methods to compare, and watch them learn. The demo needs no data and no GPU.",
        mayChange()
          ? h("a", { class: "button primary", href: "#/new" }, "Launch your first experiment")
          : viewerNote("launch one"),
      );

/** @param {Experiment} experiment @param {Catalog} catalog */
function experimentCard(experiment, catalog) {
  const { id, name, runs, request, tags } = experiment;
  const href = `#/experiments/${id}`;
  const note = dotted(request.preset, plural(runs.length, "run"), protocolNote(runs), made(experiment));
  const tools = h("div", { class: "pills" }, tagLinks(tags), statusPill(experiment));
  return card(
    { title: h("a", { href }, name), note, tools, id: `experiment-${id}` },
    runsTable(runs.slice(0, RUNS_SHOWN), catalog),
    runs.length > RUNS_SHOWN && h("a", { href, class: "more" }, `See all ${runs.length} runs`),
  );
}

/** @param {ReplyOf<Operation<"get", "/health">>} health */
const workersCard = ({ workers, queued }) =>
  card(
    { title: "Workers", id: "workers" },
    workers.length
      ? h("ul", { class: "workers" }, workers.map(workerItem))
      : note("None yet. One takes a few seconds to start; to add one, run ", h("code", {}, "retentia worker"), "."),
    queued > 0 && h("p", { class: "queue" }, `${plural(queued, "job")} waiting`),
  );

/** @param {Api["Worker"]} worker */
function workerItem({ host, devices, slots, busy, plugins, plugin_failures }) {
  const bars = Array.from({ length: slots }, (_, slot) => h("span", { class: slot < busy && "busy" }));
  return h(
    "li",
    {},
    h("strong", {}, host),
    note(devices.flatMap(({ name, problem }) => (problem ? [] : name)).join(", ")),
    devices.map(({ name, problem }) => problem && notice("warning", `${name} is not used: ${problem}`)),
    h("div", { class: "slots" }, bars),
    note(`${busy} of ${plural(slots, "slot")} busy`),
    plugins.length > 0 && note(`Plug-ins: ${plugins.map((key) => key.split(":")[1]).join(", ")}`),
    plugin_failures.map(pluginFailure),
  );
}
