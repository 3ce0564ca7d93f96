// Unpacks a space's timeline and moments. report/html/timeline.c and moments.c pack them.

/** The timeline's layers from the bottom up, as in report/html/layers.h. */
export const LAYERS = [
  { color: "live", title: "Live", hint: "Requested from the pool and not yet freed" },
  { color: "outside", title: "Also live, outside the pool",
    hint: "Recorded but never cached: array, stream-ordered and virtual memory" },
  { color: "rounding", title: "Rounding", hint: "What live blocks take beyond their request" },
  { color: "locked", title: "Freed but locked", hatched: true,
    hint: "Freed by its owner, and kept from reuse by a lock" },
  { color: "cached", title: "Cached", hint: "Idle blocks that wait for the next request" },
  { color: "others", title: "Driver and other processes", hatched: true,
    hint: "The rest of what nvidia-smi shows: contexts, code and other processes. Sampled." },
];

/** What those layers are in a space of tensors. The others are empty there. */
const TENSOR_LAYERS = LAYERS.map((layer) => ({ ...layer, ...{
  live: { title: "Tensors", hint: "Alive in the framework" },
  cached: { title: "Framework's idle cache", hint: "The part of its segments that no tensor uses" },
  others: { title: "The rest",
    hint: "Allocations outside the framework, contexts, code and other processes" },
}[layer.color] }));

/** @param {import("./types").Space} space */
export function layersOf(space) {
  return space.tensors ? TENSOR_LAYERS : LAYERS;
}

export const POOLED_LAYER = 0;
export const LIVE_LAYER = 1;
export const RESERVED_LAYER = 4;
export const DEVICE_LAYER = 5;

/** The states of a block, as in report/html/moments.c. */
export const BLOCK_STATES = [
  { color: "live", title: "Held", live: true },
  { color: "held-locked", title: "Held and locked", live: true, hatched: true },
  { color: "locked", title: "Freed but locked", live: false, hatched: true },
  { color: "cached", title: "Cached", live: false },
];

/**
 * Remembers what a function returned for each object.
 * @template {object} Key
 * @template Value
 * @param {(key: Key) => Value} compute
 * @returns {(key: Key) => Value}
 */
export function remembered(compute) {
  const known = new WeakMap();
  return (key) => known.get(key) || known.set(key, compute(key)).get(key);
}

/** @param {number[]} steps those that are missing at the end are zero */
export function runningSum(steps, length = steps.length) {
  let sum = 0;
  return new Float64Array(length).map((_, i) => (sum += steps[i] || 0));
}

/**
 * How many of the rising `values` are below `limit`.
 * @param {ArrayLike<number>} values
 * @param {number} limit
 */
export function countBelow(values, limit) {
  let low = 0;
  for (let high = values.length; low < high;) {
    const middle = (low + high) >> 1;
    if (values[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A level is the top edge of a layer, so it includes the layers below. */
export const pointsOf = remembered((/** @type {import("./types").Space} */ { timeline }) => {
  const start = runningSum(timeline.start);
  const levels = (/** @type {number[][]} */ layers) => {
    let below = new Float64Array(start.length);
    return layers.map((steps) => {
      const thickness = runningSum(steps, start.length);
      return (below = below.map((level, i) => level + thickness[i]));
    });
  };
  return {
    start,
    end: start.map((time, i) => time + (timeline.length[i] || 0)),
    crest: start.map((time, i) => time + (timeline.crest[i] || 0)),
    low: runningSum(timeline.low, start.length),
    high: levels(timeline.high),
    last: levels(timeline.last),
  };
});

/** @param {ArrayLike<number>} values */
export function highest(values) {
  let most = 0;
  for (let i = 0; i < values.length; i++) most = Math.max(most, values[i]);
  return most;
}

/**
 * Gives each lone, high column its two neighbours, so that the eye can find it.
 * @param {Float64Array[]} high
 * @param {Float64Array} crest
 */
function widenSpikes(high, crest) {
  const live = high[LIVE_LAYER];
  const margin = highest(live) / 10;
  for (let x = 0; x < live.length; x++) {
    const neighbours = [x - 1, x + 1].filter((next) => next in live);
    if (neighbours.some((next) => live[next] + margin >= live[x])) continue;
    for (const next of neighbours) {
      crest[next] = crest[x];
      for (const level of high) level[next] = Math.max(level[next], level[x]);
    }
  }
}

/**
 * Cuts a span of time into columns. Each has the highest level of every layer within it, the lowest
 * of live memory, and the instant at which live memory was highest.
 * @param {import("./types").Space} space
 * @param {number[]} view
 * @param {number} count
 * @param {(share: number) => number} [timeAt] at a share of the width, if not in proportion
 */
export function columnsOf(space, [from, to], count,
  timeAt = (share) => from + share * (to - from)) {
  const points = pointsOf(space);
  const high = LAYERS.map(() => new Float64Array(count));
  const low = new Float64Array(count);
  const crest = new Float64Array(count);
  for (let x = 0; x < count; x++) {
    const left = timeAt(x / count);
    const right = x === count - 1 ? to + 1 : timeAt((x + 1) / count);
    let i = countBelow(points.end, left);
    const between = !(points.start[i] < left);
    if (between && i) high.forEach((level, layer) => (level[x] = points.last[layer][i - 1]));
    low[x] = between ? high[LIVE_LAYER][x] : Infinity;
    crest[x] = left;
    for (; points.start[i] < right; i++) {
      if (points.high[LIVE_LAYER][i] > high[LIVE_LAYER][x]) crest[x] = points.crest[i];
      for (let layer = 0; layer < high.length; layer++) {
        high[layer][x] = Math.max(high[layer][x], points.high[layer][i]);
      }
      low[x] = Math.min(low[x], points.low[i]);
    }
  }
  widenSpikes(high, crest);
  return { high, low, crest };
}

/**
 * One block, for as long as it lived.
 * @typedef {object} Band
 * @property {number} start
 * @property {number} end
 * @property {number} bytes
 * @property {number} stack
 * @property {number} address or 0
 * @property {number} kind of a tensor, or -1
 * @property {number[] | null} used its first and last use; empty if it had none, null if not known
 */

/** A space's blocks, oldest first. */
export const bandsOf = remembered((/** @type {import("./types").Space} */ { blocks }) =>
  Array.from(runningSum(blocks.start), /** @returns {Band} */ (start, i) => {
    const used = blocks.used.slice(2 * i, 2 * i + 2);
    return {
      start,
      end: blocks.length[i] < 0 ? Infinity : start + blocks.length[i],
      bytes: blocks.bytes[i],
      stack: blocks.stack[i],
      address: blocks.address[i] || 0,
      kind: i in blocks.kind ? blocks.kind[i] : -1,
      used: used[0] >= -1 ? used.filter((after) => after >= 0).map((after) => start + after) : null,
    };
  }));

/**
 * Blocks of one stack, state and size class.
 * @typedef {object} Group
 * @property {number} stack
 * @property {number} state
 * @property {number} each the size of every one, or 0 if they differ
 * @property {number} count
 * @property {number} bytes what they requested
 * @property {number} size what they take
 */

/**
 * The blocks at a moment.
 * @param {import("./types").Space} space
 * @param {number} moment
 */
export function groupsAt(space, moment) {
  /** @type {Group[]} */
  const groups = space.groups.map(([stack, state, each]) =>
    ({ stack, state, each, count: 0, bytes: 0, size: 0 }));
  for (const { changes } of space.moments.slice(0, moment + 1)) {
    for (let i = 0; i < changes.length; i += 4) {
      const group = groups[changes[i]];
      group.count += changes[i + 1];
      group.bytes += changes[i + 2];
      group.size += changes[i + 2] + changes[i + 3];
    }
  }
  return groups.filter((group) => group.count > 0);
}

/**
 * The live bytes of some stacks at every moment.
 * @param {import("./types").Space} space
 * @param {(stack: number) => boolean} wanted
 */
export function historyOf(space, wanted) {
  const counts = space.groups.map(([stack, state]) => BLOCK_STATES[state].live && wanted(stack));
  let bytes = 0;
  return space.moments.map(({ time, changes }) => {
    for (let i = 0; i < changes.length; i += 4) if (counts[changes[i]]) bytes += changes[i + 2];
    return { time, bytes };
  });
}

/**
 * The index of the moment nearest to a time.
 * @param {import("./types").Space} space
 * @param {number} time
 */
export function momentNear({ moments }, time) {
  const after = Math.min(moments.length - 1, countBelow(moments.map((m) => m.time), time));
  return after && time - moments[after - 1].time < moments[after].time - time ? after - 1 : after;
}

/**
 * What each stack held at the peak, never freed, or allocated in all.
 * @param {import("./types").Space} space
 * @param {"peak" | "unfreed" | "allocated"} measure
 */
export function usagesOf(space, measure) {
  const at = { peak: 1, unfreed: 3, allocated: 5 }[measure];
  return space.usages.map((row) => ({ stack: row[0], count: row[at], bytes: row[at + 1] }))
    .filter((usage) => usage.count > 0);
}
