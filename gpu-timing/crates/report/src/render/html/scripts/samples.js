// One time's distribution and its samples in order: one state's, or the old and the new side's on the same scales.
/* exported drawSamples, OLD_LOOK, NEW_LOOK */

/**
 * @typedef {object} Sampled
 * @property {string} side `old`, `new`, or empty outside a comparison.
 * @property {Look} look
 * @property {number} time_s
 * @property {Timed} [timed] Absent if only the comparison knows the time.
 *
 * @typedef {Sampled & { timed: Timed, histogram: Histogram, trace: Trace }} Drawable
 */

/** @type {Look} */
const OLD_LOOK = { colour: "series-1", dash: [5, 4] };
/** @type {Look} */
const NEW_LOOK = { colour: "series-0" };

/** @param {number} seconds */
const formatTick = (seconds) => formatTime(seconds, 7);

/**
 * The times that a histogram's bars cover.
 * @param {Histogram} histogram
 */
function covered({ first_centre_s, width_s, counts }) {
  return [first_centre_s - width_s / 2, first_centre_s + (counts.length - 0.5) * width_s];
}

/**
 * @param {HTMLElement} parent
 * @param {Sampled[]} sides
 * @param {Drawable[]} drawable
 */
function drawDistribution(parent, sides, drawable) {
  // Two sides have other counts and other bins, so their heights cannot be compared.
  const isScaled = drawable.length > 1;
  const series = drawable.map(({ side, look, histogram: { first_centre_s, width_s, counts } }) => {
    const points = counts.map((count, index) => {
      const x = first_centre_s + index * width_s;
      return { x, y: isScaled ? count / Math.max(...counts) : count, tip: `${side && `${side}: `}${count} near ${formatTime(x, 5)}` };
    });
    return /** @type {Series} */ ({ ...look, points, shape: "bins", binWidth: width_s });
  });
  const ends = drawable.flatMap(({ histogram }) => {
    const [[low, high], room] = [covered(histogram), Math.max(0, 7 - histogram.counts.length) / 2];
    return [low - room * histogram.width_s, high + room * histogram.width_s];
  });
  const outliers = drawable.reduce((sum, { histogram }) => sum + histogram.outliers, 0);
  const remark = isScaled ? "each side to its own height" : `${drawable[0].timed.count} samples`;
  const top = Math.max(...series.flatMap(({ points }) => points.map(({ y }) => y)));
  chart(parent, {
    title: "Distribution",
    remark: remark + (outliers ? `, ${outliers} too far out to draw` : ""),
    height: 180,
    x: { range: extent([...ends, ...sides.map(({ time_s }) => time_s)], false, 0.03), format: formatTick },
    y: { range: [0, top * 1.05], format: String, isWhole: true, ...(isScaled ? { ticks: [] } : {}) },
    series,
    rules: sides.map(({ side, look, time_s, timed }) => {
      return { x: time_s, label: `${side || timed?.statistic} ${formatTime(time_s)}`, colour: side && look.colour };
    }),
  });
}

/**
 * @param {HTMLElement} parent
 * @param {Sampled[]} sides
 * @param {Drawable[]} drawable
 */
function drawInOrder(parent, sides, drawable) {
  const [low, high] = extent([...drawable.flatMap(({ histogram }) => covered(histogram)), ...sides.map(({ time_s }) => time_s)], false, 0.1);
  /** @type {Series[][]} */
  const [inside, pinned] = [[], []];
  for (const { side, look, trace } of drawable) {
    const points = trace.values_ns.map((ns, index) => ({ x: 1 + index * trace.stride, y: ns / 1e9 }));
    inside.push({ colour: look.colour, shape: "specks", points: points.filter(({ y }) => y >= low && y <= high) });
    // Drawn to scale, one spike would flatten any drift in the rest.
    const outliers = points
      .filter(({ y }) => y < low || y > high)
      .map(({ x, y }) => ({ x, y: Math.max(low, Math.min(high, y)), tip: `${side && `${side}: `}${formatTime(y)}` }));
    pinned.push({ colour: drawable.length > 1 ? look.colour : "bad", shape: "specks", points: outliers });
  }
  const strides = [...new Set(drawable.map(({ trace }) => trace.stride))];
  const last = Math.max(...drawable.map(({ trace }) => 1 + (trace.values_ns.length - 1) * trace.stride));
  const processStarts = drawable.flatMap(({ side, look, timed: { processes } }) => {
    let x = 0.5;
    return processes.slice(0, -1).map(([count]) => ({ x: (x += count), label: "", colour: side && look.colour }));
  });
  const remarks = [
    processStarts.length > 0 ? "upright lines part the processes" : "",
    strides.some((stride) => stride > 1) ? `one of every ${strides.join(" and ")}` : "",
    pinned.some(({ points }) => points.length > 0) ? "outliers are at the edge" : "",
  ];
  chart(parent, {
    title: "Samples in order",
    remark: remarks.filter(Boolean).join(", "),
    height: 180,
    x: { range: [0, last * 1.01 + 1], format: String, isWhole: true },
    y: { range: extent([Math.max(0, low), high], false, 0.03), format: formatTick },
    series: [...inside, ...pinned],
    rules: [...processStarts, ...sides.map(({ side, look, time_s }) => ({ y: time_s, label: "", colour: side && look.colour }))],
  });
}

/**
 * @param {HTMLElement} parent
 * @param {Sampled[]} sides
 */
function drawSamples(parent, sides) {
  const drawable = sides.flatMap(({ timed, ...side }) => {
    return timed?.histogram && timed.trace ? [{ ...side, timed, histogram: timed.histogram, trace: timed.trace }] : [];
  });
  if (drawable.length === 0) return;
  const charts = parent.appendChild(element("div", "charts"));
  drawDistribution(charts, sides, drawable);
  drawInOrder(charts, sides, drawable);
}
