/** @param {number | null | undefined} value */
export const score = (value, digits = 2) => (value == null ? "–" : value.toFixed(digits));

/** @param {number | null | undefined} value */
export const signed = (value) => (value == null ? "–" : `${value <= -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`);

/** @param {number} value */
export const whole = (value) => Math.round(value).toLocaleString("en");

/** @param {number} count @param {string} noun */
export const plural = (count, noun, nouns = `${noun}s`) => `${whole(count)} ${count === 1 ? noun : nouns}`;

/** Facts on one line, without those that are empty. @param {unknown[]} facts */
export const dotted = (...facts) => facts.filter(Boolean).join(" · ");

/** @param {number} seconds */
export function duration(seconds) {
  const rounded = Math.round(seconds);
  if (rounded < 60) return `${rounded} s`;
  if (rounded < 3600) return `${Math.floor(rounded / 60)} min ${rounded % 60} s`;
  return `${Math.floor(rounded / 3600)} h ${Math.floor((rounded % 3600) / 60)} min`;
}

/** @param {number} bytes */
export const size = (bytes) =>
  bytes < 1e5
    ? `${Math.ceil(bytes / 1e3)} kB`
    : bytes < 1e9
      ? `${(bytes / 1e6).toFixed(1)} MB`
      : `${(bytes / 1e9).toFixed(2)} GB`;

/** @param {string} iso */
export const when = (iso) => new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** When something was made, and by whom. @param {{created_at: string, owner: string}} thing */
export const made = ({ created_at, owner }) => when(created_at) + (owner && `, by ${owner}`);

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The mean of the values that are known. @param {Row} values */
export function mean(values) {
  const known = values.filter((value) => value != null);
  return known.length ? known.reduce((sum, value) => sum + value, 0) / known.length : null;
}
