// Tables for a spreadsheet.

/** @typedef {string | number | boolean | null | undefined} Cell */

/** Text that a spreadsheet would run as a formula gets an apostrophe, as in the server's own files. @param {Cell} cell */
function written(cell) {
  if (typeof cell !== "string") return String(cell ?? "");
  return `"${/^(\s*[-+=@]|[\t\r])/.test(cell) ? "'" : ""}${cell.replaceAll('"', '""')}"`;
}

/** @param {string} name The file's. @param {Cell[][]} rows */
export function downloadCsv(name, rows) {
  const lines = rows.map((row) => `${row.map(written).join(",")}\r\n`);
  // Without the byte order mark, Excel does not take it for UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
