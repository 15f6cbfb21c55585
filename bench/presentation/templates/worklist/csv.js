// CSV export. Control characters are already escaped in the page's data.

/** Quote `value`, and prefix a spreadsheet formula with an apostrophe. */
function formatCsvField(value) {
  const text = String(value ?? "").replace(/^(?!-[\d.]+$) *[=+\-@]/, "'$&");
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Download `rows`. `columns` are pairs of a name and a function from a row to its value. */
function saveAsCsv(filename, columns, rows) {
  const table = [columns.map(([name]) => name), ...rows.map((row) => columns.map(([, getValue]) => getValue(row)))];
  const lines = table.map((cells) => `${cells.map(formatCsvField).join(",")}\r\n`);
  const byteOrderMark = "\ufeff"; // without it, Excel does not read the file as UTF-8
  const href = URL.createObjectURL(new Blob([byteOrderMark, lines.join("")], { type: "text/csv" }));
  createElement("a", { href, download: filename }).click();
}
