// The samples that a run keeps for replay, or makes up.
import { api } from "../../lib/api.js";
import { sampleCells, table, tableRow, windowOn } from "../../ui/components.js";
import { h } from "../../lib/dom.js";
import { dotted, plural } from "../../lib/format.js";

/** @typedef {(sample: StoredSample) => Child} Control Puts something to click on each sample. */

/** @param {string} run_id @param {string | null} strip */
const stripUrl = (run_id, strip) => api.url("/runs/{run_id}/thumbnails/{strip}", { run_id, strip: strip ?? "" });

/** The stored samples, by task. @param {string} runId @param {StoredTask[]} memory @param {Result} result @param {Control} [control] */
export function memoryGallery(runId, memory, result, control) {
  return memory.map((stored) => {
    // Just after an edit, the result still describes the memory as it was.
    const measured = result.memory[stored.task];
    const isCurrent =
      measured?.length === stored.count && stored.samples.every(({ index }, at) => index === measured[at]);
    const quality = isCurrent && result.memory_quality[stored.task];
    const facts = [
      plural(stored.count, "sample") +
        (stored.count > stored.samples.length ? `, the first ${stored.samples.length} shown` : ""),
      quality && `log-determinant ${quality.log_determinant.toFixed(1)}`,
      quality && `coverage ${quality.coverage.toFixed(2)}`,
      ...kindsOf(stored.samples),
    ];
    const heading = h(
      "h3",
      {},
      `Task ${stored.task + 1}: ${result.tasks[stored.task].name}`,
      h("span", { class: "note" }, dotted(...facts)),
    );
    return h("div", { class: "stored" }, heading, stored.count > 0 && samplesOf(runId, stored, control));
  });
}

/** How many there are of each note, by its first word. @param {StoredSample[]} samples */
function kindsOf(samples) {
  const kinds = samples.flatMap(({ note }) => note?.split(":")[0] ?? []).sort();
  return [...new Set(kinds)].map((kind) => `${kinds.filter((one) => one === kind).length} ${kind}`);
}

/** What a method makes up in place of a memory. @param {string} runId @param {GeneratedSamples[]} groups */
export function generatedGallery(runId, groups) {
  const shown = groups.map(({ title, share, count, strip }) => {
    const src = stripUrl(runId, strip);
    const pictures = Array.from({ length: strip ? count : 0 }, (_, place) => windowOn(src, place, count, title));
    const heading = h("h3", {}, title, h("span", { class: "note" }, `${(100 * share).toFixed(0)}% of the data`));
    return h("div", { class: "stored" }, heading, h("div", { class: "thumbnails" }, pictures));
  });
  return shown.length > 0 && h("div", { class: "generated" }, shown);
}

/** @param {string} runId @param {StoredTask} stored @param {Control} [control] */
export const samplesOf = (runId, stored, control) =>
  stored.columns ? rows(stored, stored.columns, control) : thumbnails(runId, stored, control);

/** All of a task's pictures are one strip. @param {string} runId @param {StoredTask} stored @param {Control} [control] */
function thumbnails(runId, { samples, strip }, control) {
  const src = stripUrl(runId, strip);
  const figures = samples.map((sample, place) => {
    const { index, id, label, radius, note } = sample;
    const picture = windowOn(src, place, samples.length, label);
    return h(
      "figure",
      { title: `${label}, sample ${id ?? index}${radius == null ? "" : `, noise radius ${radius.toPrecision(3)}`}` },
      control ? h("label", {}, picture, control(sample)) : picture,
      h(
        "figcaption",
        {},
        labelOf(sample),
        note && h("span", { class: "muted", title: note }, note),
        radius != null && h("span", { class: "muted" }, `r ${radius.toFixed(3)}`),
      ),
    );
  });
  return h("div", { class: "thumbnails" }, figures);
}

/** @param {StoredSample} sample */
const labelOf = ({ label, is_mislabelled }) =>
  is_mislabelled ? h("s", { class: "wrong", title: "A wrong label" }, label) : h("span", {}, label);

/** @param {StoredTask} stored @param {string[]} columns @param {Control} [control] */
function rows({ samples }, columns, control) {
  const noisy = samples[0].radius != null;
  const body = samples.map((sample) =>
    tableRow([
      h("th", {}, control?.(sample), labelOf(sample), sample.note && h("span", { class: "muted" }, ` ${sample.note}`)),
      h("td", { class: "muted" }, sample.id ?? sample.index),
      ...(noisy ? [sample.radius?.toFixed(3)] : []),
      ...sampleCells(sample.cells),
    ]),
  );
  return table(["Class", "Row", ...(noisy ? ["Noise radius"] : []), ...columns], body, "rows");
}
