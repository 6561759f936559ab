// Sorting: up, down, and back to the first order. A tree sorts the rows inside each row, and a flat table is a tree of one level.
/* exported makeSortable */

/** @typedef {{ row: HTMLTableRowElement, inner: Branch[] }} Branch */

/** @param {HTMLTableSectionElement} body */
function branches(body) {
  /** @type {Branch[][]} */
  const levels = [[]];
  for (const row of body.rows) {
    levels.length = Math.min(levels.length, Number(row.dataset.depth ?? 0) + 1);
    /** @type {Branch} */
    const branch = { row, inner: [] };
    levels[levels.length - 1].push(branch);
    levels.push(branch.inner);
  }
  return levels[0];
}

const NATURAL_ORDER = new Intl.Collator("en", { numeric: true });

/** @param {HTMLTableElement} table */
function makeSortable(table) {
  const [headings, body] = [all(table, "th"), table.tBodies[0]];
  const unsorted = branches(body);
  headings.forEach((heading, column) => {
    heading.onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : heading.ariaSort ? 0 : 1;
      headings.forEach((other) => (other.ariaSort = null));
      heading.ariaSort = ["descending", null, "ascending"][sign + 1];
      const isText = heading.classList.contains("text");
      /** @type {(level: Branch[]) => HTMLTableRowElement[]} */
      const sorted = (level) =>
        level
          .map((branch) => {
            const text = branch.row.cells[column].textContent ?? "";
            const number = isText ? 0 : magnitude(text);
            return { branch, text: isText ? text : "", number, isBlank: text === "" || Number.isNaN(number) };
          })
          // Rows with no value go last, in either direction.
          .sort((a, b) => sign && (+a.isBlank - +b.isBlank || sign * (a.number - b.number || NATURAL_ORDER.compare(a.text, b.text))))
          .flatMap(({ branch }) => [branch.row, ...sorted(branch.inner)]);
      const rows = sorted(unsorted);
      body.replaceChildren();
      rows.forEach((row) => body.append(row));
    };
  });
}
