// The panel under each of a benchmark's tables, which shows the chosen state at one of its times.
/* exported stateName, timeKinds, samplePanels */

/**
 * @typedef {object} Panels
 * @property {(position: number, kind?: string) => void} show Chooses a state, and scrolls to it.
 * @property {(kind: string) => void} setKind Turns the open panels to this time.
 */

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
 * One side's figures in words, with its colour.
 * @param {Sampled} sampled
 * @param {string} name
 * @param {string} kind
 */
function describeSide({ side, look, time_s, timed }, name, kind) {
  const rates = Object.entries(timed?.rates ?? {}).map(([unit, rate]) => formatRate(rate ?? 0, unit));
  const basis = rates.length > 0 && timed?.rate_statistic !== timed?.statistic ? ` from the ${timed?.rate_statistic}` : "";
  const facts = [
    `${kind} ${timed ? `${timed.statistic} ` : ""}${formatTime(time_s)}`,
    rates.join(", ") + basis,
    timed?.trace ? (side ? `${timed.count} samples` : "") : "this report holds no samples of it",
    timed?.processes.length ? `by process ${timed.processes.map(([, seconds]) => formatTime(seconds)).join(" / ")}` : "",
  ];
  const parts = facts.filter(Boolean).flatMap((fact, index) => [index > 0 ? " · " : "", element("span", "", fact)]);
  return element("p", "side", name && swatch(look), name && element("b", "", `${name}: `), ...parts);
}

/**
 * @param {HTMLElement} parent
 * @param {Sweep} sweep
 * @param {{ side: string, state?: State }[]} members
 * @param {Finding[]} findings The state's own.
 * @param {string} kind
 */
function drawTime(parent, sweep, members, findings, kind) {
  const finding = findings.find(({ change }) => !change || change.time === kind);
  const change = finding?.change;
  if (finding) {
    const words = change ? `${finding.verdict}: ${kind} ${change.text}` : finding.verdict;
    parent.append(element("p", `verdict ${finding.tone}`, words));
  }
  const files = sweep.dimensions[sweep.dimensions.length - 1].labels;
  const sides = members.flatMap(({ side, state }) => {
    const timed = state?.times[kind];
    const time_s = timed?.time_s ?? (side === "old" ? change?.old_s : undefined);
    if (time_s === undefined) return [];
    const sampled = { side, look: side === "old" ? OLD_LOOK : NEW_LOOK, time_s, timed };
    // With both sides on the page, a file's name says which it is.
    const isNamed = state && (files.length > 1 || (side && plots.has_both_sides));
    parent.append(describeSide(sampled, isNamed ? files[state.at[state.at.length - 1]] : side, kind));
    return [sampled];
  });
  drawSamples(parent, sides);
  const notes = members.flatMap(({ side, state }) => (state?.notes ?? []).map((pieces) => ({ side, pieces, text: pieces.join("`") })));
  notes.forEach(({ side, pieces, text }, index) => {
    const alike = notes.filter((note) => note.text === text);
    if (alike[0] !== notes[index]) return;
    const isOneSided = alike.length === 1 && members.every(({ state }) => state) && side;
    const words = pieces.map((piece, at) => (at % 2 === 1 ? element("code", "", piece) : piece));
    parent.append(element("p", "note doubtful", isOneSided ? element("b", "", `${side}: `) : "", ...words));
  });
}

/**
 * Makes each row of a benchmark's tables choose the state in its table's panel. Every table has a panel of its own,
 * so that a choice changes nothing above its row.
 * @param {HTMLElement} section
 * @param {Sweep} sweep
 * @param {Finding[]} findings The benchmark's own.
 * @returns {Panels}
 */
function samplePanels(section, sweep, findings) {
  const rows = new Map(all(section, "tr[data-state]").map((row) => [Number(row.dataset.state), row]));
  const axes = [...sweep.dimensions.keys()].slice(0, -2);
  let kind = "";

  /** @param {number} position */
  const choose = (position) => {
    const [state, row] = [sweep.states[position], /** @type {HTMLElement} */ (rows.get(position))];
    const sheet = /** @type {HTMLElement} */ (row.closest(".sheet"));
    const [panel] = all(sheet, ".samples");
    all(sheet, "[aria-current]").forEach((other) => other.removeAttribute("aria-current"));
    row.ariaCurrent = "true";

    const own = findings.filter((finding) => finding.old === position || finding.new === position);
    const members = own[0]
      ? /** @type {const} */ (["old", "new"]).map((side) => ({ side, state: sweep.states[own[0][side] ?? -1] }))
      : [{ side: "", state }];
    const kinds = timeKinds(members.map((member) => member.state).filter(Boolean));
    const first = Math.max(0, kinds.indexOf(kind));
    const body = element("div", "");
    /** @param {string} shown */
    const draw = (shown) => redraw(body, () => drawTime(body, sweep, members, own, shown));
    const name = `${all(section, "h2")[0].textContent} ${stateName(sweep, state, axes)}`.trimEnd();
    const title = element("h4", "", name, " ", element("span", "", `on ${stateName(sweep, state, [axes.length])}`));
    const hint = element("span", "hint", rows.size > 1 ? "Choose a row or a point to see another state." : "");
    panel.hidden = false;
    redraw(panel, () => {
      panel.append(element("div", "controls", title, tabs("Time", kinds, first, (index) => draw((kind = kinds[index]))), hint), body);
      draw(kinds[first] ?? "");
    });
    return { row, sheet, panel };
  };

  rows.forEach((row, position) => makeChoosable(row, () => choose(position)));
  const sampled = sweep.states.findIndex(({ times }) => Object.values(times).some((timed) => timed?.trace));
  if (sampled >= 0) choose(sampled);
  return {
    show(position, wanted = kind) {
      kind = wanted;
      // Another state's verdict next to this one's would be taken for it.
      all(section, "tr[aria-current]").forEach((other) => other.removeAttribute("aria-current"));
      all(section, ".samples").forEach((other) => (other.hidden = true));
      const { row, sheet, panel } = choose(position);
      revealRow(row);
      row.focus({ preventScroll: true });
      // As much of the table as leaves the panel in view.
      sheet.scrollIntoView({ block: "nearest" });
      panel.scrollIntoView({ block: "nearest" });
      if (panel.getBoundingClientRect().top < parseFloat(getComputedStyle(document.documentElement).scrollPaddingTop)) panel.scrollIntoView({ block: "start" });
    },
    setKind(wanted) {
      kind = wanted;
      all(section, "tr[aria-current]").forEach((row) => choose(Number(row.dataset.state)));
    },
  };
}
