// Numbers with units, written and read.
/* exported formatTime, formatRate, magnitude */

/**
 * @param {number} value In the first of `units`, which rise by thousands.
 * @param {string[]} units
 * @param {number} digits
 */
function scaled(value, units, digits) {
  const rounded = Number(value.toPrecision(digits));
  const step = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log10(Math.abs(rounded) || 1) / 3)));
  return `${Number((rounded / 1000 ** step).toPrecision(digits))} ${units[step]}`;
}

/** @param {number} seconds */
function formatTime(seconds, digits = 4) {
  return seconds === 0 ? "0" : scaled(seconds * 1e9, ["ns", "µs", "ms", "s"], digits);
}

/**
 * @param {number} rate
 * @param {string} unit
 */
function formatRate(rate, unit, digits = 4) {
  const gap = unit === "items/s" ? " " : "";
  const units = ["k", "M", "G", "T", "P", "E"].map((prefix) => prefix + gap + unit);
  return rate === 0 ? "0" : scaled(rate, [unit, ...units], digits);
}

/** @type {Record<string, number | undefined>} */
const FACTORS = { ns: 1e-9, µs: 1e-6, ms: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18 };

/**
 * The number that a cell starts with, such as `2^20`, `~1.5 ms` or `3.1 TB`, or NaN.
 * @param {string} text
 */
function magnitude(text) {
  const [, number, exponent, unit] = /^~?([-+]?[\d.]+(?:e[-+]?\d+)?)(?:\^(\d+))? ?([nµm]s|[kMGTPE])?/.exec(text) ?? [];
  return Number(number) ** Number(exponent ?? 1) * (FACTORS[unit] ?? 1);
}
