import { remember, remembered } from "../../lib/address.js";
import { ApiError, get } from "../../lib/api.js";
import { loadPlotly } from "../../charts/plot.js";
import { card, emptyState, setTitle } from "../../ui/components.js";
import { fill, h, refill } from "../../lib/dom.js";
import { plural, when } from "../../lib/format.js";
import { measureSwitch } from "../../lib/measures.js";
import { Results } from "./results.js";

const LISTED = 50;

/** @type {Mount} */
export async function mountCompare(root, params, signal) {
  setTitle("Compare");
  /** @type {[{items: Experiment[]}, Catalog, unknown]} */
  const [{ items }, catalog] = await Promise.all([get(`/experiments?limit=${LISTED}`), get("/catalog"), loadPlotly()]);
  if (signal.aborted) return;
  const chosen = new Set(params.ids?.split(",").filter(Boolean));
  const results = new Results(catalog, signal, { withOptions: true });
  const protocols = h("div", {});
  const shown = h(
    "div",
    { class: "stack" },
    results.element,
    results.trialsCard,
    h("div", { class: "pairs" }, results.timeCard, results.sweepCard),
  );
  const nothing = emptyState(
    "Nothing chosen yet",
    items.length ? "Tick experiments above, or open one and tick single runs." : "Launch an experiment first.",
  );

  /** @param {string} id @param {Child} text */
  function tick(id, text) {
    const box = h("input", { type: "checkbox", checked: chosen.has(id) });
    box.addEventListener("change", () => {
      chosen[box.checked ? "add" : "delete"](id);
      remember({ ids: [...chosen].join() || undefined });
      show();
    });
    return h("label", { class: "tick" }, box, text);
  }

  const picker = items.map(({ id, name, runs, created_at }) =>
    h(
      "div",
      {},
      tick(id, h("strong", {}, name)),
      h(
        "details",
        { open: runs.some((run) => chosen.has(run.id)) },
        h("summary", { class: "note" }, `${plural(runs.length, "run")} · ${when(created_at)}`),
        runs.map((run) => tick(run.id, run.label)),
      ),
    ),
  );
  const note = "The options in which they differ are shown under each name.";
  fill(
    root,
    h("header", { class: "heading" }, h("h1", {}, "Compare"), protocols),
    items.length > 0 && card({ title: "Experiments and runs", note }, h("div", { class: "picker" }, picker)),
    nothing,
    shown,
  );

  async function show() {
    const ids = [...chosen].join();
    [nothing.hidden, shown.hidden] = [ids !== "", ids === ""];
    try {
      if (ids) await results.show("/comparison", { ids, protocol: remembered().protocol }, Date.now());
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
      fill(nothing, h("h2", {}, "All that was chosen has been deleted"), h("p", {}, "Tick others above."));
      chosen.clear();
      return show();
    }
    const { table } = results;
    const choose = (/** @type {string} */ protocol) => (remember({ protocol }), show());
    refill(protocols, [ids, table?.protocols, table?.protocol], () =>
      ids && table?.protocols.length ? measureSwitch(catalog, table.protocols, table.protocol, choose) : null,
    );
  }
  for (const type of ["focus", "reconnected"]) addEventListener(type, show, { signal });
  await show();
}
