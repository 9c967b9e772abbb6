import { API } from "../api.js";
import { table } from "../components.js";
import { h } from "../dom.js";
import { plural } from "../format.js";

/** The stored samples, by task. @param {string} runId @param {StoredTask[]} memory @param {Result} result */
export function memoryGallery(runId, memory, result) {
  return memory.map((stored) => {
    const quality = result.memory_quality[stored.task];
    const facts = [
      plural(stored.count, "sample") +
        (stored.count > stored.samples.length ? `, the first ${stored.samples.length} shown` : ""),
      quality && `log-determinant ${quality.log_determinant.toFixed(1)}`,
      quality && `coverage ${quality.coverage.toFixed(2)}`,
    ];
    const heading = h(
      "h3",
      {},
      `Task ${stored.task + 1}: ${result.tasks[stored.task].name}`,
      h("span", { class: "note" }, facts.filter(Boolean).join(" · ")),
    );
    return h(
      "div",
      { class: "stored" },
      heading,
      stored.columns ? rows(stored, stored.columns) : thumbnails(runId, stored),
    );
  });
}

/** All of a task's pictures are one strip, and each thumbnail a window on it. @param {string} runId @param {StoredTask} stored */
function thumbnails(runId, { samples, strip }) {
  const src = `${API}/runs/${runId}/thumbnails/${strip}`;
  const figures = samples.map(({ index, label, radius }, place) =>
    h(
      "figure",
      { title: `${label}, sample ${index}${radius == null ? "" : `, noise radius ${radius.toPrecision(3)}`}` },
      h("img", {
        src,
        alt: label,
        style: { "object-position": `${(100 * place) / Math.max(1, samples.length - 1)}% 0` },
      }),
      h(
        "figcaption",
        {},
        h("span", {}, label),
        radius != null && h("span", { class: "muted" }, `r ${radius.toFixed(3)}`),
      ),
    ),
  );
  return h("div", { class: "thumbnails" }, figures);
}

/** @param {StoredTask} stored @param {string[]} columns */
function rows({ samples }, columns) {
  const noisy = samples[0].radius != null;
  const body = samples.map(({ label, radius, cells }) =>
    h(
      "tr",
      {},
      h("th", {}, label),
      noisy && h("td", {}, radius?.toFixed(3)),
      cells?.map((cell) => h("td", {}, cell)),
    ),
  );
  return table(["Class", ...(noisy ? ["Noise radius"] : []), ...columns], body, "rows");
}
