// Numbers as people read them.

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/**
 * Nanoseconds in each unit of time, largest first.
 * @type {[number, string][]}
 */
const TIME_UNITS = [[86400e9, "d"], [3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"],
  [1e3, "µs"], [1, "ns"]];

/** @param {number} value */
function threeDigits(value) {
  return value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);
}

/** @param {number} bytes */
function byteUnit(bytes) {
  return Math.min(BYTE_UNITS.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
}

/** @param {number} ns */
function timeUnit(ns) {
  return TIME_UNITS.find(([size]) => ns >= size * (size > 1e9 ? 2 : 1)) || TIME_UNITS[6];
}

/**
 * @param {number} bytes
 * @returns {string}
 */
export function formatBytes(bytes) {
  if (bytes < 0) return "−" + formatBytes(-bytes);
  const unit = byteUnit(bytes * 1024 / 1023.5); // never "1024 KiB"
  return `${unit ? threeDigits(bytes / 1024 ** unit) : Math.round(bytes)} ${BYTE_UNITS[unit]}`;
}

/** @param {number} bytes */
export function formatChange(bytes) {
  return (bytes > 0 ? "+" : "") + formatBytes(bytes);
}

/** @param {number} count */
export function formatCount(count) {
  return count.toFixed().replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} ns */
export function formatTime(ns) {
  const [size, name] = timeUnit(ns);
  return ns ? `${size > 1 ? threeDigits(ns / size) : Math.round(ns)} ${name}` : "0 s";
}

/**
 * A point in time, with the digits that tell it from a point `step` away.
 * @param {number} ns
 * @param {number} step
 */
export function formatInstant(ns, step) {
  const [size, name] = step >= 60e9 ? timeUnit(2 * step) : timeUnit(Math.min(ns, 1e9));
  const digits = Math.max(0, Math.min(9, Math.ceil(Math.log10(size / Math.max(1, step)) - 1e-9)));
  return ns ? `${(ns / size).toFixed(digits)} ${name}` : "0";
}

/**
 * Never rounds to all or nothing what is neither.
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.1) return "<0.1%";
  if (percent < 100 && percent > 99.9) return ">99.9%";
  return `${percent.toFixed(percent % 1 && (percent < 10 || percent > 99) ? 1 : 0)}%`;
}

/**
 * A round distance between about `count` ticks.
 * @param {number} span
 * @param {number} count
 */
export function timeStep(span, count) {
  const least = Math.max(1, span / count);
  const unit = least > 43200e9 ? 86400e9 : least > 1800e9 ? 3600e9 : least > 30e9 ? 60e9 : 1;
  const power = unit * 10 ** Math.max(0, Math.floor(Math.log10(least / unit)));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
}

/**
 * Round sizes from 0 to `top`, with their labels.
 * @param {number} top
 * @param {number} count
 */
export function byteTicks(top, count) {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(top / count)));
  return Array.from({ length: Math.floor(top / step) + 1 }, (_, i) => {
    const unit = byteUnit(i * step);
    const label = `${Number(((i * step) / 1024 ** unit).toFixed(2))} ${BYTE_UNITS[unit]}`;
    return { bytes: i * step, label: i ? label : "0" };
  });
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
