// A chart's tooltip and clicks.
/* exported followPointer */

const REACH_PX = 30;
const MOST_TIPS = 8;

/**
 * Shows the tip of the point nearest to the pointer, and of those that overlap it. A click goes to the nearest.
 * @param {uPlot} plot
 * @param {HTMLElement} figure
 * @param {Series[]} series
 * @param {number[]} nudges
 */
function followPointer(plot, figure, series, nudges) {
  const tip = figure.appendChild(element("div", "tip"));
  tip.hidden = true;
  const marks = series.flatMap((owner, index) => owner.points.filter((it) => it.tip).map((point) => ({ point, owner, nudge: nudges[index] })));
  /** @param {MouseEvent} event */
  const near = (event) => {
    const area = plot.over.getBoundingClientRect();
    const placed = marks.map((mark) => {
      const [x, y] = [plot.valToPos(mark.point.x, "x"), plot.valToPos(mark.point.y, "y")];
      return { ...mark, x, y, distance: Math.hypot(area.left + x + mark.nudge - event.clientX, area.top + y - event.clientY) };
    });
    const [nearest] = placed.filter((mark) => mark.distance < REACH_PX).sort((a, b) => a.distance - b.distance);
    const others = placed.filter((mark) => nearest && mark.owner !== nearest.owner && Math.hypot(mark.x - nearest.x, mark.y - nearest.y) < OVERLAP_PX);
    return nearest ? [nearest, ...others] : [];
  };
  plot.over.onmousemove = (event) => {
    const found = near(event);
    const entries = found.slice(0, MOST_TIPS).map(({ point, owner }) => {
      return element("div", "", found.length > 1 ? swatch(owner) : "", point.tip ?? "");
    });
    tip.replaceChildren(...entries, found.length > MOST_TIPS ? `and ${found.length - MOST_TIPS} more` : "");
    tip.hidden = found.length === 0;
    const box = figure.getBoundingClientRect();
    tip.style.left = `${Math.max(0, Math.min(event.clientX - box.left + 12, box.width - tip.offsetWidth))}px`;
    tip.style.top = `${event.clientY - box.top + 16}px`;
    plot.over.style.cursor = found[0]?.point.onClick ? "pointer" : "";
  };
  plot.over.onmouseleave = () => (tip.hidden = true);
  plot.over.onclick = (event) => near(event)[0]?.point.onClick?.();
}
