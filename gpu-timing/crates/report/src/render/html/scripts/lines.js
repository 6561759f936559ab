// Which series a benchmark's charts have, and their colours.
/* exported otherDimensions, heldAtFirst, palette */

/**
 * @typedef {object} Line
 * @property {string} name
 * @property {string} key The same under any filter. The old and the new side of a comparison share it, and so a colour.
 * @property {boolean} isOld
 * @property {number[]} positions Of its states.
 */

const COLOURS = 8;
const DASHES = [undefined, [5, 4], [1.5, 3]];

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
 * @param {number[]} dimensions
 * @param {State} state
 */
function colourKey(sweep, dimensions, state) {
  const file = sweep.dimensions.length - 1;
  const inSide = state.at[file] - (state.at[file] < sweep.old_files ? 0 : sweep.old_files);
  return String(dimensions.map((other) => (other === file ? inSide : state.at[other])));
}

/**
 * @param {Sweep} sweep
 * @param {Pick<View, "x" | "held">} view
 * @returns {Line[]}
 */
function lines(sweep, { x, held }) {
  const others = otherDimensions(sweep, x);
  const free = others.filter((other) => !held.has(other));
  const file = sweep.dimensions.length - 1;
  /** @type {Map<string, Line>} */
  const found = new Map();
  sweep.states.forEach((state, position) => {
    if ([...held].some(([other, at]) => state.at[other] !== at)) return;
    const places = String(free.map((other) => state.at[other]));
    const line = found.get(places) ?? {
      name: stateName(sweep, state, free),
      key: colourKey(sweep, others, state),
      isOld: others.includes(file) && state.at[file] < sweep.old_files,
      positions: [],
    };
    line.positions.push(position);
    found.set(places, line);
  });
  return [...found.values()].filter(({ positions }) => timeKinds(positions.map((position) => sweep.states[position])).length > 0);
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
    if (new Set(lines(sweep, { x, held }).map((line) => line.key)).size <= COLOURS) break;
    held.set(other, example.at[other]);
  }
  return held;
}

/**
 * Colours the lines against `x`, so that a change of filter changes as few colours as it can. A line keeps the colour
 * that it had before the change, or else takes that of its counterpart in the first view, unless another has it.
 * @param {Sweep} sweep
 * @param {number} x
 * @returns {(held: View["held"]) => (Line & Look)[]}
 */
function palette(sweep, x) {
  const firstHeld = heldAtFirst(sweep, x);
  const firstFree = otherDimensions(sweep, x).filter((other) => !firstHeld.has(other));
  /** @param {Line} line */
  const counterpart = (line) => colourKey(sweep, firstFree, sweep.states[line.positions[0]]);
  const firstKeys = [...new Set(lines(sweep, { x, held: firstHeld }).map(counterpart))];
  /** @type {Map<string, number>} */
  let hues = new Map();
  return (held) => {
    const [shown, before] = [lines(sweep, { x, held }), hues];
    // Dashes tell lines apart only once the colours have run out.
    const looks = Math.ceil(new Set(shown.map((line) => line.key)).size / COLOURS) * COLOURS;
    const taken = new Set();
    /** @type {((line: Line) => number)[]} */
    const wishes = [
      (line) => before.get(line.key) ?? -1,
      (line) => firstKeys.indexOf(counterpart(line)),
      () => [...Array(looks).keys()].findIndex((hue) => !taken.has(hue)),
    ];
    hues = new Map();
    for (const wish of wishes) {
      for (const line of shown) {
        const hue = hues.has(line.key) ? -1 : wish(line) % looks;
        if (hue < 0 || taken.has(hue)) continue;
        hues.set(line.key, hue);
        taken.add(hue);
      }
    }
    return shown.map((line) => {
      const hue = hues.get(line.key) ?? 0;
      const dash = DASHES[plots.has_both_sides ? Number(line.isOld) : Math.floor(hue / COLOURS) % DASHES.length];
      return { ...line, colour: `series-${hue % COLOURS}`, dash };
    });
  };
}
