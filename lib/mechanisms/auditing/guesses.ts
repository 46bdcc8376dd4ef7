import { createHash } from 'node:crypto';
import { RandomStream, key } from '../../base/random';
import { swap } from '../sampling/subsets';

/** All that a test needs to know of an attack. */
export interface Outcome {
  readonly canaries: number;
  readonly guesses: number;
  readonly errors: number;
}

/** Outcomes of rules that were fixed without seeing the coins, and the level to test each at. */
export interface Evidence {
  readonly outcomes: readonly Outcome[];
  readonly level: number;
}

/** The percentages of canaries guessed "in" from the top scores and "out" from the bottom ones. */
const RANK_RULES = [
  [50, 50],
  [70, 30],
  [30, 70],
  [25, 25],
  [10, 10],
  [2, 2],
  [25, 0],
  [0, 25],
  [5, 0],
  [0, 5],
] as const;

/** Guesses "in" at or above the threshold, and "out" below it. */
export function byThreshold(
  values: Float64Array,
  isIn: Uint8Array,
  threshold: number,
  significance: number,
): Evidence {
  const errors = values.reduce((sum, value, i) => sum + (+(value >= threshold) ^ isIn[i]), 0);
  const canaries = values.length;
  return { outcomes: [{ canaries, guesses: canaries, errors }], level: significance };
}

/**
 * The coins in ascending order of score. Ties are shuffled, with a seed that follows from how many of
 * each side are tied. So the result is repeatable, and the order of the canaries cannot sway it.
 */
function coinsByRank(values: Float64Array, isIn: Uint8Array): Int32Array {
  const ascending = new Int32Array(values.length)
    .map((_, i) => i)
    .sort((a, b) => values[a] - values[b] || isIn[a] - isIn[b]);
  const coins = ascending.map((canary) => isIn[canary]);
  const random = new RandomStream(key(createHash('sha256').update(coins).digest('hex')));
  for (let rank = 1, first = 0; rank < coins.length; rank++) {
    if (values[ascending[rank]] !== values[ascending[first]]) first = rank;
    else swap(coins, rank, first + random.below(rank - first + 1));
  }
  return coins;
}

/**
 * Tries every rank rule, each with an equal share of the significance (Bonferroni), so that the
 * best of them is still a bound.
 */
export function byRank(values: Float64Array, isIn: Uint8Array, significance: number): Evidence {
  const canaries = values.length;
  const insBelow = new Int32Array(canaries + 1);
  coinsByRank(values, isIn).forEach((coin, rank) => (insBelow[rank + 1] = insBelow[rank] + coin));

  const outcomes = RANK_RULES.map((percentages) => {
    const [top, bottom] = percentages.map((percent) => Math.floor((canaries * percent) / 100));
    const insAtTop = insBelow[canaries] - insBelow[canaries - top];
    return { canaries, guesses: top + bottom, errors: top - insAtTop + insBelow[bottom] };
  });
  return {
    outcomes: outcomes.filter(({ guesses }) => guesses > 0),
    level: significance / RANK_RULES.length,
  };
}
