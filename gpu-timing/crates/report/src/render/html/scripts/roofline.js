// Each kernel's rate of arithmetic against its operations for each byte of DRAM, under the device's peaks.
/* exported drawRoofline */

/**
 * @param {HTMLElement} parent
 * @param {Roofline} roofline
 */
function drawRoofline(parent, { bytes_per_second, points }) {
  const roofs = [...new Set(points.map(({ kind }) => kind))].map((kind, index) => {
    const own = points.filter((point) => point.kind === kind);
    return { kind, own, colour: `series-${index}`, peak: Math.max(...own.map((point) => point.peak_per_second)) };
  });
  const ridges = roofs.map(({ peak }) => peak / bytes_per_second);
  const [low, high] = extent([...points.map(({ per_byte }) => per_byte), ...ridges.flatMap((x) => [x / 4, x * 4])], true, 0.05);
  /** @type {Series[]} */
  const lines = roofs.map(({ colour: name, peak }, index) => {
    const corners = [low, ridges[index], high].map((x) => ({ x, y: Math.min(peak, x * bytes_per_second) }));
    return { colour: name, shape: "roof", points: corners };
  });
  // A series holds one point at each x, and two kernels may have the same.
  /** @type {Series[]} */
  const dots = roofs.flatMap(({ colour: name, own }) => {
    /** @type {Point[][]} */
    const layers = [];
    for (const { per_byte: x, per_second: y, tip } of own) {
      (layers.find((layer) => layer.every((point) => point.x !== x)) ?? layers[layers.push([]) - 1]).push({ x, y, tip });
    }
    return layers.map((layer) => ({ colour: name, shape: "dots", points: layer }));
  });
  const series = [...lines, ...dots];
  chart(parent, {
    title: "Roofline",
    remark: `the slope is DRAM's peak, ${formatRate(bytes_per_second, "B/s")}`,
    height: 300,
    x: { range: [low, high], isLog: true, format: (value) => String(Number(value.toPrecision(3))), title: "Operations for each byte of DRAM" },
    y: { range: extent(series.flatMap((it) => it.points.map(({ y }) => y)), true, 0.06), isLog: true, format: (rate) => formatRate(rate, "op/s") },
    series,
    rules: [],
  });
  const keys = roofs.map((roof) => element("span", "", swatch(roof), `${roof.kind}, peak ${formatRate(roof.peak, "op/s", 3)}`));
  parent.append(element("div", "legend", ...keys));
}
