import { h } from "../dom.js";

const TABS = {
  "": "Training",
  map: "Map",
  selectors: "Selectors",
  transfer: "Unseen data",
  features: "Feature maps",
  landscape: "Loss landscape",
  cka: "CKA",
  export: "Take away",
};
const NEED_IMAGES = ["transfer", "features"];

/** @param {Run} run @param {string} current */
export function runTabs({ id, spec }, current) {
  const links = Object.entries(TABS)
    .filter(([kind]) => spec.model.backbone !== "mlp" || !NEED_IMAGES.includes(kind))
    .map(([kind, title]) =>
      h("a", { href: `#/runs/${id}${kind && `/${kind}`}`, "aria-current": kind === current && "page" }, title),
    );
  return h("nav", { class: "tabs", "aria-label": "This run" }, links);
}
