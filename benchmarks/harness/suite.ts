// What a file in benchmarks/suites/ exports: `export const suites: Suite[]`.
import { performance } from 'node:perf_hooks';

/** Plain JSON: every contestant receives the same one. */
export interface Workload {
  readonly name: string;
  /** In the products that one run needs. The table then gives shares of the machine's GEMM rate. */
  readonly flops?: number;
  /** Another workload, whose search for each peer's fastest mode serves this one too. */
  readonly modesOf?: string;
}

export interface Measurement {
  /** One entry for each timed run. */
  readonly millis: readonly number[];
  /** What was computed, such as an ε or an error, to be shown beside the time. */
  readonly value?: number;
  /** Peak memory, when the work was done by another process than the contestant's own. */
  readonly peakBytes?: number;
  /** The mode that a peer ran in, if it has several. */
  readonly mode?: string;
}

export type Contestant<W extends Workload = Workload> = {
  readonly name: string;
  /** Leaves this contestant out of a workload that it cannot run. */
  skips?(workload: W): boolean;
} & (
  | { run(workload: W): Measurement | Promise<Measurement> }
  /** A file in benchmarks/peers/ that calls `main` of measure.py with this contestant's name. */
  | { readonly script: string }
);

export interface Suite<W extends Workload = Workload> {
  readonly name: string;
  /** One line on what is timed. */
  readonly description: string;
  readonly workloads: readonly W[];
  /** Runs only with --peers, or when a filter names it. */
  readonly heavy?: boolean;
  /** Its data comes with the peers, so it is left out unless they are installed. */
  readonly needsPeers?: boolean;
  /** Fetches what a workload needs, outside every contestant's time and memory. */
  prepare?(workload: W): Promise<void>;
  /** Ratios are to the first. */
  readonly contestants: readonly Contestant<W>[];
  /** Fresh processes for each contestant and workload, whose times are pooled. The default is 1. */
  readonly rounds?: number;
  /** The heading of the column of values. */
  readonly valueName?: string;
  readonly geometricMean?: boolean;
  /** Workloads that would flatter that mean, such as one that is a closed form for us alone. */
  readonly outsideMean?: readonly string[];
}

/** Times `runs` calls, after `warmups` untimed ones. If the last returns a number, that is the value. */
export async function measure(
  call: () => unknown,
  { warmups = 0, runs = 1 }: { warmups?: number; runs?: number } = {},
): Promise<Measurement> {
  const millis: number[] = [];
  let result: unknown;
  for (let run = -warmups; run < runs; run++) {
    const start = performance.now();
    result = await call();
    if (run >= 0) millis.push(performance.now() - start);
  }
  return { millis, value: typeof result === 'number' ? result : undefined };
}
