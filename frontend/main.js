import { startRouter } from "./router.js";
import { startTheme } from "./theme.js";
import { mountExperiment } from "./views/experiment.js";
import { mountHome } from "./views/home.js";
import { mountNew } from "./views/new.js";
import { mountRun } from "./views/run.js";

startTheme();
startRouter({
  "/": mountHome,
  "/new": mountNew,
  "/experiments/(?<id>\\w+)": mountExperiment,
  "/runs/(?<id>\\w+)": mountRun,
});
