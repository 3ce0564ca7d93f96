// The horizontal axis of the plots: time, events or steps. Everything else speaks of times, and an
// axis only decides how much width each stretch of time gets.

import { formatCount, formatInstant, timeStep } from "./format.js";
import { countBelow, pointsOf, remembered, runningSum } from "./memory.js";

/**
 * @typedef {object} Axis
 * @property {(time: number) => number} placeOf
 * @property {(place: number) => number} timeOf
 * @property {(from: number, to: number, width: number) => {place: number, text: string}[]} ticks
 */

/** The share of a space's events that its busy part must hold, and the fewest that can have one. */
const BUSY_SHARE = 0.8;
const BUSY_EVENTS = 100;

/**
 * Reads a value off a line through rising points.
 * @param {ArrayLike<number>} inputs
 * @param {ArrayLike<number>} outputs
 * @param {number} input
 */
function interpolate(inputs, outputs, input) {
  const i = Math.max(1, Math.min(inputs.length - 1, countBelow(inputs, input)));
  const part = (input - inputs[i - 1]) / (inputs[i] - inputs[i - 1] || 1);
  return outputs[i - 1] + part * (outputs[i] - outputs[i - 1]);
}

/**
 * Round numbers between two places.
 * @param {number} from
 * @param {number} to
 * @param {number} step
 */
function multiples(from, to, step) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.max(0, Math.floor(to / step) - first + 1) },
    (_, i) => (first + i) * step);
}

/** @type {Axis} */
const TIME_AXIS = {
  placeOf: (time) => time,
  timeOf: (place) => place,
  ticks(from, to, width) {
    const digits = formatInstant(to, (to - from) / 10).length;
    const step = timeStep(to - from, width / (40 + 7 * digits));
    return multiples(from, to, step).map((place) => ({ place, text: formatInstant(place, step) }));
  },
};

/**
 * An axis that counts something.
 * @param {number[][]} knots rising pairs of a time and a count
 * @param {(count: number) => string} name of a tick, or nothing to leave it out
 * @returns {Axis}
 */
function countingAxis(knots, name) {
  const distinct = knots.filter(([time], i) => i === knots.length - 1 || time < knots[i + 1][0]);
  const [times, counts] = [0, 1].map((part) => distinct.map((knot) => knot[part]));
  return {
    placeOf: (time) => interpolate(times, counts, time),
    timeOf: (place) => interpolate(counts, times, place),
    ticks: (from, to, width) => multiples(from, to, timeStep(to - from, width / 90))
      .map((place) => ({ place, text: name(place) })).filter((tick) => tick.text),
  };
}

/** How many changes a space has had by the end of each point of its timeline. */
const changesOf = remembered((/** @type {import("./types").Space} */ { timeline }) =>
  runningSum(timeline.start.map((_, i) => 1 + (timeline.merged[i] || 0))));

/** @type {WeakMap<import("./types").Space, Record<string, Axis>>} */
const knownAxes = new WeakMap();

/**
 * The axes that a space can be shown on.
 * @param {import("./types").Process} process
 * @param {import("./types").Space} space
 */
export function axesOf(process, space) {
  const known = knownAxes.get(space);
  if (known) return known;
  const changes = changesOf(space);
  const { steps } = process;
  /** @type {Record<string, Axis>} */
  const axes = { time: TIME_AXIS };
  if (changes.length > 1) {
    axes.events = countingAxis([[process.start, 0],
      ...Array.from(pointsOf(space).end, (time, i) => [time, changes[i]]),
      [process.end, changes[changes.length - 1] + 1]], formatCount);
  }
  if (steps.length > 1) {
    const [first, last] = [steps[0][1], steps[steps.length - 1][1]];
    axes.steps = countingAxis([[process.start, first - 1], ...steps, [process.end, last + 1]],
      (step) => (step >= first && step < last ? `step ${formatCount(step)}` : ""));
  }
  knownAxes.set(space, axes);
  return axes;
}

/**
 * The part of a run in which most happens, with its peak: a program may spend most of its time
 * starting. The whole run if that part is more than half of it.
 * @param {import("./types").Process} process
 * @param {import("./types").Space} space
 */
export function busyPart(process, space) {
  const whole = [process.start, process.end];
  const changes = changesOf(space);
  const { start, end } = pointsOf(space);
  const all = changes[changes.length - 1] || 0;
  if (all < BUSY_EVENTS) return whole;

  let [first, last] = [0, changes.length - 1];
  for (let i = 0; i < changes.length; i++) {
    const j = countBelow(changes, (changes[i - 1] || 0) + BUSY_SHARE * all);
    if (j < changes.length && end[j] - start[i] < end[last] - start[first]) [first, last] = [i, j];
  }
  const pause = (end[last] - start[first]) / 5;
  while (first > 0 && start[first] - end[first - 1] < pause) first--;
  while (last < changes.length - 1 && start[last + 1] - end[last] < pause) last++;

  const marks = [start[first], end[last], space.moments[space.peak].time,
    ...process.autopsies.map((autopsy) => autopsy.time)];
  const [from, to] = [Math.min(...marks), Math.max(...marks)];
  const margin = (to - from) / 40;
  return to > from && to - from < (process.end - process.start) / 2 ?
    [Math.max(process.start, from - margin), Math.min(process.end, to + margin)] : whole;
}
