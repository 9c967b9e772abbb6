import { byId, mount } from "./lib/dom.js";
import { startRouter } from "./lib/router.js";
import { watchSession } from "./lib/session.js";
import { startTheme } from "./lib/theme.js";
import { accountPage } from "./pages/accounts/account.js";
import { loginPage } from "./pages/accounts/login.js";
import { webhooksPage } from "./pages/accounts/webhooks.js";
import { analysisPage } from "./pages/analyses/analysis.js";
import { additionsView } from "./pages/datasets/additions.js";
import { datasetPage } from "./pages/datasets/dataset.js";
import { datasetsPage } from "./pages/datasets/list.js";
import { comparePage } from "./pages/experiments/compare.js";
import { experimentPage } from "./pages/experiments/experiment.js";
import { experimentsPage } from "./pages/experiments/list.js";
import { launchPage } from "./pages/launch/launch.js";
import { modelsPage } from "./pages/models/list.js";
import { modelPage } from "./pages/models/model.js";
import { runPage } from "./pages/runs/run.js";
import { outcomeView } from "./ui/components.js";

const ROUTES = {
  "/": experimentsPage,
  "/new": launchPage,
  "/experiments/(?<id>\\w+)": experimentPage,
  "/compare": comparePage,
  "/runs/(?<id>\\w+)": runPage,
  "/runs/(?<id>\\w+)/(?<kind>[\\w-]+)": analysisPage,
  "/models": modelsPage,
  "/models/(?<id>[^/]+)(?:/(?<tab>\\w+))?": modelPage,
  "/datasets": datasetsPage,
  "/datasets/(?<id>\\w+)": datasetPage,
  "/account": accountPage,
  "/webhooks": webhooksPage,
};

startTheme();
mount(byId("additions"), additionsView);
mount(byId("outcome"), outcomeView);
startRouter(ROUTES, loginPage);
watchSession(); // Opens the first page, once it knows the user.
