// Compositions that need no grid.
import { type Fraction, fractionOf, sumAbove } from '../../base/numerics/fractions';
import type { Use } from './mechanism';

/** Covers the rounding of a sum of `terms` non-negative products, upwards. */
function roundUp(sum: number, terms: number): number {
  return sum * (1 + (terms + 2) * Number.EPSILON);
}

/** Replaces all plain Gaussians by one: their squared ratios μ = 1/σ add up exactly. */
export function mergeGaussians(uses: readonly Use[]): Use[] {
  const others: Use[] = [];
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
export function gaussianMu(uses: readonly Use[]): number | undefined {
  if (uses.length === 0) return 0;
  const { mechanism } = uses[0];
  return uses.length === 1 && mechanism.type === 'gaussian' ? 1 / mechanism.sigma : undefined;
}

interface Guarantee {
  epsilon: number;
  delta: number;
}

/** The ε of all the runs, where the mechanism has one that is not a function of δ. */
function epsilonOf({ mechanism, count }: Use): Fraction | undefined {
  switch (mechanism.type) {
    case 'epsDelta':
      return fractionOf(count, mechanism.epsilon);
    case 'laplace':
      return fractionOf(count, 1, mechanism.scale);
    case 'discreteLaplace':
      return fractionOf(count, mechanism.sensitivity, mechanism.scale);
    default:
      return undefined;
  }
}

/**
 * The sum of the ε, and the chance that any δ strikes. Unlike a grid, it is sharp at that point.
 * Parameters are read as decimals and added exactly, so parts that fill a budget fit in it.
 */
export function basicComposition(uses: readonly Use[]): Guarantee {
  const epsilons: Fraction[] = [];
  const deltas: Fraction[] = [];
  let logSurvival = 0;
  for (const use of uses) {
    const epsilon = epsilonOf(use);
    if (!epsilon) return { epsilon: Infinity, delta: 0 };
    epsilons.push(epsilon);
    if (use.mechanism.type !== 'epsDelta') continue;
    deltas.push(fractionOf(use.count, use.mechanism.delta));
    logSurvival += use.count * Math.log1p(-use.mechanism.delta);
  }
  // 1 − Π(1 − δ) is below Σδ, but for small δ by less than the allowance for its rounding.
  const anyStrikes = roundUp(Math.abs(Math.expm1(logSurvival)), uses.length);
  return { epsilon: sumAbove(epsilons), delta: Math.min(1, anyStrikes, sumAbove(deltas)) };
}
