// The methods, scores, analyses and other parts that the server knows, built in or from plug-ins.

/** @param {Catalog} catalog @param {string} kind */
export const partsOf = (catalog, kind) => catalog.parts.filter((part) => part.kind === kind);

/** A part, or undefined for a plug-in's that this server has never had. @param {Catalog} catalog @param {string} kind @param {string} name */
export const partNamed = (catalog, kind, name) => partsOf(catalog, kind).find((part) => part.name === name);

/** @param {Catalog} catalog @param {string} method @returns {string} */
export const methodColour = (catalog, method) => partNamed(catalog, "method", method)?.facts.colour ?? "#8a8f98";

/** The option that names a run's part of each kind, but for the method. Its own options are then KIND.OPTION. */
export const CHOSEN_BY = {
  objective: "objective.name",
  selector: "method.selector",
  backbone: "model.backbone",
  source: "data.source",
  score: "evaluation.protocol",
};

/** The part that a value of model.backbone stands for. @param {Catalog} catalog @param {string} name */
export const backboneOf = (catalog, name) =>
  partNamed(catalog, "backbone", name.split("/")[0])?.name ?? (/\/|\.safetensors$/.test(name) ? "local" : name);
