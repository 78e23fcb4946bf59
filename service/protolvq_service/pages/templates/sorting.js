// Cells are quoted, so a line break within quotes ends no record.
const RECORD = /(?:"[^"]*"|[^"\n])*\n/g;

function sortDownload(rows) {
  const link = document.getElementById("download");
  const [type, content] = link.getAttribute("href").split(",");
  const [header, ...records] = atob(content).match(RECORD);
  const shown = rows.map((row) => records[row.dataset.row]);
  link.href = `${type},${btoa([header, ...shown, ...records.slice(rows.length)].join(""))}`;
  rows.forEach((row, place) => (row.dataset.row = place));
}

document.addEventListener("click", (event) => {
  const heading = event.target.closest("th[aria-sort] button")?.parentElement;
  if (!heading) return;
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.querySelectorAll("[aria-sort]")) other.ariaSort = "none";
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const order = new Intl.Collator(undefined, { numeric: true }).compare;
  const compare = (a, b) => ("value" in a.dataset ? a.dataset.value - b.dataset.value : order(a.textContent, b.textContent));
  const rows = [...body.rows].sort((a, b) => sign * compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex]));
  body.append(...rows);
  sortDownload(rows);
});
