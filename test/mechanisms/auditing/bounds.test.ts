import fc from 'fast-check';
import { canaryScores, coinFlip, oneRun } from '../../../lib/auditing';
import { binomialCdf, normalCdf, normalQuantile } from '../../../lib/base/numerics/distributions';
import { EpsDeltaBound } from '../../../lib/mechanisms/auditing/eps-delta';
import { GdpBound, orderStatisticsTest, tradeOffTest } from '../../../lib/mechanisms/auditing/gdp';
import { byRank } from '../../../lib/mechanisms/auditing/guesses';
import { largestRejected } from '../../../lib/mechanisms/auditing/inversion';
import { ConfigurationError } from '../../../lib/base/errors';
import { RandomStream, fillGaussian, key } from '../../../lib/base/random';
import { auditOf, gaussianAudit } from './simulated';

const evidence = (canaries: number, guesses: number, errors: number) => ({
  outcomes: [{ canaries, guesses, errors }],
  level: 0.05,
});

/** Bounds round down, by at most the search's tolerance. */
function expectJustBelow(bound: number, exact: number, slack = 1e-6) {
  expect(bound).toBeLessThanOrEqual(exact + slack);
  expect(bound).toBeGreaterThan(exact - 1e-4 - slack);
}

describe('the (ε, δ) test', () => {
  // From jax_privacy 2.0.0.
  test.each([
    [500, 500, 169, 1e-5, 0.512931],
    [1000, 100, 5, 1e-5, 2.165176],
    [1000, 100, 5, 0, 2.172434],
  ])('m=%d, r=%d, u=%d, δ=%d gives %d', (m, r, u, delta, epsilon) => {
    expectJustBelow(new EpsDeltaBound(evidence(m, r, u)).epsilonAt(delta), epsilon);
  });

  test.each([100, 1000, 3000, 1e6])('%d perfect guesses give the closed form', (m) => {
    const s = 0.05 ** (1 / m);
    expectJustBelow(new EpsDeltaBound(evidence(m, m, 0)).epsilonAt(0), Math.log(s / (1 - s)));
  });

  test('δ agrees with a sum over every term of the formula', () => {
    const counts = fc.tuple(fc.integer({ min: 1, max: 300 }), fc.nat(500), fc.nat(50));
    const property = fc.property(counts, fc.nat(300), ([r, extra, percent], hundredths) => {
      const [m, u, epsilon] = [r + extra, Math.floor((r * percent) / 200), hundredths / 200];
      const rate = 1 / (1 + Math.exp(epsilon));
      const masses = [(1 - rate) ** r];
      for (let j = 0; j < r; j++) masses.push((masses[j] * (r - j) * rate) / (j + 1) / (1 - rate));
      const cdf = (j: number) => masses.slice(0, j + 1).reduce((a, b) => a + b);
      const rises = Array.from({ length: r - u }, (_, i) => (cdf(u + i + 1) - cdf(u)) / (i + 1));
      const expected = cdf(u) < 0.05 ? (0.05 - cdf(u)) / (2 * m * Math.max(...rises)) : 0;
      expect(new EpsDeltaBound(evidence(m, r, u)).deltaAt(epsilon)).toBeCloseTo(expected, 10);
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test('ε and δ are inverses, and the ends are 0', () => {
    const bound = new EpsDeltaBound(evidence(1000, 100, 5));
    expectJustBelow(bound.epsilonAt(bound.deltaAt(1.5)), 1.5);
    expect([bound.epsilonAt(1), bound.deltaAt(3), bound.deltaAt(1e6)]).toEqual([0, 0, 0]);
  });
});

describe('the μ-GDP tests', () => {
  // The order-statistics values are from NumPy, and the others from jax_privacy 2.0.0.
  test.each([
    ['order statistics', orderStatisticsTest, 500, 500, 169, 0.64019, 2.6302],
    ['order statistics', orderStatisticsTest, 1000, 100, 5, 0.97522, 4.252],
    ['trade-off', tradeOffTest, 500, 500, 169, 0.27551, 1.03062],
    ['trade-off', tradeOffTest, 1000, 100, 5, 0.78681, 3.3233],
  ])('%s, case %#', (_, method, m, r, u, mu, epsilon) => {
    const bound = new GdpBound(largestRejected(evidence(m, r, u), method));
    expectJustBelow(bound.mu, mu, 1e-5);
    expect(Math.abs(bound.epsilonAt(1e-5) - epsilon)).toBeLessThan(1e-3);
  });

  test('the p-value is the frequency in a simulation of its model', () => {
    const rejects = (canaries: number, guesses: number, errors: number, levels: number[]) =>
      levels.map((level) => orderStatisticsTest({ canaries, guesses, errors }, level)(1));
    expect(rejects(1000, 100, 5, [0.07065, 0.07075])).toEqual([false, true]);
    const [m, runs] = [30, 20_000];
    const seen = fillGaussian(key(1), new Float32Array(m * runs)).map((noise) => noise + 0.5);
    let hits = 0;
    for (let run = 0; run < runs; run++) {
      const ranked = seen.subarray(run * m, (run + 1) * m).sort((a, b) => b * b - a * a);
      hits += +(ranked.subarray(0, 10).filter((value) => value < 0).length <= 1);
    }
    const levels = [-3, 3].map((z) => hits / runs + z * Math.sqrt(0.25 / runs));
    expect(rejects(m, 10, 1, levels)).toEqual([false, true]);
  });

  test("the metrics are the Gaussian's", () => {
    const estimate = gaussianAudit(400, 1.5, 1, { threshold: 0.75 });
    const { mu } = estimate.gdp();
    const delta = normalCdf(mu / 2 - 1 / mu) - Math.E * normalCdf(-mu / 2 - 1 / mu);
    expect(estimate.deltaAt(1)).toBeCloseTo(delta, 9);
    expect(estimate.epsilonAt(delta)).toBeCloseTo(1, 6);
    expect(estimate.betaAt(0.1)).toBeCloseTo(normalCdf(normalQuantile(0.9) - mu), 9);
    expect(estimate.advantage()).toBeCloseTo(2 * normalCdf(mu / 2) - 1, 9);
    expect(() => estimate.epsilonAt(0)).toThrow(/epsDelta\(\)/);
  });

  test('only the test that assumes no independence survives a leak shared by all canaries', () => {
    // One loss l = |N(½, 1)| for the run, then each coin is misreported with chance 1 / (1 + e^l).
    // For each canary that is exactly 1-GDP.
    const random = new RandomStream(key(2));
    const outcomes = Array.from(fillGaussian(key(3), new Float32Array(1000)), (z) => {
      const rate = 1 / (1 + Math.exp(Math.abs(0.5 + z)));
      let errors = 0;
      for (let i = 0; i < 500; i++) errors += +(random.uniform() < rate);
      return { canaries: 500, guesses: 500, errors };
    });
    const alarms = (method: typeof tradeOffTest) =>
      outcomes.filter((outcome) => method(outcome, 0.05)(1)).length;
    expect(alarms(tradeOffTest)).toBeLessThanOrEqual(50);
    expect(alarms(orderStatisticsTest)).toBeGreaterThan(300);
  });

  test('randomised response at ε = 1 is overstated by the Gaussian curve alone', () => {
    const outcome = evidence(1000, 1000, 269);
    expect(new EpsDeltaBound(outcome).epsilonAt(1e-5)).toBeCloseTo(0.88, 2);
    const gdp = new GdpBound(largestRejected(outcome, orderStatisticsTest));
    expect(gdp.epsilonAt(1e-5)).toBeGreaterThan(4.5);
  });
});

describe('oneRun', () => {
  test('raises a false alarm on at most 5% of 1,000 runs with no leak', () => {
    let [alarms, peeking] = [0, 0];
    for (let seed = 0; seed < 1000; seed++) {
      const estimate = gaussianAudit(500, 0, seed);
      alarms += +(estimate.epsDelta().epsilonAt(0) > 0 || estimate.gdp().mu > 0);
      // The same runs do catch a threshold that is chosen with the coins.
      const ranked = [
        ...Array.from(estimate.inScores, (score) => [score, 1]),
        ...Array.from(estimate.outScores, (score) => [score, -1]),
      ].sort(([a], [b]) => a - b);
      let errors = estimate.outScores.length;
      const fewest = Math.min(...ranked.map(([, change]) => (errors += change)));
      peeking += +(binomialCdf(fewest, 500, 0.5) < 0.05);
    }
    expect(alarms).toBeGreaterThan(0);
    expect(alarms).toBeLessThanOrEqual(50);
    expect(peeking).toBeGreaterThan(300);
  });

  test('tied scores say nothing, even when listed by side', () => {
    const flip = coinFlip({ datasetSize: 2000, canaries: 2000, key: key(4) });
    const bySide = [...flip.outIndices, ...flip.inIndices];
    const estimate = oneRun(canaryScores(new Float32Array(2000), bySide), flip);
    expect(estimate.attackAuc()).toBe(0.5);
    expect(estimate.gdp().mu).toBe(0);
  });

  test.each([
    [500, 500, {}],
    [950, 50, {}],
    [950, 50, { threshold: 0 }],
  ])('equal scores give 0 with %d in after %d out, and %j', (ins, outs, options) => {
    const indices = Array.from({ length: 1000 }, (_, i) => i);
    const flip = { outIndices: indices.slice(0, outs), inIndices: indices.slice(-ins) };
    const estimate = oneRun(canaryScores(Array(1000).fill(3), indices), flip, options);
    const bounds = [
      estimate.gdp(),
      estimate.gdp({ assumeIndependence: false }),
      estimate.epsDelta(),
    ];
    expect(bounds.map((bound) => bound.epsilonAt(1e-5))).toEqual([0, 0, 0]);
  });

  test('partial ties give one outcome in any order', () => {
    const canaries = fc.array(fc.tuple(fc.nat(3), fc.nat(1)), { minLength: 4, size: 'large' });
    const errorsOf = (list: number[][]) =>
      byRank(
        Float64Array.from(list, ([score]) => score),
        Uint8Array.from(list, ([, coin]) => coin),
        0.05,
      ).outcomes.map(({ errors }) => errors);
    const property = fc.property(canaries, (list) => {
      const errors = errorsOf(list);
      expect(errorsOf(list.toSorted(([, x], [, y]) => x - y))).toEqual(errors);
    });
    fc.assert(property, { seed: 3 });
  });

  test('scores of 0 and 1 show most of a true leak, and seldom one that is not there', () => {
    const audited = (rateIn: number, rateOut: number, seed: number) => {
      const flip = coinFlip({ datasetSize: 4000, canaries: 4000, key: key(seed) });
      const random = new RandomStream(key(-seed));
      const draw = (indices: Int32Array, rate: number) =>
        Array.from(indices, () => Number(random.uniform() < rate));
      const values = [...draw(flip.inIndices, rateIn), ...draw(flip.outIndices, rateOut)];
      return oneRun(canaryScores(values, [...flip.inIndices, ...flip.outIndices]), flip)
        .epsDelta()
        .epsilonAt(0);
    };
    const leak = [1, 2, 3, 4, 5, 6].reduce((sum, seed) => sum + audited(0.27, 0.03, seed) / 6, 0);
    expect(leak).toBeGreaterThan(1.3);
    expect(leak).toBeLessThan(Math.log(9));
    const alarms = Array.from({ length: 60 }, (_, seed) => audited(0.3, 0.3, seed + 2)).filter(
      Boolean,
    );
    expect(alarms.length).toBeLessThanOrEqual(6);
  });

  test('scores of two values still show randomised response at ε = ln 3', () => {
    const side = (ones: number) => Array.from({ length: 1000 }, (_, i) => +(i < ones));
    const epsilon = auditOf(side(760), side(260)).epsDelta().epsilonAt(0);
    expect(epsilon).toBeGreaterThan(0.85);
    expect(epsilon).toBeLessThan(Math.log(3));
  });

  test('an attack that is worse than guessing gives 0', () => {
    const estimate = gaussianAudit(500, -3, 5);
    expect(estimate.epsDelta().epsilonAt(0)).toBe(0);
    expect(estimate.gdp({ assumeIndependence: false }).mu).toBe(0);
    expect([estimate.epsilonAt(1e-5), estimate.deltaAt(0), estimate.advantage()]).toEqual([
      0, 0, 0,
    ]);
    expect(estimate.betaAt(0.25)).toBeCloseTo(0.75, 12);
  });

  test('3,000 perfect guesses give finite bounds', () => {
    const estimate = gaussianAudit(3000, 100, 6, { threshold: 50, significance: 0.01 });
    const s = 0.01 ** (1 / 3000);
    expectJustBelow(estimate.epsDelta().epsilonAt(0), Math.log(s / (1 - s)));
    expectJustBelow(estimate.gdp().mu, 2 * normalQuantile(s));
    expect(estimate.gdp({ assumeIndependence: false }).mu).toBeLessThan(estimate.gdp().mu);
    expect(gaussianAudit(3000, 100, 6).gdp().mu).toBeLessThan(estimate.gdp().mu);
  });

  test('a score at the threshold is guessed in', () => {
    const estimate = auditOf(Array(50).fill(1), Array(50).fill(0), { threshold: 1 });
    expect(estimate.epsDelta().epsilonAt(0)).toBeCloseTo(3.493, 3);
  });

  test('rank rules count errors as a loop does, and share the significance', () => {
    const canaries = fc.uniqueArray(fc.tuple(fc.nat(999), fc.nat(1)), {
      minLength: 2,
      size: 'large',
      selector: ([score]) => score,
    });
    const rules = '50,50 70,30 30,70 25,25 10,10 2,2 25,0 0,25 5,0 0,5'.split(' ');
    const property = fc.property(canaries, (list) => {
      const coins = list.toSorted(([a], [b]) => a - b).map(([, coin]) => coin);
      const m = list.length;
      const outcomes = rules.map((rule) => {
        const [top, bottom] = rule.split(',').map((share) => Math.floor((m * +share) / 100));
        const wrong = coins.filter((coin, rank) => (coin ? rank < bottom : rank >= m - top));
        return { canaries: m, guesses: top + bottom, errors: wrong.length };
      });
      const values = Float64Array.from(list, ([score]) => score);
      const isIn = Uint8Array.from(list, ([, coin]) => coin);
      expect(byRank(values, isIn, 0.1)).toEqual({
        outcomes: outcomes.filter(({ guesses }) => guesses > 0),
        level: 0.01,
      });
    });
    fc.assert(property, { seed: 2 });
  });

  test('the best of several outcomes is the largest of their own bounds', () => {
    const each = [evidence(1000, 1000, 400), evidence(1000, 100, 5), evidence(1000, 20, 4)];
    const together = { outcomes: each.flatMap(({ outcomes }) => outcomes), level: 0.05 };
    expectJustBelow(new EpsDeltaBound(together).epsilonAt(1e-5), 2.165176);
  });

  test.each<[string, () => unknown]>([
    ['significance', () => auditOf([1], [0], { significance: 0.95 })],
    ['significance', () => auditOf([1], [0], { significance: 0 })],
    ['threshold', () => auditOf([1], [0], { threshold: NaN })],
    ['no option', () => auditOf([1], [0], { confidence: 0.9 } as never)],
    ['delta', () => auditOf([1], [0]).epsDelta().epsilonAt(NaN)],
    ['epsilon', () => auditOf([1], [0]).epsDelta().deltaAt(-1)],
    ['alpha', () => auditOf([1], [0]).attackBetaAt(2)],
    ['resamples', () => auditOf([1], [0]).attackAucInterval({ resamples: 1e9 })],
    ['assumeIndependence', () => auditOf([1], [0]).gdp({ assumeIndependence: 0 as never })],
  ])('refuses a bad %s', (words, call) => {
    expect(call).toThrow(ConfigurationError);
    expect(call).toThrow(words);
  });
});
