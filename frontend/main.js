import { startRouter } from "./lib/router.js";
import { startTheme } from "./lib/theme.js";
import { mountAccount } from "./pages/accounts/account.js";
import { mountCompare } from "./pages/experiments/compare.js";
import { mountDataset } from "./pages/datasets/dataset.js";
import { mountDatasets } from "./pages/datasets/list.js";
import { mountExperiment } from "./pages/experiments/experiment.js";
import { mountHome } from "./pages/experiments/list.js";
import { mountInside } from "./pages/analyses/analysis.js";
import { mountModels } from "./pages/models/list.js";
import { mountModel } from "./pages/models/model.js";
import { mountNew } from "./pages/launch/launch.js";
import { mountRun } from "./pages/runs/run.js";

startTheme();
startRouter({
  "/": mountHome,
  "/new": mountNew,
  "/experiments/(?<id>\\w+)": mountExperiment,
  "/runs/(?<id>\\w+)": mountRun,
  "/runs/(?<id>\\w+)/(?<kind>[\\w-]+)": mountInside,
  "/models": mountModels,
  "/models/(?<id>[\\w.-]+)(?:/(?<tab>\\w+))?": mountModel,
  "/account": mountAccount,
  "/compare": mountCompare,
  "/datasets": mountDatasets,
  "/datasets/(?<id>\\w+)": mountDataset,
});
