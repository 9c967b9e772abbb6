// A model's page: what all its tabs share.
import { ApiError, get, getAgain } from "../../lib/api.js";
import { mayChange } from "../../lib/session.js";
import { loadPlotly } from "../../charts/plot.js";
import { emptyState, heading, notice, setTitle } from "../../ui/components.js";
import { confirmed } from "../../ui/dialogs.js";
import { fill, h, refill, throttled } from "../../lib/dom.js";
import { made, plural } from "../../lib/format.js";
import { deleteShown } from "../../lib/router.js";
import { batchDialog, settingsDialog } from "./dialogs.js";
import { heldTab } from "./memory.js";
import { jobsPanel } from "./jobs.js";
import { overviewTab } from "./versions.js";
import { teachTab } from "./teach.js";
import { useTab } from "./use.js";

/** @type {Record<string, [string, ModelTab]>} */
const TABS = {
  "": ["Versions", overviewTab],
  teach: ["Teach", teachTab],
  use: ["Use", useTab],
  memory: ["Memory", heldTab],
};

/** @type {Mount} */
export async function mountModel(root, { id, tab = "", ...params }, signal) {
  if (!Object.hasOwn(TABS, tab)) throw new ApiError(404, "There is no page at this address.");
  const path = `/models/${id}`;
  /** @type {[Model, unknown]} */
  let [model] = await Promise.all([get(path), loadPlotly()]);
  if (signal.aborted) return;
  const [top, feedback, empty] = [h("div"), h("div", { class: "stack" }), h("div", { class: "stack" })];
  const refresh = throttled(
    async () => {
      model = (await getAgain(path, signal)) ?? model;
      if (!signal.aborted) await show();
    },
    300,
    signal,
  );
  /** @type {ModelPage} */
  const page = {
    path,
    params,
    signal,
    refresh: refresh.now,
    async act(action) {
      fill(feedback);
      try {
        await action();
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        fill(feedback, notice("error", error.message));
        feedback.scrollIntoView({ block: "nearest" });
      }
      await refresh.now();
    },
  };
  const [jobs, content] = [jobsPanel(page), TABS[tab][1](page)];
  const links = Object.entries(TABS).map(([name, [title]]) =>
    h("a", { href: `#${path}${name && `/${name}`}`, "aria-current": name === tab && "page" }, title),
  );
  const addButton = () =>
    mayChange(model.owner) &&
    h("button", { class: "primary", onclick: () => page.act(() => batchDialog(model, page)) }, "Add a batch");

  async function remove() {
    const consequence = "Every version goes for good, and whatever calls it gets no more answers.";
    if (await confirmed(`Delete ${model.name}?`, consequence, "Delete model")) await deleteShown(path, "#/models");
  }

  async function show() {
    const { name, live, samples, labelled, classes, versions, is_busy } = model;
    setTitle(name);
    refill(top, [name, live, samples, labelled, classes], () =>
      heading(
        ["Models", "#/models"],
        [
          h("h1", {}, name),
          h("span", { class: `pill ${live ? "completed" : ""}` }, live ? `Version ${live} is live` : "Nothing is live"),
        ],
        [
          `${plural(samples, "sample")}, ${labelled.toLocaleString("en")} labelled`,
          `${classes.length} ${classes.length === 1 ? "class" : "classes"}`,
          `${model.spec.model.backbone}, ${model.spec.model.tuning === "frozen" ? "frozen" : `learning by ${model.spec.method.name}`}`,
          made(model),
        ].join(" · "),
        mayChange(model.owner) && [
          addButton(),
          h("button", { onclick: () => settingsDialog(model, page) }, "Settings"),
          h("button", { class: "danger", onclick: remove }, "Delete"),
        ],
      ),
    );
    const advice = `Give it ${model.modality === "tables" ? "a table" : "images"}, with all, some or no labels.`;
    refill(
      empty,
      !versions.length && !is_busy,
      () => !versions.length && !is_busy && emptyState("It has learned nothing yet", advice, addButton()),
    );
    content.element.hidden = !versions.length;
    await Promise.all([jobs.show(model), versions.length && content.show(model)]);
  }

  fill(
    root,
    top,
    h("nav", { class: "tabs", "aria-label": "This model" }, links),
    feedback,
    jobs.element,
    empty,
    content.element,
  );
  document.addEventListener("themechange", show, { signal });
  await show();
  // Now and then even when it is idle, since a program or another tab may change it.
  let ticks = 0;
  const timer = setInterval(() => (model.is_busy || ++ticks % 6 === 0) && !document.hidden && refresh(), 500);
  if (signal.aborted) clearInterval(timer);
  signal.addEventListener("abort", () => clearInterval(timer));
}
