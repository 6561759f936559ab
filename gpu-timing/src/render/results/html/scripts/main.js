// Brings the page to life.

/** Later benchmarks are drawn as they come into view, so that a page with hundreds opens at once. */
const DRAWN_AT_ONCE = 16;

/** @type {Plots} */
const plots = JSON.parse(document.getElementById("plots")?.textContent ?? "");

document.querySelectorAll("table").forEach(makeSortable);
all(document, ".changes").forEach((parent) => drawChanges(parent, plots.changes, plots.threshold ?? 0));
all(document, ".benchmark").forEach((section, index) => {
  const sweep = plots.sweeps[index];
  const draw = () => drawSweep(all(section, ".sweep")[0], sweep, samplesPanel(section, sweep));
  if (index < DRAWN_AT_ONCE) return draw();
  const watcher = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      watcher.disconnect();
      draw();
    },
    { rootMargin: "0px 0px 600px" },
  );
  watcher.observe(section);
});
