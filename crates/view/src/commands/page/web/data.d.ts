// The data that `page/mod.rs` puts in the page. Times are seconds since the recording's start.

type Unit = "bytes" | "bytes/s" | "samples" | "samples/s" | "nanoseconds" | "share";

interface Tree {
  nodes: [parent: number, name: number, file: number, line: number][];
  /** A node below 0 stands for the calls that are left out under node `-1 - node`. */
  cells: [node: number, slice: number, weight: number, samples: number][];
  variances: number[];
}

interface Flame {
  name: string;
  title: string;
  unit: Unit;
  trees: [upright: Tree, inverted: Tree];
}

interface Lane {
  title: string;
  unit: Unit;
  bars: boolean;
  points: [slice: number, value: number][];
  limit: number | null;
}

interface Comparison {
  remark: string;
  labels: string[];
  rows: string[][];
  divisors: [before: number, after: number];
  /** A change may be chance if it is less than this times the root of the variance. */
  noise: number;
  leastShare: number;
}

interface Page {
  headline: string;
  flames: Flame[];
  texts: string[];
}

interface ComparisonPage extends Page {
  comparison: Comparison;
}

interface RecordingPage extends Page {
  verdict: string | null;
  started: string | null;
  seconds: number;
  slices: number;
  death: number | null;
  holders: number;
  hasSleepers: boolean;
  findings: { title: string; evidence: string[]; look: [flame: string, search: string] | null }[];
  lanes: Lane[];
  report: string;
  logs: { name: string; entries: [time: number, thread: string, text: string][] }[];
  logCount: number;
  events: Record<string, { count: number; rows: [time: number, duration: number, thread: string, fields: string, stack: string][] }>;
}

/** The first slice, and the one after the last. */
type Slices = [from: number, to: number];
