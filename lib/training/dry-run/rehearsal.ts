/** Takes a run's steps on made-up records, to see what they cost. */
import { turn } from '../../base/turns';
import { MemoryMeter } from '../../tfjs/memory-meter';
import { nonFiniteSearch } from '../../tfjs/non-finite';
import type { Batch } from '../batches';
import { TURN_MS } from '../loop';
import type { Traced } from '../stages/bind';

/** The first step makes the optimizer's state, so the second shows what a step adds to it. */
const METERED_STEPS = 2;
/** A few sampled batches say little of the mean one, so the first have exactly its size. */
const EVEN_STEPS = 6;
/** The rehearsal ends once it has taken both so long and so many steps, for any of these pairs. */
const ENOUGH = [
  { milliseconds: 1500, steps: EVEN_STEPS },
  { milliseconds: 10_000, steps: METERED_STEPS },
];

export interface Rehearsed {
  /** How long each step took, in order. */
  readonly milliseconds: number[];
  /** What a step takes beside the state that lasts between steps. */
  readonly stepBytes: number;
}

function batchOf(records: number, rowsEach: number | undefined): Batch {
  if (rowsEach === undefined) return { indices: new Int32Array(records) };
  const rowCounts = new Int32Array(records).fill(rowsEach);
  return { indices: new Int32Array(records * rowsEach), rowCounts };
}

async function rehearseNow(run: Traced, most: number, rowsEach?: number): Promise<Rehearsed> {
  const { model, plan, privateStep, ranks, signal } = run;
  const own = model.variables.map((variable) => variable.clone());
  const search = nonFiniteSearch(model.variables);
  // Straight after each update, so that no other code ever sees the made-up weights.
  const putBack = (): void => model.variables.forEach((variable, i) => variable.assign(own[i]));
  const sampled = plan.sampler[Symbol.iterator]();
  const even = Math.ceil(plan.expectedBatchSize / ranks.size);
  const milliseconds: number[] = [];
  const meter = new MemoryMeter();
  try {
    const start = performance.now();
    let [last, turnEnds] = [start, start + TURN_MS];
    for (let step = 1; step <= most; step++) {
      const { length } = ranks.shareOf(sampled.next().value);
      if (step <= METERED_STEPS) meter.mark();
      await privateStep.take(batchOf(step <= EVEN_STEPS ? even : length, rowsEach), putBack);
      if (step === METERED_STEPS) meter.stop();
      search();
      if (step >= METERED_STEPS && performance.now() >= turnEnds) {
        await turn();
        turnEnds = performance.now() + TURN_MS;
      }
      const now = performance.now();
      milliseconds.push(now - last);
      last = now;
      const enough = ENOUGH.some((each) => now - start >= each.milliseconds && step >= each.steps);
      if (ranks.any(enough || signal?.aborted === true)) break;
    }
  } finally {
    meter.stop();
    for (const values of own) values.dispose();
  }
  return { milliseconds, stepBytes: meter.bytes };
}

let lastInLine: Promise<unknown> = Promise.resolve();

/**
 * `rowsEach` is given if the records are users. The run must have an optimizer of its own.
 * Rehearsals take turns, as each would count the other's time and memory.
 */
export function rehearse(run: Traced, most: number, rowsEach?: number): Promise<Rehearsed> {
  const rehearsed = lastInLine.then(() => rehearseNow(run, most, rowsEach));
  lastInLine = rehearsed.catch(() => {});
  return rehearsed;
}

/** Early steps also compile, and wait for the JavaScript to be optimised, so only the later half counts. */
export function steadyMilliseconds({ milliseconds }: Rehearsed): number {
  const later = milliseconds.slice(milliseconds.length >> 1);
  return later.reduce((sum, each) => sum + each, 0) / Math.max(1, later.length);
}
