// The data that report/html/*.c writes into a page. It is private to the page and may change.
// Times are nanoseconds on the process's own clock. A stack, site or space of -1 is none, or one
// that was left out.

export interface Report {
  version: string;
  simulated: boolean;
  /** Whether --since or --until was given. */
  partial: boolean;
  notices: string[];
  verdict: string;
  peakText: string;
  findings: Finding[];
  findingsOmitted: number;
  leaksCertain: boolean;
  /** False if every program failed or lost its frees: then nothing counts as leaked. */
  showsLeaks: boolean;
  peakLive: number;
  peakReserved: number;
  driverCalls: number;
  /** For device, pinned and managed memory. */
  totals: Totals[];
  processes: Process[];
  /** The process to open on, and the one that stands out. */
  first: number;
  outlier: number;
  gpus: Gpu[];
  texts: string[];
  /** Name, short name, file and module as indexes of `texts`; line; 1 for a library's. */
  frames: number[][];
  /** The site, then the frames from the innermost. */
  stacks: number[][];
  /** The weightiest first. */
  sites: Site[];
  sitesOmitted: number;
  stacksOmitted: number;
}

export interface Frame {
  name: string;
  short: string;
  file: string;
  module: string;
  line: number;
  library: boolean;
}

export interface Totals {
  allocations: number;
  allocatedBytes: number;
  frees: number;
  peakBlocks: number;
  peakBytes: number;
  unfreedBlocks: number;
  unfreedBytes: number;
  cacheHits: number;
  lifetime: number;
  driverTime: number;
  waitTime: number;
  smallest: number;
  largest: number;
}

export interface Site {
  frame: number;
  totals: (Totals | null)[];
  /** `changed`: the file was written after the run began. */
  source?: { first: number; lines: string[]; changed: boolean };
}

export interface Finding {
  kind: string;
  text: string;
  advice: string;
  process: number;
  space: number;
  stack: number;
  last: number;
  savesBytes: number;
  savesTime: number;
}

export interface Gpu {
  name: string;
  uuid: string;
  host: string;
  capacity: number;
  processes: number;
  peakLive: number;
  peakReserved: number;
  peakTime: number;
}

export interface Process {
  label: string;
  program: string;
  command: string;
  host: string;
  ended: string;
  trace: string;
  startedMs: number;
  /** How long after the earliest process it started. */
  offset: number;
  start: number;
  end: number;
  events: number;
  lostEvents: number;
  foldedUntil: number;
  leaksCertain: boolean;
  meta: Record<string, string>;
  /** Of device memory. */
  totals: Totals;
  /** Never empty. */
  spaces: Space[];
  fullest: number;
  lanes: Lane[];
  tallies: Tally[];
  phases: Phase[];
  kernels: Kernel[];
  autopsies: Autopsy[];
  failures: number;
  /** What the tables and lanes leave out: a count for each plural noun. */
  omitted: Record<string, number>;
}

/** One device's memory, or a process's pinned or managed memory. */
export interface Space {
  name: string;
  model: string;
  capacity: number;
  timeline: Timeline;
  moments: Moment[];
  /** The index of the moment at which live memory was highest. */
  peak: number;
  /** Whether any change of the blocks has no moment of its own. */
  momentsThinned: boolean;
  peakPhase: string;
  /** Its blocks are tensors, which lie within those of their device's space. */
  tensors: boolean;
  peakFolded: boolean;
  /** Stack, state, and the size of each block or 0. */
  groups: number[][];
  /** Stack, then blocks and bytes: at the peak, never freed, and allocated. */
  usages: number[][];
  /** `start` is in steps from the one before. A `length` of -1 is a block that was not freed. */
  blocks: { start: number[]; length: number[]; bytes: number[]; stack: number[]; omitted: number };
  sizes: Size[];
  lanes: Lane[];
}

/**
 * Columns of points. Trailing zeros are left off. All but `length` and `crest`, which count from
 * the point's start, are in steps from the point before. `high` and `last` have a column for the
 * thickness of each layer.
 */
export interface Timeline {
  step: number;
  start: number[];
  length: number[];
  crest: number[];
  low: number[];
  high: number[][];
  last: number[][];
}

export interface Moment {
  time: number;
  /** The top edge of each layer. */
  levels: number[];
  /** In fours, since the moment before: group, blocks, bytes requested, bytes of rounding. */
  changes: number[];
}

export interface Lane {
  kind: string;
  names: string[];
  /** Start, length, count, bytes, index of a name. */
  spans: number[][];
}

export interface Size {
  smallest: number;
  largest: number;
  count: number;
  bytes: number;
  cacheHits: number;
  rounding: number;
}

export interface Tally {
  kind: string;
  reason: string;
  stack: number;
  count: number;
  bytes: number;
  detail: number;
  compiled: number;
  first: number;
  unlocks: number;
  longest: number;
  forgottenBlocks: number;
  forgottenBytes: number;
}

export interface Phase {
  name: string;
  ranges: number;
  time: number;
  peakLive: number;
  allocations: number;
  allocatedBytes: number;
  unfreedBytes: number;
}

export interface Kernel {
  name: string;
  count: number;
  time: number;
  bytes: number;
}

export interface Autopsy {
  space: number;
  stack: number;
  phase: string;
  time: number;
  failures: number;
  request: number;
  capacity: number;
  free: number;
  recovered: number;
  /** The program went on after it. */
  survived: boolean;
  levels: number[];
  cause: string;
  explanation: string;
  holders: { stack: number; blocks: number; bytes: number; locked: boolean }[];
}

export interface Comparison {
  simulated: boolean;
  verdict: string;
  old: Side;
  new: Side;
  rows: { label: string; name: string; was: number; old: Totals | null; new: Totals | null }[];
  unchanged: number;
  omitted: number;
}

export interface Side {
  command: string;
  trace: string;
  leaksCertain: boolean;
  peakLive: number;
  peakReserved: number;
  driverCalls: number;
  totals: Totals;
  findings: string[];
}
