// The chosen state's distribution, and its samples in order.
/* exported stateName, timeKinds, samplesPanel */

/**
 * @param {Sweep} sweep
 * @param {State} state
 * @param {number[]} shown The dimensions to name.
 */
function stateName({ dimensions }, state, shown) {
  const names = shown.map((index) => {
    const { name, labels } = dimensions[index];
    return (index < dimensions.length - 2 ? `${name}=` : "") + labels[state.at[index]];
  });
  return names.join(" · ");
}

/** @param {State[]} states */
function timeKinds(states) {
  return ["cold", "host", "hot", "graph", "loop", "sustained"].filter((kind) => states.some((state) => state.times[kind]));
}

/**
 * @param {HTMLElement} parent
 * @param {Timed} timed
 */
function drawSamples(parent, { histogram, trace, time_s, statistic, count }) {
  if (!histogram || !trace) {
    parent.append(element("p", "faint", "The file holds no samples of this time."));
    return;
  }
  /** @param {number} seconds */
  const format = (seconds) => formatTime(seconds, 7);
  const { first_centre_s, width_s, counts, outliers } = histogram;
  const bars = counts.map((y, index) => {
    const x = first_centre_s + index * width_s;
    return { x, y, tip: `${y} near ${formatTime(x, 5)}` };
  });
  const margin = Math.max(1, (8 - counts.length) / 2) * width_s;
  chart(parent, {
    title: "Distribution",
    remark: `${count} samples` + (outliers ? `, ${outliers} too far out to draw` : ""),
    height: 180,
    x: { range: [first_centre_s - margin, bars[bars.length - 1].x + margin], format },
    y: { range: [0, Math.max(...counts) * 1.05], format: String, isWhole: true },
    series: [{ points: bars, colour: "series-0", shape: "bars" }],
    rules: [{ x: time_s, label: `${statistic} ${formatTime(time_s)}` }],
  });

  const { stride, values_ns } = trace;
  const [low, high] = extent([first_centre_s - width_s / 2, bars[bars.length - 1].x + width_s / 2], false, 0.1);
  const points = values_ns.map((ns, index) => ({ x: 1 + index * stride, y: ns / 1e9 }));
  // Drawn to scale, one spike would flatten any drift in the rest.
  const pinned = points
    .filter(({ y }) => y < low || y > high)
    .map(({ x, y }) => ({ x, y: Math.max(low, Math.min(high, y)), tip: formatTime(y) }));
  const remarks = [stride > 1 ? `one of every ${stride}` : "", pinned.length > 0 ? "outliers are at the edge" : ""];
  chart(parent, {
    title: "Samples in order",
    remark: remarks.filter(Boolean).join(", "),
    height: 180,
    x: { range: [0, points[points.length - 1].x * 1.01 + 1], format: String, isWhole: true },
    y: { range: extent([Math.max(0, low), high], false, 0.03), format },
    series: [
      { points: points.filter(({ y }) => y >= low && y <= high), colour: "series-0", shape: "specks" },
      { points: pinned, colour: "bad", shape: "specks" },
    ],
    rules: [{ y: time_s, label: "" }],
  });
}

/**
 * Makes the rows of a benchmark's tables choose the state whose samples are shown under them.
 * @param {HTMLElement} section
 * @param {Sweep} sweep
 * @returns {(position: number) => void} Chooses a state.
 */
function samplesPanel(section, sweep) {
  if (!sweep.states.some(({ times }) => Object.values(times).some((timed) => timed?.trace))) return () => {};
  const panel = element("div", "samples");
  const rows = new Map(all(section, "tr[data-state]").map((row) => [Number(row.dataset.state), row]));
  let [kind, current] = ["", /** @type {HTMLElement | undefined} */ (undefined)];

  /** @param {number} position */
  const choose = (position) => {
    const state = sweep.states[position];
    current?.removeAttribute("aria-current");
    current = rows.get(position);
    current?.setAttribute("aria-current", "true");
    current?.closest(".sheet")?.append(panel);
    const kinds = timeKinds([state]);
    const charts = element("div", "charts");
    /** @param {number} index */
    const draw = (index) => {
      const timed = state.times[(kind = kinds[index])];
      clearCharts(charts);
      if (timed) drawSamples(charts, timed);
    };
    const first = Math.max(0, kinds.indexOf(kind));
    const axes = [...sweep.dimensions.keys()].slice(0, -2);
    const title = element("h4", "", stateName(sweep, state, axes) || "Samples");
    const hint = sweep.states.length > 1 ? "Choose a row or a point to see another state." : "";
    const notes = state.notes.map((note) => element("p", "doubtful", note));
    clearCharts(panel);
    panel.append(element("div", "controls", title, tabs("Time", kinds, first, draw), hint), charts, ...notes);
    draw(first);
  };

  for (const [position, row] of rows) {
    row.tabIndex = 0;
    row.onclick = () => choose(position);
    row.onkeydown = (event) => {
      if (event.key === "Enter") choose(position);
    };
  }
  choose(Math.max(0, sweep.states.findIndex((state) => timeKinds([state]).length > 0)));
  return (position) => {
    choose(position);
    panel.scrollIntoView({ block: "nearest" });
  };
}
