import { segmented } from "./components.js";

/** @type {Record<string, {title: string, meaning: string}>} */
const MEASURES = {
  "within-task": { title: "Within-task kNN", meaning: "kNN among each task's own training samples" },
  "all-seen": { title: "All-seen kNN", meaning: "kNN among the training samples of all tasks so far" },
  linear: { title: "Linear probe", meaning: "a linear probe over all classes so far" },
  "roc-auc": { title: "ROC-AUC", meaning: "ROC-AUC of the within-task kNN's votes" },
  retrieval: { title: "Retrieval", meaning: "how often an augmented view finds its original; there are no labels" },
};

/** Every kind of score that a result holds. @param {Result} result @returns {Record<string, Scores>} */
export const scoresOf = (result) =>
  result.label_free
    ? { retrieval: result.label_free.retrieval }
    : { ...result.protocols, ...(result.roc_auc && { "roc-auc": result.roc_auc }) };

/** @param {Result} result */
export const ownMeasure = (result) => (result.label_free ? "retrieval" : result.protocol);

/** What the headline score and the lowest floor are called. @param {string} measure */
export const namesUnder = (measure) =>
  measure === "retrieval" ? { score: "Retrieval", lowest: "Chance" } : { score: "Acc", lowest: "Majority" };

/** @param {string} measure */
export const measureTitle = (measure) => MEASURES[measure].title;

/** @param {string} measure @param {{scored_on: string}} result */
export const measureNote = (measure, result) => `On the ${result.scored_on} set, by ${MEASURES[measure].meaning}.`;

/** @param {string[]} measures @param {string} chosen @param {(measure: string) => void} choose */
export function measureSwitch(measures, chosen, choose) {
  return segmented("Protocol", Object.fromEntries(measures.map((name) => [name, measureTitle(name)])), chosen, choose);
}
