import { partNamed } from "./parts.js";

/** Every kind of score that a result holds. @param {Result} result @returns {Record<string, Scores>} */
export const scoresOf = (result) =>
  result.label_free
    ? { retrieval: result.label_free.retrieval }
    : { ...result.protocols, ...(result.roc_auc && { "roc-auc": result.roc_auc }) };

/** The headline: the run's protocol, unless no task has that score. @param {Result} result */
export function ownMeasure(result) {
  const scores = scoresOf(result);
  const defined = Object.keys(scores).filter((name) => scores[name].untrained.some((score) => score !== null));
  // Class-IL has no untrained floor, and is defined all the same.
  const isDefined = result.protocol === "within-task" ? defined.includes(result.protocol) : result.protocol in scores;
  return isDefined ? result.protocol : (defined[0] ?? Object.keys(scores)[0]);
}

/** What the headline score and the lowest floor are called. @param {string} measure */
export const namesUnder = (measure) =>
  ({ retrieval: { score: "Retrieval", lowest: "Chance" }, "roc-auc": { score: "ROC-AUC", lowest: "Chance" } })[
    measure
  ] ?? { score: "Acc", lowest: "Majority" };

/** @param {Catalog} catalog @param {string} measure @param {{scored_on: string, conditions?: Record<string, string>}} result */
export function measureNote(catalog, measure, result) {
  const meaning = partNamed(catalog, "score", measure)?.description.replace(/\.$/, "") || measure;
  return `On the ${result.scored_on} set: ${meaning}. ${result.conditions?.[measure] ?? ""}`.trim();
}

/** What the floor of the encoder before any training is called. @param {...({pretrained?: boolean} | null | undefined)} subjects */
export function floorName(...subjects) {
  const names = subjects.filter(Boolean).map((one) => (one?.pretrained ? "Pretrained" : "Untrained"));
  return [...new Set(names)].sort().join(" or ") || "Untrained";
}
