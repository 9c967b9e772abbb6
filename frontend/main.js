import { startRouter } from "./router.js";
import { startTheme } from "./theme.js";
import { mountAccount } from "./views/account.js";
import { mountCompare } from "./views/compare.js";
import { mountDataset } from "./views/dataset.js";
import { mountDatasets } from "./views/datasets.js";
import { mountExperiment } from "./views/experiment.js";
import { mountHome } from "./views/home.js";
import { mountInside } from "./views/inside.js";
import { mountModels } from "./views/models/list.js";
import { mountModel } from "./views/models/model.js";
import { mountNew } from "./views/new.js";
import { mountRun } from "./views/run.js";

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
