// The methods, scores, analyses and other parts that the server knows, built in or from plug-ins.

/** @param {Catalog} catalog @param {string} kind */
export const partsOf = (catalog, kind) => catalog.parts.filter((part) => part.kind === kind);

/** A part, or undefined for a plug-in's that this server has never had. @param {Catalog} catalog @param {string} kind @param {string} name */
export const partNamed = (catalog, kind, name) => partsOf(catalog, kind).find((part) => part.name === name);

/** @param {Catalog} catalog @param {string} method @returns {string} */
export const methodColour = (catalog, method) => partNamed(catalog, "method", method)?.facts.colour ?? "#8a8f98";
