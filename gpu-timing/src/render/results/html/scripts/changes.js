// A comparison at a glance: every change with its interval, against the threshold.
/* exported drawChanges */

const VERDICT_COLOURS = { same: "faint", unsure: "doubtful", faster: "good", slower: "bad" };

/**
 * @param {HTMLElement} parent
 * @param {Change[]} changes
 * @param {number} threshold
 */
function drawChanges(parent, changes, threshold) {
  if (changes.length === 0) return;
  const ranked = [...changes].sort((a, b) => a.share - b.share).map((change, x) => ({ ...change, x }));
  const series = Object.entries(VERDICT_COLOURS).map(([name, hue]) => {
    const points = ranked
      .filter(({ verdict }) => verdict === name)
      .map(({ x, share, interval: [low, high], name: state, text }) => {
        return { x, y: share, interval: [low ?? -Infinity, high ?? Infinity], tip: `${state}\n${text}: ${name}` };
      });
    return /** @type {Series} */ ({ points, colour: hue, shape: "dots" });
  });
  /** @param {number} share */
  const format = (share) => `${share > 0 ? "+" : ""}${Number((share * 100).toPrecision(4))}%`;
  // One very wide interval must not flatten the rest, so it runs off the chart.
  const reach = 3 * threshold;
  const ends = ranked.flatMap(({ share, interval }) => interval.map((end) => Math.max(share - reach, Math.min(share + reach, end ?? share))));
  chart(parent, {
    title: "Change in each time",
    remark: "above zero is slower, and the dashes are the threshold",
    height: 240,
    x: { range: [-0.5 - ranked.length / 100, ranked.length * 1.01 - 0.5], ticks: [], format: String },
    y: { range: extent([-threshold, threshold, ...ends], false, 0.1), format },
    series,
    rules: [{ y: threshold, label: "" }, { y: -threshold, label: "" }],
  });
}
