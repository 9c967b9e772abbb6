import { h } from "../../lib/dom.js";
import { partsOf } from "../../lib/parts.js";

/** @param {Run} run @param {Catalog} catalog @param {string} current */
export function runTabs({ id, modality }, catalog, current) {
  const analyses = partsOf(catalog, "analysis").filter(({ facts }) => (facts.modality ?? modality) === modality);
  const links = [{ name: "", title: "Training" }, ...analyses].map(({ name, title }) =>
    h("a", { href: `#/runs/${id}${name && `/${name}`}`, "aria-current": name === current && "page" }, title),
  );
  return h("nav", { class: "tabs", "aria-label": "This run" }, links);
}
