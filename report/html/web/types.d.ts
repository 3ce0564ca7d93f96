// The data that report/html/*.c writes into a page. It is private to the page and may change.
// Times are nanoseconds on the process's own clock. A stack, site or space of -1 is none, or one
// that was left out.

export interface Report {
  version: string;
  simulated: boolean;
  /** Whether --since or --until was given. */
  partial: boolean;
  notices: string[];
  healthy: boolean;
  verdict: string;
  peakText: string;
  findings: Finding[];
  findingsOmitted: number;
  /** Why there is no plan, or the advice to ask for one; or empty. */
  planAbsence: string;
  /** What a tensor can be for. The last is "other". */
  tensorKinds: string[];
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
  /** Name, short name, file and module as indexes of `texts`; line; and 1 or 0 for each of:
   * a library's, an installed package's, Python's. */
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
  installed: boolean;
  python: boolean;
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
  /** The frame of the package or the autograd node that it led to, or -1. */
  inner: number;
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
  /** A second stack that the text names. */
  other: number;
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
  /** Pairs of a time and the number of the step that starts then. The last is an end. */
  steps: number[][];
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
  /** The index of that space, or -1. */
  parent: number;
  /** Whether its blocks share segments, and have their addresses. */
  hasLayout: boolean;
  plan: Plan | null;
  account: Account | null;
  peakFolded: boolean;
  /** Stack, state, and the size of each block or 0. */
  groups: number[][];
  /** Stack, then blocks and bytes: at the peak, never freed, and allocated. */
  usages: number[][];
  blocks: Blocks;
  sizes: Size[];
  lanes: Lane[];
}

/** Columns of blocks. Those that do not apply to the space are empty. */
export interface Blocks {
  /** In steps from the one before. */
  start: number[];
  /** -1 for a block that was not freed. */
  length: number[];
  bytes: number[];
  stack: number[];
  /** In a device's space beside one of tensors, 0 for all but the segments. */
  address: number[];
  kind: number[];
  /** In twos: the first and last use, after `start`. -1 for none, and -2 if not known. */
  used: number[];
  omitted: number;
}

/** What a process held on a device when that was most. */
export interface Account {
  parts: { name: string; bytes: number; note: string }[];
  time: number;
  /** NVML's figure for the process when most was unexplained, or 0 if there is none. */
  measured: number;
  measuredTime: number;
  unexplained: number;
  spilled: number;
  otherProcesses: number;
}

export interface Plan {
  outcome: string;
  peak: number;
  achievable: number;
  steps: { text: string; stack: number; peakAfter: number }[];
  /** In twos: a time, in steps from the one before, and the bytes in use from then on. */
  curve: number[];
}

/**
 * Columns of points. Trailing zeros are left off. `length` and `crest` count from the point's
 * start, and `merged` is how many changes it has beyond one. The rest are in steps from the point
 * before. `high` and `last` have a column for the thickness of each layer.
 */
export interface Timeline {
  step: number;
  start: number[];
  length: number[];
  crest: number[];
  low: number[];
  merged: number[];
  high: number[][];
  last: number[][];
}

export interface Moment {
  time: number;
  /** The top edge of each layer. */
  levels: number[];
  /** In fours, since the moment before: group, blocks, bytes requested, bytes of rounding. */
  changes: number[];
  /** For tensors whose kinds could be told: the bytes of each. */
  kinds?: number[];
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
  peakTensors: number;
  peakLive: number;
  peakReserved: number;
  driverCalls: number;
  totals: Totals;
  findings: string[];
}
