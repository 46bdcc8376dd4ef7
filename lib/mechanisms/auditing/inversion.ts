import { bisect } from '../../base/numerics/bisection';
import type { Evidence, Outcome } from './guesses';

/** For one outcome and level: whether a privacy parameter is rejected as too small. */
export type HypothesisTest = (outcome: Outcome, level: number) => (parameter: number) => boolean;

const TOLERANCE = 1e-4;

/** The largest parameter that any outcome rejects, or 0. It rounds down, to a rejected value. */
export function largestRejected({ outcomes, level }: Evidence, test: HypothesisTest): number {
  let low = 0;
  for (const outcome of outcomes) {
    const rejects = test(outcome, level);
    if (!rejects(low)) continue;
    // This ends, because a large enough parameter explains even an attack with no errors.
    let high = low + 1;
    while (rejects(high)) [low, high] = [high, 2 * high];
    [low] = bisect(rejects, [low, high], { tolerance: TOLERANCE });
  }
  return low;
}
