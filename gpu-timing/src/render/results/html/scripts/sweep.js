// A benchmark's time and throughput against one of its dimensions, with a series for each point of the others.
/* exported drawSweep */

/**
 * @typedef {object} View
 * @property {number} x The dimension along the bottom.
 * @property {Map<number, number>} held The dimensions that are held at one position.
 * @property {string} kind
 * @property {string} unit
 * @property {boolean | null} isLog Null lets each chart's range decide.
 *
 * @typedef {{ name: string, hue: number, colour: string, dash?: number[], positions: number[] }} Line
 */

const COLOURS = 8;
const DASHES = [undefined, [5, 4], [1.5, 3]];
/** @type {Record<string, string>} */
const RATE_NAMES = { "B/s": "bytes", "FLOP/s": "FLOP", "items/s": "items" };

/**
 * @param {Sweep} sweep
 * @param {number} x
 * @returns The dimensions that tell series apart. An axis that is zipped with `x` does not.
 */
function otherDimensions({ dimensions, states }, x) {
  return [...dimensions.keys()].filter(
    (other) => new Set(states.map(({ at }) => `${at[x]} ${at[other]}`)).size > dimensions[x].labels.length,
  );
}

/**
 * @param {Sweep} sweep
 * @param {Pick<View, "x" | "held">} view
 * @returns {Line[]}
 */
function lines(sweep, { x, held }) {
  const free = otherDimensions(sweep, x).filter((other) => !held.has(other));
  const file = sweep.dimensions.length - 1;
  const files = sweep.dimensions[file].labels.length;
  // Of two files, the old is a dashed line in the colour of the new.
  const dashesFiles = free.includes(file) && files === 2;
  const [found, hues] = [/** @type {Map<string, Line>} */ (new Map()), /** @type {Map<string, number>} */ (new Map())];
  /** @param {State} state */
  const placesOf = (state) => free.map((other) => state.at[other]);
  /** @param {State} state */
  const isShown = (state) => [...held].every(([other, at]) => state.at[other] === at);
  const measured = new Set(sweep.states.filter((it) => isShown(it) && timeKinds([it]).length > 0).map(placesOf).map(String));
  sweep.states.forEach((state, position) => {
    const places = placesOf(state);
    if (!isShown(state) || !measured.has(String(places))) return;
    const hueKey = String(dashesFiles ? places.slice(0, -1) : places);
    const hue = hues.get(hueKey) ?? hues.size;
    hues.set(hueKey, hue);
    const dash = DASHES[dashesFiles ? 1 - state.at[file] : Math.floor(hue / COLOURS) % DASHES.length];
    const name = stateName(sweep, state, free);
    const line = found.get(String(places)) ?? { name, hue, colour: `series-${hue % COLOURS}`, dash, positions: [] };
    line.positions.push(position);
    found.set(String(places), line);
  });
  return [...found.values()];
}

/**
 * Holds as few dimensions as leave each series a colour of its own.
 * @param {Sweep} sweep
 * @param {number} x
 */
function heldAtFirst(sweep, x) {
  /** @type {Map<number, number>} */
  const held = new Map();
  const example = sweep.states.find((state) => timeKinds([state]).length > 0) ?? sweep.states[0];
  const others = otherDimensions(sweep, x).filter((other) => other < sweep.dimensions.length - 1);
  others.sort((a, b) => sweep.dimensions[b].labels.length - sweep.dimensions[a].labels.length);
  for (const other of others) {
    if (lines(sweep, { x, held }).every((line) => line.hue < COLOURS)) break;
    held.set(other, example.at[other]);
  }
  return held;
}

/**
 * Axes that are zipped with `x` change along with it, so a few such points are shown as named tuples.
 * @param {Sweep} sweep
 * @param {number} x
 * @returns {Dimension}
 */
function bottomDimension(sweep, x) {
  const { dimensions, states } = sweep;
  const others = otherDimensions(sweep, x);
  const zipped = [...dimensions.keys()].slice(0, -2).filter((axis) => dimensions[axis].labels.length > 1 && !others.includes(axis));
  if (zipped.length < 2 || !zipped.includes(x) || dimensions[x].labels.length > 24) return dimensions[x];
  const labels = dimensions[x].labels.map((_, position) => {
    const { at } = states.find((state) => state.at[x] === position) ?? states[0];
    return zipped.map((axis) => dimensions[axis].labels[at[axis]]).join(", ");
  });
  return { name: `(${zipped.map((axis) => dimensions[axis].name).join(", ")})`, labels, numbers: null, is_pow2: false };
}

/**
 * @param {Dimension} dimension
 * @returns {Scale}
 */
function bottomScale({ name, labels, numbers, is_pow2 }) {
  const places = numbers ?? [...labels.keys()];
  const ticks = [...places].sort((a, b) => a - b);
  const names = new Map(places.map((place, index) => [place, labels[index]]));
  const isLog = numbers !== null && ticks[0] > 0 && (is_pow2 || ticks[ticks.length - 1] >= 8 * ticks[0]) && !isEven(ticks);
  const range = numbers ? extent(ticks, isLog, 0.04) : /** @type {[number, number]} */ ([-0.5, labels.length - 0.5]);
  // Too many to label, so round numbers read better than some of them.
  if (numbers && numbers.length > 40 && !is_pow2) return { range, isLog, format: String, title: name };
  /** Long names lose their middles, since their ends often tell them apart. @param {number} place */
  const format = (place) => (names.get(place) ?? "").replace(/^(.{12}).{2,}(.{11})$/su, "$1…$2");
  return { range, isLog, ticks, format, title: name, mayLean: !numbers };
}

/** @param {number[]} sorted */
function isEven(sorted) {
  const step = (sorted[sorted.length - 1] - sorted[0]) / (sorted.length - 1);
  return sorted.length > 2 && sorted.every((value, index) => Math.abs(value - sorted[0] - index * step) < step / 10);
}

/**
 * @param {HTMLElement} parent
 * @param {Sweep} sweep
 * @param {View} view
 * @param {(position: number) => void} choose
 */
function drawView(parent, sweep, view, choose) {
  const shown = lines(sweep, view);
  const bottom = bottomDimension(sweep, view.x);
  const { numbers, name } = bottom;
  const varied = [...sweep.dimensions.keys()].filter((index) => sweep.dimensions[index].labels.length > 1);
  const held = [...view.held].map(([other, at]) => `${sweep.dimensions[other].name}=${sweep.dimensions[other].labels[at]}`).join(" ");
  const charts = parent.appendChild(element("div", "charts"));
  /** @param {State} state */
  const timeOf = (state) => state.times[view.kind] ?? (view.kind === "cold" ? state.times.host : undefined);

  /**
   * @param {string} title
   * @param {(timed: Timed) => Pick<Point, "y" | "interval"> | null} read
   * @param {(value: number) => string} format
   * @param {number[]} peaks
   */
  const draw = (title, read, format, peaks) => {
    const series = shown.map((line, index) => {
      const aside = ((index + 0.5) / shown.length - 0.5) * 0.7;
      const points = line.positions.flatMap((position) => {
        const state = sweep.states[position];
        const timed = timeOf(state);
        const value = timed && read(timed);
        if (!value) return [];
        const interval = value.interval ? ` (${value.interval.map(format).join(" to ")})` : "";
        const tip = `${stateName(sweep, state, varied)}\n${format(value.y)}${interval}`;
        return [{ ...value, x: numbers?.[state.at[view.x]] ?? state.at[view.x] + aside, tip, onClick: () => choose(position) }];
      });
      const missing = line.positions.map((position) => sweep.states[position]).filter((state) => !timeOf(state));
      return { ...line, points, gaps: numbers ? missing.map((state) => numbers[state.at[view.x]]) : [] };
    });
    const points = series.flatMap((line) => line.points);
    if (points.length === 0) return;
    const [least, most] = extent(points.map((point) => point.y), false, 1e-9);
    const isLog = view.isLog ?? most > 20 * least;
    const values = [...peaks, ...points.flatMap(({ y, interval }) => [y, ...(interval ?? []).filter(Number.isFinite)])];
    const range = extent(values, isLog, 0.06);
    const hasIntervals = points.some((point) => point.interval);
    chart(charts, {
      title: `${title} against ${name}${held && `, at ${held}`}`,
      remark: [hasIntervals ? "95% intervals" : "", isLog ? "log scale" : ""].filter(Boolean).join(", "),
      height: numbers ? 290 : 340,
      x: bottomScale(bottom),
      y: { range: isLog ? range : [0, range[1] * 1.04], isLog, format },
      // A bar's length means nothing on a logarithmic scale.
      series: series.map((line) => ({ ...line, shape: numbers ? "line" : isLog ? "dots" : "bars" })),
      rules: peaks.map((y) => ({ y, label: `peak ${format(y)}` })),
    });
  };

  const isMixed = view.kind === "cold" && shown.some((line) => line.positions.some((at) => sweep.states[at].times.host));
  const kind = isMixed ? "Cold or host" : view.kind[0].toUpperCase() + view.kind.slice(1);
  draw(`${kind} time`, (timed) => ({ y: timed.time_s, interval: timed.interval_s }), (it) => formatTime(it), []);
  const peaks = shown.flatMap((line) => line.positions.map((position) => sweep.states[position].peak_bytes_per_second ?? 0));
  /** @type {(timed: Timed) => Pick<Point, "y" | "interval"> | null} */
  const rate = ({ rates, time_s, interval_s }) => {
    const y = rates[view.unit];
    return y ? { y, interval: interval_s && [(y * time_s) / interval_s[1], (y * time_s) / interval_s[0]] } : null;
  };
  draw("Throughput", rate, (it) => formatRate(it, view.unit), view.unit === "B/s" ? [...new Set(peaks)].filter(Boolean) : []);

  if (!charts.hasChildNodes()) {
    parent.append(element("p", "faint", "No state has this time at these values."));
  } else if (shown.length > 1) {
    const keys = shown.map((line) => {
      const swatch = element("i", "");
      swatch.style.borderTopColor = `var(--${line.colour})`;
      swatch.style.borderTopStyle = ["solid", "dashed", "dotted"][DASHES.indexOf(line.dash)];
      return element("span", "", swatch, line.name);
    });
    parent.append(element("div", "legend", ...keys));
  }
}

/**
 * @param {HTMLElement} parent
 * @param {Sweep} sweep
 * @param {(position: number) => void} choose Shows a state's samples.
 */
function drawSweep(parent, sweep, choose) {
  const { dimensions, states } = sweep;
  const varied = [...dimensions.keys()].filter((index) => dimensions[index].labels.length > 1);
  const kinds = timeKinds(states).filter((kind, index) => kind !== "host" || index === 0);
  if (varied.length === 0 || kinds.length === 0) return;
  const units = Object.keys(RATE_NAMES).filter((unit) => states.some(({ times }) => (times.cold ?? times.host)?.rates[unit]));
  /** @param {number} index */
  const interest = (index) => (index >= dimensions.length - 2 ? 0 : dimensions[index].labels.length + (dimensions[index].numbers ? 1.5 : 0));
  const x = varied.reduce((best, index) => (interest(index) > interest(best) ? index : best));
  /** @type {View} */
  const view = { x, held: heldAtFirst(sweep, x), kind: kinds[0], unit: units[0] ?? "", isLog: null };

  const [filters, charts] = [element("div", "controls"), element("div", "")];
  /** @param {Partial<View>} change */
  const update = (change) => {
    Object.assign(view, change);
    charts.style.minHeight = `${charts.offsetHeight}px`;
    clearCharts(charts);
    drawView(charts, sweep, view, choose);
    charts.style.minHeight = "";
  };
  /** @param {number} other */
  const filter = (other) => {
    const select = element("select", "", new Option("all"));
    dimensions[other].labels.forEach((label) => select.add(new Option(label)));
    select.selectedIndex = (view.held.get(other) ?? -1) + 1;
    select.onchange = () => {
      if (select.selectedIndex === 0) view.held.delete(other);
      else view.held.set(other, select.selectedIndex - 1);
      update({});
    };
    return element("label", "", dimensions[other].name, select);
  };
  /** @param {number} along */
  const turn = (along) => {
    update({ x: along, held: heldAtFirst(sweep, along) });
    filters.replaceChildren(...otherDimensions(sweep, along).map(filter));
  };
  // Zipped axes share a name, and a button.
  const choices = varied.filter((index) => index === x || index < dimensions.length - 1);
  const names = new Map(choices.map((index) => [index, bottomDimension(sweep, index).name]));
  const bottoms = choices.filter((index) => index >= dimensions.length - 2 || index === choices.find((it) => names.get(it) === names.get(index)));
  const controls = [
    tabs("Against", bottoms.map((index) => names.get(index) ?? ""), bottoms.indexOf(x), (index) => turn(bottoms[index])),
    tabs("Time", kinds, 0, (index) => update({ kind: kinds[index] })),
    tabs("Rate", units.map((unit) => RATE_NAMES[unit]), 0, (index) => update({ unit: units[index] })),
    tabs("Scale", ["auto", "log", "linear"], 0, (index) => update({ isLog: [null, true, false][index] })),
  ];
  parent.append(element("div", "controls", ...controls, filters), charts);
  turn(x);
}
