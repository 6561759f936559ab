// Links to rows. An address such as `#state-0-3/hot` names a benchmark, a state and a time, so Back and Copy work.
/* exported goTo, followLinks, revealRow */

/**
 * @param {string} target A row's id.
 * @param {string} [time]
 */
function goTo(target, time) {
  const hash = `#${target}${time ? `/${time}` : ""}`;
  if (location.hash === hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = hash;
}

/**
 * Scrolls the row's table, and not the page.
 * @param {HTMLElement} row
 */
function revealRow(row) {
  const box = /** @type {HTMLElement} */ (row.closest(".scroll"));
  const [inner, outer] = [row.getBoundingClientRect(), box.getBoundingClientRect()];
  const isHidden = inner.top < outer.top + all(box, "th")[0].offsetHeight || inner.bottom > outer.bottom;
  if (isHidden) box.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
}

/** @param {(benchmark: number, position: number, time?: string) => void} showState */
function followLinks(showState) {
  const follow = () => {
    const [id, time] = location.hash.slice(1).split("/");
    const target = document.getElementById(id);
    const [kind, benchmark, position] = id.split("-");
    if (!target) return;
    if (kind === "state") showState(Number(benchmark), Number(position), time);
    if (kind === "region") {
      all(document, ".tree [aria-current]").forEach((other) => other.removeAttribute("aria-current"));
      target.ariaCurrent = "true";
      target.scrollIntoView({ block: "center" });
    }
    target.querySelector(":scope > details")?.setAttribute("open", "");
  };
  for (const link of all(document, 'a[href^="#"]')) {
    const target = String(link.getAttribute("href")).slice(1);
    link.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.stopPropagation();
      if (link.dataset.time) event.preventDefault();
      goTo(target, link.dataset.time);
    };
  }
  for (const link of all(document, "#comparison td a")) {
    link.tabIndex = -1;
    makeChoosable(/** @type {HTMLElement} */ (link.closest("tr")), () => link.click());
  }
  addEventListener("hashchange", follow);
  follow();
}
