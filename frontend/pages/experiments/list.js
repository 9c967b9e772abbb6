import { linkTo, remember, remembered } from "../../lib/address.js";
import { get, getAgain } from "../../lib/api.js";
import { loadPlotly } from "../../charts/plot.js";
import { card, emptyState, notice, pluginFailure, select, setTitle, statusPill } from "../../ui/components.js";
import { fill, h, refill, sleep, throttled } from "../../lib/dom.js";
import { capitalised, made, plural } from "../../lib/format.js";
import { tagLinks } from "./description.js";
import { protocolNote, runsTable } from "./runs-table.js";

const PAGE = 10;
const RUNS_SHOWN = 8;
const FILTERS = ["q", "tag", "method", "data", "status"];
const STATUSES = ["queued", "running", "paused", "completed", "failed", "cancelled"];

/** @type {Mount} */
export async function mountHome(root, params, signal) {
  setTitle("Experiments");
  let offset = Math.max(0, parseInt(params.offset) || 0);
  const filters = () => Object.fromEntries(Object.entries(remembered()).filter(([key]) => FILTERS.includes(key)));
  const paths = () => [`/experiments?limit=${PAGE}&offset=${offset}&${new URLSearchParams(filters())}`, "/health"];
  const [catalog, ...first] = await Promise.all(["/catalog", ...paths()].map(get));
  const refresh = throttled(
    async () => {
      const replies = await Promise.all(paths().map((path) => getAgain(path, signal)));
      if (replies.every(Boolean)) show(replies);
    },
    200,
    signal,
  );
  const search = searchBar(params, catalog, (key, text) => {
    offset = 0;
    remember({ [key]: text || undefined, offset: undefined });
    refresh();
  });
  const list = h("div", { class: "stack" });
  const pager = h("nav", { class: "actions", "aria-label": "Pages" });
  const machines = h("div", {});
  const aside = h("aside", {}, card({ title: "Workers", id: "workers" }, machines));
  fill(
    root,
    h("h1", {}, "Experiments"),
    h("div", { class: "with-aside" }, h("div", { class: "stack" }, search, list, pager), aside),
  );

  /** @param {any[]} replies */
  function show([page, health]) {
    /** @type {Experiment[]} */
    const items = page.items;
    const isFiltered = Object.keys(filters()).length > 0 || offset > 0;
    search.hidden &&= !(items.length || isFiltered);
    const pageAt = (/** @type {number} */ start) => linkTo("/", { ...filters(), offset: String(Math.max(0, start)) });
    refill(list, [isFiltered, items.map(({ id }) => id)], () =>
      items.length ? items.map(() => h("section", { class: "card" })) : isFiltered ? nothingFound() : nothingYet(),
    );
    items.forEach((item, index) => refill(list.children[index], item, () => experimentCard(item, catalog)));
    refill(pager, [page.total, offset, filters()], () => [
      offset > 0 && h("a", { class: "button", href: pageAt(offset - PAGE) }, "Newer"),
      offset + PAGE < page.total && h("a", { class: "button", href: pageAt(offset + PAGE) }, "Older"),
    ]);
    refill(machines, health, () => workers(health.workers, health.queued));
  }

  show(first);
  loadPlotly().catch(() => {}); // The next view most likely needs it, and will say so if it is missing.
  while ((await sleep(1500), !signal.aborted)) if (!document.hidden) refresh();
}

/** Hidden until there is something to search. @param {Record<string, string>} chosen @param {Catalog} catalog @param {(key: string, text: string) => void} choose */
function searchBar(chosen, catalog, choose) {
  /** @param {string} key @param {string} label */
  function box(key, label) {
    const input = h("input", {
      type: "search",
      value: chosen[key],
      placeholder: label,
      "aria-label": label,
      maxlength: 200,
    });
    input.addEventListener("input", () => choose(key, input.value));
    return input;
  }
  /** @param {string} key @param {string[][]} titles */
  const menu = (key, titles) =>
    select(capitalised(key), { "": "Any", ...Object.fromEntries(titles) }, chosen[key] ?? "", (text) =>
      choose(key, text),
    );
  return h(
    "div",
    { class: "search", role: "search", hidden: true },
    box("q", "Name, tags or notes"),
    box("data", "Data"),
    chosen.tag && box("tag", "Tag"),
    menu(
      "method",
      catalog.methods.map(({ name, title }) => [name, title]),
    ),
    menu(
      "status",
      STATUSES.map((status) => [status, capitalised(status)]),
    ),
  );
}

const nothingFound = () =>
  emptyState(
    "No experiment matches",
    "Try fewer words or filters.",
    h("a", { class: "button", href: "#/" }, "See all"),
  );

const nothingYet = () =>
  emptyState(
    "No experiments yet",
    "Pick a preset, tick the methods to compare, and watch them learn. The demo needs no data and no GPU.",
    h("a", { class: "button primary", href: "#/new" }, "Launch your first experiment"),
  );

/** @param {Experiment} experiment @param {Catalog} catalog */
function experimentCard(experiment, catalog) {
  const { id, name, runs, request } = experiment;
  const href = `#/experiments/${id}`;
  const facts = [request.preset, plural(runs.length, "run"), protocolNote(runs), made(experiment)];
  const words = [h("h2", {}, h("a", { href }, name)), h("p", { class: "note" }, facts.filter(Boolean).join(" · "))];
  return [
    h(
      "header",
      {},
      h("div", {}, words),
      h("div", { class: "pills" }, tagLinks(experiment.tags), statusPill(experiment)),
    ),
    runsTable(runs.slice(0, RUNS_SHOWN), catalog),
    runs.length > RUNS_SHOWN && h("a", { href, class: "more" }, `See all ${runs.length} runs`),
  ];
}

/** @param {TrainingWorker[]} alive @param {number} queued */
function workers(alive, queued) {
  const items = alive.map(({ host, devices, slots, busy, plugins, plugin_failures }) =>
    h(
      "li",
      {},
      h("strong", {}, host),
      h(
        "p",
        { class: "note" },
        devices
          .filter(({ problem }) => !problem)
          .map(({ name }) => name)
          .join(", "),
      ),
      devices.map(({ name, problem }) => problem && notice("warning", `${name} is not used: ${problem}`)),
      h(
        "div",
        { class: "slots" },
        Array.from({ length: slots }, (_, slot) => h("span", { class: slot < busy && "busy" })),
      ),
      h("p", { class: "note" }, `${busy} of ${plural(slots, "slot")} busy`),
      plugins.length > 0 &&
        h("p", { class: "note" }, `Plug-ins: ${plugins.map((key) => key.split(":")[1]).join(", ")}`),
      plugin_failures.map(pluginFailure),
    ),
  );
  const none = h(
    "p",
    { class: "note" },
    "None yet. One takes a few seconds to start; to add one, run ",
    h("code", {}, "retentia worker"),
    ".",
  );
  return [
    alive.length ? h("ul", { class: "workers" }, items) : none,
    queued > 0 && h("p", { class: "queue" }, `${plural(queued, "job")} waiting`),
  ];
}
