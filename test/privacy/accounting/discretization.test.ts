import {
  AccountingError,
  ConfigurationError,
  dpsgd,
  epsDelta,
  identity,
  laplace,
  type LossDistribution,
  setDiscretization,
} from '../../../lib/accounting';
import { addon, composition } from '../../../lib/privacy/accounting/addon';
import { basicKinds } from '../../../lib/privacy/accounting/basic-kinds';
import {
  call,
  expectation,
  expectNear,
  expectTightBound,
  gaussianDelta,
  poissonDelta,
  responseDelta,
  tail,
} from './exact';
import { griddedGaussian, step } from './steps';

function deltaOf(
  { lowestLoss, step: h, masses, infinityMass }: LossDistribution,
  epsilon: number,
): number {
  return masses.reduce(
    (sum, mass, i) => sum - mass * Math.min(0, Math.expm1(epsilon - lowestLoss - i * h)),
    infinityMass,
  );
}

describe('the distribution', () => {
  test('connects the dots: exact on the grid, above the curve between', () => {
    const { remove } = dpsgd.gaussian(1).pld({ discretization: 0.5 });
    const zero = Math.round(-remove.lowestLoss / 0.5);
    [0.17157338, 0.19540064, 0.17506308].forEach((mass, i) =>
      expectNear(remove.masses[zero + i], mass),
    );
    expectTightBound(deltaOf(remove, 1), gaussianDelta(1, 1), 1e-11);
    expectNear(deltaOf(remove, 0.75), 0.189611);
    expectNear(gaussianDelta(1, 0.75), 0.177633, 1e-5);
  });

  test('has both directions, and removal answers for a sampled Gaussian', () => {
    const process = step(0.8, 0.01).repeat(1000);
    const { remove, add } = process.pld();
    expectNear(deltaOf(remove, 3.141018), 1e-5, 1e-4);
    expectNear(deltaOf(add, 1.983185), 1e-5, 1e-4);
    expectNear(process.deltaAt(1), Math.max(deltaOf(remove, 1), deltaOf(add, 1)), 1e-9);
    for (const { masses, infinityMass } of [remove, add]) {
      expectTightBound(
        masses.reduce((sum, mass) => sum + mass, infinityMass),
        1,
        1e-8,
      );
    }
  });

  // Removal is the worse for every built-in kind, so a pair of coins stands in for the Laplace one.
  test.each([
    ['remove', 'add', 1],
    ['add', 'remove', 2],
  ])('answers by %s where that is worse than %s', (worse, better, cacheKey) => {
    // Heads come 4 times in 7 against once in 7: δ(ε) is (4 − e^ε) / 7, or (6 − 3e^ε) / 7 reversed.
    const table = (offset: number, ...sevenths: number[]) => ({
      step: Math.LN2,
      offset,
      masses: Float64Array.from(sevenths, (count) => count / 7),
      infinityMass: 0,
    });
    const pair = {
      type: 'masses',
      [worse]: table(-1, 3, 0, 0, 4),
      [better]: table(-2, 1, 0, 0, 6),
    };
    const lower = jest.spyOn(basicKinds.laplace, 'lower');
    lower.mockReturnValue([{ mechanism: pair as never, count: 1 }]);
    try {
      const coins = laplace(cacheKey);
      expectTightBound(coins.epsilonAt(0.1), Math.log(3.3), 1e-4);
      expectTightBound(coins.deltaAt(Math.log(3)), 1 / 7, 1e-4);
      expectTightBound(0.6, coins.betaAt(0.1), 1e-4);
    } finally {
      lower.mockRestore();
    }
  });

  test.each(['remove', 'add'] as const)(
    'puts the tail that it cuts at infinity: %s',
    (direction) => {
      const shallow = { logMassTruncationBound: -3, discretization: 0.01 };
      const distribution = griddedGaussian(1).pld(shallow)[direction];
      expect(distribution.infinityMass).toBeGreaterThan(1e-4);
      for (const epsilon of [0, 1, 2, 4]) {
        expect(deltaOf(distribution, epsilon)).toBeGreaterThanOrEqual(gaussianDelta(1, epsilon));
      }
    },
  );

  test('of the identity is one atom at 0', () => {
    expect(identity().pld().add).toMatchObject({
      lowestLoss: 0,
      infinityMass: 0,
      masses: { 0: 1 },
    });
  });

  test('is a copy', () => {
    const process = step(2, 0.1).repeat(3);
    process.pld().remove.masses.fill(0);
    expect(process.pld().remove.masses.some((mass) => mass > 0)).toBe(true);
  });

  test('gives a trade-off curve just below the Gaussian’s', () => {
    for (const z of [-2, 0, 1, 4]) {
      expectTightBound(tail(1 - z), griddedGaussian(3).repeat(9).betaAt(tail(z)), 1e-5);
    }
    expect(epsDelta(1, 0.25).betaAt(0)).toBeCloseTo(0.75, 12);
    expect(epsDelta(1, 0.25).betaAt(1)).toBe(0);
    expect(epsDelta(1).betaAt(0.1)).toBeCloseTo(1 - 0.1 * Math.E, 9);
    expect([0, 1].map((prior) => epsDelta(1).riskAt(prior))).toEqual([0, 0]);
  });

  test('supplied on a fine grid is coarsened by splitting, not by rounding up', () => {
    const grid = {
      mode: 'fixed',
      step: 1e-4,
      logTail: -50,
      tailMass: 1e-15,
      maxSize: 1e7,
    } as const;
    const mechanism = { type: 'binomialMixture', sigma: 0.8, rate: 0.01, trials: 1 } as const;
    const [remove, add] = composition([{ mechanism, count: 1 }], grid).sync();
    const uses = [{ mechanism: { type: 'masses', remove, add } as const, count: 1000 }];
    const [coarse] = composition(uses, { ...grid, step: 1e-3 }).sync();
    expectNear(addon().epsilonAt(coarse, 1e-5), 3.14144);
  });
});

describe('δ below round-off', () => {
  // Ten thousand steps of σ = 100 are one Gaussian with σ = 1.
  const process = griddedGaussian(100).repeat(10_000);

  test.each([6, 8, 10, 14])('δ(%d) is found by tilting', (epsilon) => {
    expectTightBound(process.deltaAt(epsilon), gaussianDelta(1, epsilon), 3e-3);
  });

  test.each([1e-9, 1e-13, 1e-18, 1e-30])('so is ε(%d)', (delta) => {
    expectTightBound(process.epsilonAt(delta), dpsgd.gaussian(1).epsilonAt(delta), 1e-4);
  });

  test('different steps share one tilt', () => {
    const mixed = griddedGaussian(10).repeat(50).compose(griddedGaussian(20).repeat(200));
    expectTightBound(mixed.epsilonAt(1e-18), dpsgd.gaussian(1).epsilonAt(1e-18), 1e-5);
  });

  test('bounded losses match the binomial sum', () => {
    expectTightBound(epsDelta(0.1).repeat(400).deltaAt(19), responseDelta(0.1, 0, 400, 19), 1e-6);
  });

  test('ε does not jump between neighbouring δ', () => {
    const run = step(4, 0.00033).repeat(10_000);
    const [smaller, larger] = [1.1e-18, 1.13e-18].map((delta) => run.epsilonAt(delta));
    expect(larger).toBeLessThan(smaller);
    // At this much noise the central limit is close, and a little low.
    const limit = dpsgd.gaussian(1 / (0.033 * Math.sqrt(Math.expm1(1 / 16)))).epsilonAt(1.1e-18);
    expectTightBound(smaller, limit, 0.02);
  });

  test('ε and δ invert each other where rare large losses set the tail', () => {
    const run = step(1, 1e-3).repeat(1000);
    expectNear(run.deltaAt(run.epsilonAt(1e-18)), 1e-18, 2e-3);
  });

  test('many steps at a tiny rate cost about their one largest loss', () => {
    // The rest of the sum has a deviation of 0.002 and a positive mean, so it adds very little.
    const delta = 1e4 * poissonDelta(0.8, 1e-5, 0.1);
    expect(delta).toBeLessThan(1e-12);
    const epsilon = step(0.8, 1e-5).repeat(1e4).epsilonAt(delta, { maxGridSize: 1e6 });
    expectTightBound(epsilon, 0.1, 0.03);
  });

  test('two sampled steps match quadrature', () => {
    const ratio = (z: number): number => 0.99 + 0.01 * Math.exp(z - 0.5);
    const exact = expectation(
      (z) => ratio(z) * 0.01 * call(1, (Math.exp(4.5) / ratio(z) - 0.99) / 0.01),
      40_000,
      14,
    );
    expect(exact).toBeLessThan(1e-18);
    expectTightBound(step(1, 0.01).repeat(2).deltaAt(4.5), exact, 2e-3);
    expectTightBound(step(1, 0.01).repeat(2).epsilonAt(exact), 4.5, 1e-4);
  });

  test('the round-off allowance covers the true error of the masses', () => {
    // Randomised response on its own grid has binomial masses, and exact zeros between them.
    const k = 100_000;
    const uses = [
      { mechanism: { type: 'epsDelta', epsilon: 2 ** -7, delta: 0 } as const, count: k },
    ];
    const grid = {
      mode: 'fixed',
      step: 2 ** -7,
      logTail: -50,
      tailMass: 1e-30,
      maxSize: 1e7,
    } as const;
    const [{ masses, offset, slack }] = composition(uses, grid).sync();
    const exact = new Float64Array(masses.length);
    for (let i = Math.abs(offset % 2), weight = 1; i < exact.length; i += 2) {
      exact[i] = weight;
      const truths = (offset + i + k) / 2;
      weight *= ((k - truths) / (truths + 1)) * Math.exp(2 ** -7);
    }
    const total = exact.reduce((sum, weight) => sum + weight);
    const error = masses.reduce((sum, mass, i) => sum + Math.abs(mass - exact[i] / total), 0);
    expect(error).toBeGreaterThan(0);
    expect(error).toBeLessThan(slack / 10);
    expect(slack).toBeLessThan(1e-7);
  });
});

describe('settings', () => {
  const process = step(1, 0.01).repeat(100);

  test('setDiscretization changes only what is named, and a query overrides it', () => {
    const fine = process.epsilonAt(1e-5);
    const original = setDiscretization({ discretization: 0.01 });
    try {
      expect(original).toMatchObject({
        discretization: 'auto',
        logMassTruncationBound: -50,
        tailMassTruncation: 1e-15,
        maxGridSize: 1e7,
      });
      expect(setDiscretization({ seed: 3 })).toEqual({ ...original, discretization: 0.01 });
      expect(process.epsilonAt(1e-5)).toBeGreaterThan(fine * 1.01);
      expect(process.epsilonAt(1e-5, { discretization: 'auto' })).toBe(fine);
    } finally {
      setDiscretization(original);
    }
  });

  test.each([
    { discretization: 0.05 },
    { logMassTruncationBound: -2 },
    { tailMassTruncation: 1e-4 },
    { maxGridSize: 300 },
  ])('%j loosens the bound, and is part of the cache key', (overrides) => {
    const { remove } = process.pld();
    const loose = process.pld(overrides).remove;
    expect(deltaOf(loose, 0.5)).toBeGreaterThan(deltaOf(remove, 0.5) * 1.01);
    expect(process.epsilonAt(1e-5, overrides)).toBeGreaterThan(
      process.epsilonAt(1e-5) * (1 - 1e-5),
    );
  });

  test('the default grid is 1e-4, refined only where it is too coarse', () => {
    expect(process.pld().remove.step).toBe(1e-4);
    expect(step(10, 1e-3).pld().remove.step).toBeLessThan(1e-5);
    expect(step(10, 1e-3).pld({ discretization: 1e-4 }).remove.step).toBe(1e-4);
  });

  test('the grid is coarsened to fit maxGridSize, or the query refused', () => {
    expect(process.pld({ maxGridSize: 5000 }).remove.masses.length).toBeLessThanOrEqual(5000);
    expect(() => step(1, 0.5).repeat(1e9).epsilonAt(1e-5, { maxGridSize: 100 })).toThrow(
      AccountingError,
    );
  });

  test('no tail truncation keeps the whole support, or refuses', () => {
    const exact = { tailMassTruncation: 0, discretization: 0.125 };
    const { lowestLoss, masses } = epsDelta(0.25).repeat(200).pld(exact).remove;
    expect(lowestLoss).toBeCloseTo(-50, 9);
    expect(masses).toHaveLength(801);
    expect(() => process.repeat(100).epsilonAt(1e-5, { tailMassTruncation: 0 })).toThrow(
      /exact composition.*maxGridSize/,
    );
  });

  test.each([
    { discretization: 0 },
    { discretization: NaN },
    { logMassTruncationBound: 1 },
    { tailMassTruncation: -1 },
    { maxGridSize: 1000.5 },
    { mcFailureProbability: 0 },
    { pessimistic: false },
    null,
  ])('%j is refused', (overrides) => {
    expect(() => setDiscretization(overrides as never)).toThrow(ConfigurationError);
    expect(() => process.epsilonAt(1e-5, overrides as never)).toThrow(ConfigurationError);
  });
});
