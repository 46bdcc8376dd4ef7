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

/** About this many sizes of batch can differ in the programs that they need. */
const MOST_SIZES = 32;

interface Timed {
  readonly milliseconds: number;
  /** Whether no earlier batch had its size, so that it may have compiled a program. */
  readonly novel: boolean;
}

export interface Rehearsed {
  readonly steps: readonly Timed[];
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
  const steps: Timed[] = [];
  const sizes = new Set<number>();
  const meter = new MemoryMeter();
  try {
    const start = performance.now();
    let [last, turnEnds] = [start, start + TURN_MS];
    for (let step = 1; step <= most; step++) {
      const { length } = ranks.shareOf(sampled.next().value);
      if (step <= METERED_STEPS) meter.mark();
      const size = step <= EVEN_STEPS ? even : length;
      await privateStep.take(batchOf(size, rowsEach), putBack);
      if (step === METERED_STEPS) meter.stop();
      search();
      if (step >= METERED_STEPS && performance.now() >= turnEnds) {
        await turn();
        turnEnds = performance.now() + TURN_MS;
      }
      const now = performance.now();
      steps.push({ milliseconds: now - last, novel: !sizes.has(size) });
      sizes.add(size);
      last = now;
      const enough = ENOUGH.some((each) => now - start >= each.milliseconds && step >= each.steps);
      if (ranks.any(enough || signal?.aborted === true)) break;
    }
  } finally {
    meter.stop();
    for (const values of own) values.dispose();
  }
  return { steps, stepBytes: meter.bytes };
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

const sumOf = (steps: readonly Timed[]): number =>
  steps.reduce((sum, { milliseconds }) => sum + milliseconds, 0);

/** Early steps wait for the JavaScript to be optimised, so only the later half counts. */
function typicalOf(steps: readonly Timed[]): number {
  const later = steps.slice(steps.length >> 1);
  return sumOf(later) / Math.max(1, later.length);
}

/** The milliseconds of a step that compiles nothing, and those of `count` steps from a run's start. */
export function timeOf(
  { steps }: Rehearsed,
  count: number,
  batchSize: number,
): { perStep: number; all: number } {
  const repeats = steps.filter(({ novel }) => !novel);
  const perStep = typicalOf(repeats.length > 0 ? repeats : steps);
  const left = count - steps.length;
  // A sampled batch's size lies within some five deviations. Each new one costs a surplus, once.
  const novel = steps.filter((step) => step.novel);
  const unseen = Math.min(MOST_SIZES, 5 * Math.sqrt(batchSize)) - novel.length;
  const surplus = Math.max(0, typicalOf(novel.slice(1)) - perStep);
  const compiling = surplus * Math.max(0, Math.min(unseen, left));
  return { perStep, all: sumOf(steps) + perStep * left + compiling };
}
