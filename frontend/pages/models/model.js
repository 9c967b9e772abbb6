// A model's page: what all its tabs share.
import { loadPlotly } from "../../charts/plot.js";
import { ApiError, api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { dotted, made, plural, whole } from "../../lib/format.js";
import { wordsFor } from "../../lib/modalities.js";
import { deleteShown } from "../../lib/router.js";
import { mayChange } from "../../lib/session.js";
import { actionButton, button, emptyState, heading, pill, setTitle, tabs } from "../../ui/components.js";
import { confirmed } from "../../ui/dialogs.js";
import { classesTab } from "./classes.js";
import { batchDialog, settingsDialog } from "./dialogs.js";
import { followingTab } from "./following.js";
import { jobsTab, jobsView } from "./jobs.js";
import { needPills } from "./list.js";
import { memoryTab } from "./memory.js";
import { reviewTab } from "./review/inbox.js";
import { UseTab } from "./use.js";
import { versionsTab } from "./versions.js";
import { watchTab } from "./watch.js";

/** @type {{name: string, title: string, open: () => ModelTab}[]} */
const TABS = [
  { name: "", title: "Versions", open: versionsTab },
  { name: "watch", title: "Watch", open: watchTab },
  { name: "review", title: "Review", open: reviewTab },
  { name: "classes", title: "Classes", open: classesTab },
  { name: "use", title: "Use", open: () => new UseTab() },
  { name: "memory", title: "Memory", open: memoryTab },
  { name: "follow", title: "Follow", open: followingTab },
  { name: "jobs", title: "Jobs", open: jobsTab },
];

/** @type {Page} */
export async function modelPage({ id, tab: current = "" }, visit) {
  const model_id = decodeURIComponent(id); // A folder that was copied into the home may have any name.
  const tab = TABS.find(({ name }) => name === current)?.open();
  if (!tab) throw new ApiError(404, "There is no page at this address.");
  const hasContent = (/** @type {Model} */ model) => model.versions.length > 0 || tab.needsNoVersion;
  async function load() {
    const model = await api.get("/models/{model_id}", { model_id });
    if (hasContent(model)) await tab?.load?.(model);
    return model;
  }
  // Also while it is idle, since a program or another tab may change it.
  const [watcher] = await Promise.all([
    visit.watch(load, { every: (model) => (model.is_busy ? 500 : 3000) }),
    loadPlotly(),
  ]);
  const titles = TABS.map(({ name, title }) => [name, title]);
  return () => {
    const model = watcher.value;
    const advice = `Give it ${wordsFor(model).wanted}, with all, some or no labels.`;
    return [
      modelHeading(model),
      tabs("This model", `/models/${id}`, titles, current),
      jobsView(model),
      hasContent(model)
        ? tab.view(model)
        : !model.is_busy && emptyState("It has learned nothing yet", advice, addButton(model)),
    ];
  };
}

/** @param {Model} model */
const addButton = (model) => mayChange(model.owner) && actionButton("Add a batch", () => batchDialog(model), "primary");

/** @param {Model} model */
function modelHeading(model) {
  const { name, live, samples, labelled, classes, spec } = model;
  setTitle(name);
  const note = dotted(
    `${plural(samples, "sample")}, ${whole(labelled)} labelled`,
    plural(classes.length, "class", "classes"),
    `${spec.model.backbone}, ${spec.model.tuning === "frozen" ? "frozen" : `learning by ${spec.method.name}`}`,
    made(model),
  );
  const actions = mayChange(model.owner) && [
    addButton(model),
    button("Settings", () => settingsDialog(model)),
    actionButton("Delete", () => remove(model), "danger"),
  ];
  const status = live ? pill(`Version ${live} is live`, "completed") : pill("Nothing is live");
  return heading({ crumb: ["Models", "#/models"], note, actions }, h("h1", {}, name), status, needPills(model));
}

/** @param {Model} model */
async function remove({ id: model_id, name }) {
  const consequence = "Every version goes for good, and whatever calls it gets no more answers.";
  if (await confirmed(`Delete ${name}?`, consequence, "Delete model"))
    await deleteShown(() => api.delete("/models/{model_id}", { model_id }), "#/models");
}
