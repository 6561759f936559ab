// The JSON that plots.rs and samples.rs write.

interface Plots {
  sweeps: Sweep[];
  threshold: number | null;
  changes: Change[];
}

interface Sweep {
  /** The benchmark's axes, then the device, then the file. */
  dimensions: Dimension[];
  states: State[];
}

interface Dimension {
  name: string;
  labels: string[];
  numbers: number[] | null;
  is_pow2: boolean;
}

interface State {
  at: number[];
  times: Record<string, Timed | undefined>;
  peak_bytes_per_second: number | null;
  notes: string[];
}

interface Timed {
  time_s: number;
  statistic: "median" | "mean";
  interval_s: [number, number] | null;
  count: number;
  rates: Record<string, number | undefined>;
  histogram: { first_centre_s: number; width_s: number; counts: number[]; outliers: number } | null;
  trace: { stride: number; values_ns: number[] } | null;
}

interface Change {
  name: string;
  text: string;
  verdict: string;
  share: number;
  /** An end that is infinite is null. */
  interval: [number | null, number | null];
}
