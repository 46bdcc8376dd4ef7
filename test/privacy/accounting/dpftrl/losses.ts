import type { LossDistribution } from '../../../../lib/accounting';
import { BLOCK } from '../../../../lib/privacy/accounting/dpftrl/addon';
import type { LossModel } from '../../../../lib/privacy/accounting/dpftrl/sampling';

interface Options {
  blocks: number;
  firstBlock?: number;
  removeTilt?: number;
  addTilt?: number;
  /** Used for every sample in place of fresh correlated noise. */
  given?: number[];
}

type Drawn = Record<'noise' | 'remove' | 'removeWeights' | 'add' | 'addWeights', Float64Array>;

/** The addon's raw samples. */
export function draw(model: LossModel, sigma: number, options: Options): Drawn {
  const { blocks, firstBlock = 0, removeTilt = 0, addTilt = 0, given } = options;
  const [remove, removeWeights, add, addWeights] = [0, 1, 2, 3].map(
    () => new Float64Array(blocks * BLOCK),
  );
  const noise = new Float64Array(blocks * BLOCK * model.dimension);
  if (given) noise.forEach((_, i) => (noise[i] = given[Math.floor(i / BLOCK) % given.length]));
  const drawn = given ? 1 : 0;
  model.sample(
    7,
    firstBlock,
    blocks,
    sigma,
    noise,
    drawn,
    remove,
    removeWeights,
    removeTilt,
    add,
    addWeights,
    addTilt,
    0,
  );
  return { noise, remove, removeWeights, add, addWeights };
}

/** Passes if the mean of `values` is within 4.5 standard errors of `expected`. */
export function expectMean(values: Float64Array, expected: number): void {
  const mean = values.reduce((a, b) => a + b) / values.length;
  const variance = values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / values.length;
  expect(Math.abs(mean - expected)).toBeLessThan(4.5 * Math.sqrt(variance / values.length));
}

export function hockeyStick(
  epsilon: number,
  losses: Float64Array,
  logWeights: Float64Array,
): Float64Array {
  return losses.map(
    (loss, i) => Math.exp(logWeights[i]) * Math.max(0, -Math.expm1(epsilon - loss)),
  );
}

/**
 * δ(ε) between a mixture of unit Gaussians, each a weight and a mean, and the standard one, by the
 * midpoint rule over the whole output space.
 */
export function quadrature(
  mixture: [number, number[]][],
  epsilon: number,
  step: number,
): { remove: number; add: number } {
  const total = { remove: 0, add: 0 };
  const visit = (axis: number, absent: number, present: number[]): void => {
    if (axis === mixture[0][1].length) {
      const p = present.reduce((a, b) => a + b);
      total.remove += Math.max(0, p - scale * absent);
      total.add += Math.max(0, absent - scale * p);
      return;
    }
    for (const [q, ...p] of cells[axis]) {
      visit(
        axis + 1,
        absent * q,
        present.map((mass, i) => mass * p[i]),
      );
    }
  };
  const scale = Math.exp(epsilon);
  const mass = (x: number): number => (step * Math.exp((-x * x) / 2)) / Math.sqrt(2 * Math.PI);
  const points = Array.from({ length: Math.ceil(14 / step) }, (_, i) => -6.5 + (i + 0.5) * step);
  const cells = mixture[0][1].map((_, axis) =>
    points.map((x) => [mass(x), ...mixture.map(([, mean]) => mass(x - mean[axis]))]),
  );
  visit(
    0,
    1,
    mixture.map(([weight]) => weight),
  );
  return total;
}

export function deltaOf(
  { lowestLoss, step, masses, infinityMass }: LossDistribution,
  epsilon: number,
): number {
  return masses.reduce(
    (sum, mass, i) => sum + mass * Math.max(0, -Math.expm1(epsilon - lowestLoss - i * step)),
    infinityMass,
  );
}

export function expectBetween(value: number, low: number, high: number): void {
  expect(value).toBeGreaterThanOrEqual(low);
  expect(value).toBeLessThanOrEqual(high);
}
