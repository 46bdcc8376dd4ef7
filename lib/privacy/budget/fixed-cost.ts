// Basic composition, for releases that have one (ε, δ) and not a curve of them.
import { fractionOf, sumAbove } from '../../base/numerics/fractions';
import { roundUp } from '../../base/numerics/rounding';
import type { Cost } from './cost';

/** An exact cost whose ε is `epsilon` / `divisor`: Laplace noise of scale 3 costs a third. */
export interface FixedCost extends Cost {
  readonly divisor: number;
}

/** `count` releases that each have this cost. */
export interface Releases {
  readonly cost: FixedCost;
  readonly count: number;
}

/**
 * The sum of the ε, and the chance that any δ strikes. Unlike a grid, it is sharp at that point.
 * Parameters are read as decimals and added exactly, so parts that fill a budget fit in it.
 */
export function basicComposition(parts: readonly Releases[]): Cost {
  const epsilons = parts.map(({ cost, count }) => fractionOf(count, cost.epsilon, cost.divisor));
  const risky = parts.filter(({ cost }) => cost.delta > 0);
  const deltas = risky.map(({ cost, count }) => fractionOf(count, cost.delta));
  const logSurvival = risky.reduce(
    (sum, { cost, count }) => sum + count * Math.log1p(-cost.delta),
    0,
  );
  // 1 − Π(1 − δ) is below Σδ, but for small δ by less than the allowance for its rounding.
  const anyStrikes = roundUp(Math.abs(Math.expm1(logSurvival)), parts.length);
  return { epsilon: sumAbove(epsilons), delta: Math.min(1, anyStrikes, sumAbove(deltas)) };
}
