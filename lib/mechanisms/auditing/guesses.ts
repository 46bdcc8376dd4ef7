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
 * Tries every rank rule, each with an equal share of the significance (Bonferroni), so that the
 * best of them is still a bound. Among tied scores the "in" canaries rank lowest. No order gives a
 * rule more errors, so the bound is at most that of any fair tie-break, and no order can sway it.
 */
export function byRank(values: Float64Array, isIn: Uint8Array, significance: number): Evidence {
  const canaries = values.length;
  const ascending = new Int32Array(canaries)
    .map((_, i) => i)
    .sort((a, b) => values[a] - values[b] || isIn[b] - isIn[a]);
  const insBelow = new Int32Array(canaries + 1);
  ascending.forEach((canary, rank) => (insBelow[rank + 1] = insBelow[rank] + isIn[canary]));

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
