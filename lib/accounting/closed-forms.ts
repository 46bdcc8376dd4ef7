// Compositions that need no grid.
import type { Mechanism, Use } from './mechanism';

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

function guaranteeOf(mechanism: Mechanism): Guarantee {
  switch (mechanism.type) {
    case 'epsDelta':
      return mechanism;
    case 'laplace':
      return { epsilon: roundUp(mechanism.epsilon, 0), delta: 0 };
    case 'discreteLaplace':
      return { epsilon: roundUp(mechanism.sensitivity / mechanism.scale, 0), delta: 0 };
    default:
      return { epsilon: Infinity, delta: 0 };
  }
}

/** The sum of the ε, and the chance that any δ strikes. Unlike a grid, it is sharp at that point. */
export function basicComposition(uses: readonly Use[]): Guarantee {
  if (uses.length === 1 && uses[0].count === 1) return guaranteeOf(uses[0].mechanism);
  let epsilon = 0;
  let logSurvival = 0;
  for (const { mechanism, count } of uses) {
    const guarantee = guaranteeOf(mechanism);
    epsilon += count * guarantee.epsilon;
    logSurvival += count * Math.log1p(-guarantee.delta);
  }
  const delta = Math.min(1, roundUp(Math.abs(Math.expm1(logSurvival)), uses.length));
  return { epsilon: roundUp(epsilon, uses.length), delta };
}
