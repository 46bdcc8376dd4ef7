import { checkChoice, ConfigurationError } from '../../base/errors';
import type { Block, Blocks } from './blocks';

/** The weight of a block's share of the budget. Any positive weights give the same guarantee. */
const weights = {
  /** One scale for all, which makes the largest scale the least it can be. */
  isotropic: ({ sensitivity }: Block): number => sensitivity ** 2,
  /** Minimises the sum of the blocks' variances. */
  proportional: ({ sensitivity }: Block): number => sensitivity,
  /** Minimises the total squared error over all values. */
  sizeWeighted: ({ sensitivity, size }: Block): number => sensitivity * Math.sqrt(size || 1),
};

/** How noise is shared out between groups, and between gradients and second moments. */
export type NoiseAllocation = keyof typeof weights;

export function checkAllocation(value: unknown): NoiseAllocation | undefined {
  if (value === undefined) return undefined;
  return checkChoice('allocation', value, Object.keys(weights) as NoiseAllocation[]);
}

/**
 * Block k gets s_k = σ·Δ_k / √w_k, for shares w that sum to 1. Then Σ (Δ_k / s_k)² = 1 / σ², so
 * the whole release is one Gaussian mechanism with multiplier σ, under every accountant.
 */
export function allocate(
  noiseMultiplier: number,
  { blocks, streams }: Blocks,
  allocation: NoiseAllocation = streams.length > 1 ? 'proportional' : 'isotropic',
): number[] {
  const weigh = weights[allocation];
  const total = blocks.reduce((sum, block) => sum + weigh(block), 0);
  return blocks.map((block) => {
    const stddev = noiseMultiplier * block.sensitivity * Math.sqrt(total / weigh(block));
    // Outside this range float32 would flush the noise to zero, or overflow.
    if (stddev >= 1e-30 && stddev <= 1e30) return stddev;
    if (noiseMultiplier === 0) return 0;
    throw new ConfigurationError(
      `The noise would have the standard deviation ${stddev}, but float32 holds it only in [1e-30, 1e30]. Bring the clip norm nearer to 1.`,
    );
  });
}

/** The least float32 that is not below `stddev`: rounding may add noise, and never removes it. */
export function roundUp(stddev: number): number {
  const nearest = Math.fround(stddev);
  // Between half a unit in the last place and one and a half, so this is the next float32.
  return nearest >= stddev ? nearest : Math.fround(nearest * (1 + 1.25 * 2 ** -24));
}
