import fc from 'fast-check';
import {
  compose,
  discreteGaussian,
  dpsgd,
  type DpProcess,
  epsDelta,
  laplace,
  processFromJSON,
} from '../../../lib/accounting';
import { expectNear, expectTightBound, gaussianDelta, poissonDelta, responseDelta } from './exact';
import { griddedGaussian, step } from './steps';

const runs = { seed: 7, numRuns: 30 };
const quick = { maxGridSize: 50_000 };

/** Evenly spread in its logarithm. */
function scale(min: number, max: number): fc.Arbitrary<number> {
  return fc.noBias(fc.integer({ min: 0, max: 1e6 })).map((i) => min * (max / min) ** (i / 1e6));
}
const count = (max: number): fc.Arbitrary<number> => scale(1, max).map(Math.round);

const anyProcess = fc.oneof(
  fc.tuple(scale(0.7, 5), scale(1e-3, 0.3), count(100)).map(([s, q, k]) => step(s, q).repeat(k)),
  scale(1, 10).map(dpsgd.gaussian),
  scale(1, 10).map(laplace),
  scale(1, 10).map((sigma) => discreteGaussian({ sigma })),
  scale(0.01, 1).map((epsilon) => epsDelta(epsilon, 1e-12)),
);

test('ε falls with noise and δ, and rises with rate, steps and group size', () => {
  const epsilon = (
    sigma: number,
    sampleRate: number,
    k: number,
    delta: number,
    groupSize = 1,
  ): number =>
    dpsgd
      .groupPoisson(dpsgd.gaussian(sigma), { sampleRate, groupSize })
      .repeat(k)
      .epsilonAt(delta, quick);
  fc.assert(
    fc.property(scale(0.5, 20), scale(1e-3, 0.8), count(3000), scale(1e-14, 1e-6), (s, q, k, d) => {
      const base = epsilon(s, q, k, d);
      expect(epsilon(s * 1.02, q, k, d)).toBeLessThan(base);
      expect(epsilon(s, q, k, d * 1.5)).toBeLessThan(base);
      expect(epsilon(s, q * 1.02, k, d)).toBeGreaterThan(base);
      expect(epsilon(s, q, Math.ceil(k * 1.05), d)).toBeGreaterThan(base);
      expect(epsilon(s, q, k, d, 2)).toBeGreaterThan(base);
    }),
    runs,
  );
});

test('allocation costs less over more steps, and more with more of them taken', () => {
  const epsilon = (sigma: number, k: number, t: number): number =>
    dpsgd.kOutOfT(dpsgd.gaussian(sigma), { k, t }).epsilonAt(1e-6, quick);
  fc.assert(
    fc.property(scale(0.8, 5), count(5), count(100), (sigma, k, extra) => {
      const base = epsilon(sigma, k, k + extra);
      expect(epsilon(sigma, k, 2 * (k + extra))).toBeLessThan(base);
      expect(epsilon(sigma, k + 1, k + extra)).toBeGreaterThan(base);
    }),
    { ...runs, numRuns: 8 },
  );
});

test('order, grouping and storage do not change ε, and composing never lowers it', () => {
  fc.assert(
    fc.property(anyProcess, anyProcess, anyProcess, (a, b, c) => {
      const epsilon = (process: DpProcess, seed = 0): number =>
        process.epsilonAt(1e-6, { ...quick, seed });
      const all = epsilon(compose(a, b, c));
      expect(epsilon(c.compose(b.compose(a)), 1)).toBe(all);
      expect(epsilon(processFromJSON(JSON.stringify(b.compose(a, c))), 2)).toBe(all);
      expect(epsilon(a.compose(b))).toBeLessThanOrEqual(all * (1 + 1e-5));
    }),
    runs,
  );
});

test('a power equals a product of the same steps', () => {
  fc.assert(
    fc.property(scale(0.7, 5), scale(1e-2, 0.5), count(20), (sigma, rate, k) => {
      const distinct = Array.from({ length: k }, (_, i) => step(sigma * (1 + i * 1e-15), rate));
      const grid = { discretization: 1e-3 };
      expectNear(
        compose(...distinct).epsilonAt(1e-6, grid),
        step(sigma, rate).repeat(k).epsilonAt(1e-6, grid),
        1e-5,
      );
    }),
    runs,
  );
});

describe('no setting gives a δ below the truth', () => {
  const settings = fc.record({
    discretization: scale(1e-3, 2),
    logMassTruncationBound: scale(2, 80).map((x) => -x),
    tailMassTruncation: scale(1e-20, 1e-2),
    maxGridSize: scale(500, 20_000).map(Math.round),
  });
  const many = { ...runs, numRuns: 150 };

  test('for Gaussians', () => {
    fc.assert(
      fc.property(scale(0.1, 8), count(500), scale(0.01, 10), settings, (mu, k, z, overrides) => {
        const process = griddedGaussian(Math.sqrt(k) / mu).repeat(k);
        const epsilon = mu * (mu / 2 + z);
        const exact = gaussianDelta(mu, epsilon);
        expectTightBound(process.deltaAt(epsilon, overrides), exact, Infinity);
        expectTightBound(process.epsilonAt(exact, overrides), epsilon, Infinity);
      }),
      many,
    );
  });

  test('for randomised response', () => {
    fc.assert(
      fc.property(
        scale(0.01, 2),
        count(300),
        scale(0.01, 0.99),
        settings,
        (each, k, share, overrides) => {
          const epsilon = share * k * each;
          const delta = epsDelta(each).repeat(k).deltaAt(epsilon, overrides);
          expectTightBound(delta, responseDelta(each, 0, k, epsilon), Infinity);
        },
      ),
      many,
    );
  });

  test('for one Poisson step', () => {
    fc.assert(
      fc.property(
        scale(0.1, 2),
        scale(1e-6, 0.99),
        scale(1e-3, 2),
        settings,
        (sigma, rate, epsilon, overrides) => {
          const delta = step(sigma, rate).deltaAt(epsilon, overrides);
          expectTightBound(delta, poissonDelta(sigma, rate, epsilon), Infinity);
        },
      ),
      many,
    );
  });
});
