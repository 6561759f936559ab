// Brings the page to life.

/** Later benchmarks are drawn as they come into view, so that a page with hundreds opens at once. */
const DRAWN_AT_ONCE = 16;

/** @type {Plots} */
const plots = JSON.parse(document.getElementById("plots")?.textContent ?? "");

const sections = all(document, ".benchmark");
/** @type {Panels["show"][]} */
const showers = [];

/**
 * Draws a benchmark, unless that is done.
 * @param {number} index
 * @returns {Panels["show"]} Shows one of its states in its charts and its panel.
 */
function drawBenchmark(index) {
  if (showers[index]) return showers[index];
  const [section, sweep] = [sections[index], plots.sweeps[index]];
  all(section, ".scroll").forEach(fitTable);
  all(section, ".roofline").forEach((parent, sheet) => {
    const roofline = sweep.rooflines[sheet];
    if (roofline) drawRoofline(parent, roofline);
  });
  const panels = samplePanels(section, sweep, plots.findings.filter((finding) => finding.sweep === index));
  const turnTo = drawSweep(all(section, ".sweep")[0], sweep, panels);
  return (showers[index] = (position, kind) => {
    turnTo(position, kind);
    panels.show(position, kind);
  });
}

document.querySelectorAll("table").forEach(makeSortable);
all(document, "section:not(.benchmark) .scroll").forEach(fitTable);
all(document, ".changes").forEach((parent) => drawChanges(parent, plots.findings, plots.threshold ?? 0));
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      drawBenchmark(sections.findIndex((section) => section === target));
    }
  },
  { rootMargin: "0px 0px 600px" },
);
sections.forEach((section, index) => (index < DRAWN_AT_ONCE ? drawBenchmark(index) : watcher.observe(section)));
followLinks((index, position, kind) => {
  // The one above may come into view too, and would push the state down if it were drawn later.
  drawBenchmark(Math.max(0, index - 1));
  drawBenchmark(index)(position, kind);
});
