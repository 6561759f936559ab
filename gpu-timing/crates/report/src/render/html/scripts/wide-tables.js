// A table that is larger than its box says how much more there is, and keeps its rows' names in view.
/* exported fitTable */

/** Pinned columns wrap to take no more than this share of the box. */
const PINNED_SHARE = 0.46;
const NARROWEST_PINNED_PX = 56;

/**
 * The greatest width for any one column at which all fit in `room`.
 * @param {number[]} widths
 * @param {number} room
 */
function widestFitting(widths, room) {
  const rising = [...widths].sort((a, b) => a - b);
  for (const [index, width] of rising.entries()) {
    const even = room / (rising.length - index);
    if (width > even) return Math.max(NARROWEST_PINNED_PX, even);
    room -= width;
  }
  return Infinity;
}

/**
 * @param {HTMLElement} box
 * @param {HTMLTableElement} table
 */
function pinKeys(box, table) {
  for (const cell of all(table, ".pinned")) {
    cell.classList.remove("pinned", "wrapped", "last");
    cell.removeAttribute("style");
  }
  if (box.scrollWidth <= box.clientWidth) return;
  const widths = all(table, "th.key").map((heading) => heading.getBoundingClientRect().width);
  const widest = widestFitting(widths, box.clientWidth * PINNED_SHARE);
  // Of very many keys only the first are pinned, or there would be no room for the values.
  const room = box.clientWidth * PINNED_SHARE + NARROWEST_PINNED_PX;
  let left = 0;
  for (const [column, natural] of widths.entries()) {
    const width = Math.min(natural, widest);
    const isLast = column === widths.length - 1 || left + width + Math.min(widths[column + 1], widest) > room;
    for (const { cells } of table.rows) {
      cells[column].classList.add("pinned", ...(width < natural ? ["wrapped"] : []), ...(isLast ? ["last"] : []));
      cells[column].style.cssText = `left: ${left}px; --width: ${width}px`;
    }
    left += width;
    if (isLast) break;
  }
}

/** @param {HTMLElement} box */
function fitTable(box) {
  const table = /** @type {HTMLTableElement} */ (box.firstElementChild);
  const [back, down, forth] = [0, 1, 2].map(() => element("button", ""));
  const cue = element("div", "cue", back, down, forth);
  box.before(cue);
  const start = () => (all(table, "th.pinned").at(-1)?.getBoundingClientRect().right ?? box.getBoundingClientRect().left);
  const end = () => box.getBoundingClientRect().left + box.clientLeft + box.clientWidth;
  const step = () => Math.max(40, (end() - start()) * 0.8);
  back.onclick = () => box.scrollBy({ left: -step() });
  forth.onclick = () => box.scrollBy({ left: step() });
  down.onclick = () => box.scrollBy({ top: box.clientHeight * 0.7 });

  const count = () => {
    const columns = all(table, "th:not(.pinned)").map((heading) => heading.getBoundingClientRect());
    const [left, right, bottom] = [start() - 2, end() + 2, box.getBoundingClientRect().bottom + 2];
    /** @type {(button: HTMLElement, more: number, noun: string, arrow: string) => void} */
    const show = (button, more, noun, arrow) => {
      button.textContent = `${more} more ${noun}${more === 1 ? "" : "s"} ${arrow}`;
      button.hidden = more === 0;
    };
    show(back, columns.filter((column) => column.left < left).length, "column", "←");
    show(forth, columns.filter((column) => column.right > right).length, "column", "→");
    show(down, [...table.rows].filter((row) => row.getBoundingClientRect().bottom > bottom).length, "row", "↓");
  };
  let fitted = NaN;
  const fit = () => {
    // A phone's address bar changes the window's height at every scroll.
    if (box.offsetWidth === fitted) return;
    fitted = box.offsetWidth;
    pinKeys(box, table);
    cue.hidden = box.scrollWidth <= box.clientWidth && box.scrollHeight <= box.clientHeight;
    count();
  };
  box.onscroll = count;
  // A sort's arrow widens its column.
  table.tHead?.addEventListener("click", () => {
    fitted = NaN;
    fit();
  });
  addEventListener("resize", fit);
  fit();
}
