// Compositions that need no grid.
import { roundUp } from '../../base/numerics/rounding';
import type { Cost } from '../budget/cost';
import { basicComposition, type Releases } from '../budget/fixed-cost';
import type { MechanismUse } from './mechanism';

/** Replaces all plain Gaussians by one: their squared ratios μ = 1/σ add up exactly. */
export function mergeGaussians(uses: readonly MechanismUse[]): MechanismUse[] {
  const others: MechanismUse[] = [];
  let muSquared = 0;
  for (const use of uses) {
    if (use.mechanism.type === 'gaussian') muSquared += use.count / use.mechanism.sigma ** 2;
    else others.push(use);
  }
  if (muSquared === 0) return others;
  const sigma = roundUp(muSquared, uses.length + 4) ** -0.5;
  return [...others, { mechanism: { type: 'gaussian', sigma }, count: 1 }];
}

/** μ, if the merged uses are one Gaussian or nothing at all. */
export function gaussianMu(uses: readonly MechanismUse[]): number | undefined {
  if (uses.length === 0) return 0;
  const { mechanism } = uses[0];
  return uses.length === 1 && mechanism.type === 'gaussian' ? 1 / mechanism.sigma : undefined;
}

/** The bound of basic composition. Its ε is infinite unless every use has a fixed cost. */
export function basicBound(uses: readonly MechanismUse[]): Cost {
  const isFixed = (use: MechanismUse): use is MechanismUse & Releases => use.cost !== undefined;
  return uses.every(isFixed) ? basicComposition(uses) : { epsilon: Infinity, delta: 0 };
}
