// What the reader has chosen. The views are linked through this and nothing else.

import { axesOf, busyPart } from "./axis.js";
import { pageData } from "./dom.js";

/** @type {import("./types").Report} */
export const report = pageData();

/** A framework keeps its memory to the end by design, so there "no leaks" would say nothing. */
export function leaksApply() {
  return report.totals.some((sums) => sums.unfreedBytes) ||
    (report.showsLeaks && !report.totals[3].allocations);
}

/**
 * @param {import("./types").Process} process
 * @param {import("./types").Space} space
 */
function opening(process, space) {
  return { process, space, moment: space.peak, view: busyPart(process, space),
    stacking: space.moments[space.peak].kinds ? "kind" : space.tensors ? "site" : "state" };
}

/** @param {import("./types").Process} process */
function firstLook(process) {
  return opening(process, process.spaces[process.fullest]);
}

/**
 * `moment` indexes the space's moments and `site` the report's sites, where -1 is none. `view` is
 * the span of time in sight, `axis` what the plots count across, `stacking` how live memory is
 * divided, `flame` what the flame graph weighs, and `table` the table on show.
 */
export const state = {
  ...firstLook(report.processes[report.first]), site: -1, axis: "time", flame: "peak",
  table: "sites",
};

/** @typedef {keyof typeof state} Topic */

/** @type {{topics: Topic[], update: () => void}[]} */
const watchers = [];

/**
 * Calls `update` now, and after each change to a topic.
 * @param {Topic[]} topics
 * @param {() => void} update
 */
export function watch(topics, update) {
  watchers.push({ topics, update });
  update();
}

/** @param {Partial<typeof state>} changes */
export function change(changes) {
  const before = { ...state };
  Object.assign(state, changes);
  for (const { topics, update } of watchers) {
    if (topics.some((topic) => state[topic] !== before[topic])) update();
  }
}

/** @param {import("./types").Process} process */
export function chooseProcess(process) {
  if (process !== state.process) change(firstLook(process));
}

/** @param {import("./types").Space} space */
export function chooseSpace(space) {
  if (space !== state.space) change({ ...opening(state.process, space), view: state.view });
}

/**
 * Chooses a moment, and has the flame graph follow.
 * @param {number} index
 */
export function chooseMoment(index) {
  const moment = Math.max(0, Math.min(state.space.moments.length - 1, index));
  const { time } = state.space.moments[moment];
  const [from, to] = placesInSight();
  const place = axisOnShow().placeOf(time);
  change({ moment, flame: "moment" });
  if (place < from || place > to) showPlaces(place - (to - from) / 2, place + (to - from) / 2);
}

export function axisOnShow() {
  const axes = axesOf(state.process, state.space);
  return axes[state.axis] || axes.time;
}

/** The ends of the span in sight, on the axis. */
export function placesInSight() {
  return state.view.map(axisOnShow().placeOf);
}

/**
 * Zooms to a span of the axis, kept inside the run.
 * @param {number} from
 * @param {number} to
 */
export function showPlaces(from, to) {
  const { placeOf, timeOf } = axisOnShow();
  const [start, end] = [state.process.start, state.process.end].map(placeOf);
  const span = Math.min(end - start, to - from);
  const left = Math.max(start, Math.min(from, end - span));
  showSpan(timeOf(left), timeOf(left + span));
}

/**
 * Zooms to a span of time, kept inside the run.
 * @param {number} from
 * @param {number} to
 */
export function showSpan(from, to) {
  const { start, end } = state.process;
  const span = Math.min(end - start, Math.max(to - from, 20));
  const left = Math.max(start, Math.min(from, end - span));
  change({ view: [left, left + span] });
}
