// From samples to bounds, by Chernoff's and Hoeffding's inequalities in their relative-entropy form.
import type { Masses } from '../mechanism';
import type { LossHistogram } from './histogram';

/** KL(a ‖ p) between two coins, for a ≤ p. */
function relativeEntropy(a: number, p: number): number {
  const heads = a === 0 ? 0 : a * (a < p / 2 ? Math.log(a / p) : Math.log1p((a - p) / p));
  return heads + (1 - a) * Math.log1p((p - a) / (1 - p));
}

/**
 * The true mean of `count` independent values in [0, 1] exceeds this with probability at most
 * e^−level. It is the p ≥ mean with count·KL(mean ‖ p) = level.
 */
export function upperMean(mean: number, count: number, level: number): number {
  const target = level / count;
  // KL ≥ (p − a)² / 2p puts the start above the root, and KL is convex in p, so Newton's method
  // stays above it: stopping at any point is safe. It runs for every cell of a histogram, in a few
  // steps where a bisection would take fifty.
  let p = Math.min(mean + Math.sqrt(2 * mean * target) + 2 * target, 1 - 2 ** -40);
  if (!(p > mean && relativeEntropy(mean, p) >= target)) return 1;
  for (let iteration = 0; iteration < 100; iteration++) {
    const step = ((relativeEntropy(mean, p) - target) * p * (1 - p)) / (p - mean);
    if (!(step > 1e-14 * Math.min(p, 1 - p))) break;
    p -= step;
  }
  return Math.min(1, p * (1 + 1e-12));
}

/** The level that covers every rank of `count` samples in both directions. */
function bandLevel(count: number, failureProbability: number): number {
  return Math.log(2 * count) - Math.log(failureProbability);
}

/** The fewest samples whose band leaves at most `resolution` above the largest. */
export function sampleCount(resolution: number, failureProbability: number): number {
  for (let count = 1; ;) {
    const needed = Math.ceil(bandLevel(count, failureProbability) / -Math.log1p(-resolution));
    if (needed <= count) return count;
    count = needed;
  }
}

/** A distribution whose every upper tail is at least the true one, from untilted samples. */
export function pessimisticMasses(
  histogram: LossHistogram,
  count: number,
  failureProbability: number,
): Masses {
  const level = bandLevel(count, failureProbability);
  const { offset, weights } = histogram.occupied();
  const masses = new Float64Array(weights.length);
  const infinityMass = upperMean(0, count, level);
  let [seen, above] = [0, infinityMass];
  for (let i = weights.length - 1; i >= 0; i--) {
    if (weights[i] === 0) continue;
    seen += weights[i];
    const tail = Math.max(above, upperMean(seen / count, count, level));
    masses[i] = tail - above;
    above = tail;
  }
  return { step: histogram.step, offset, masses, infinityMass };
}
