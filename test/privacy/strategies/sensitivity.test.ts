import fc from 'fast-check';
import {
  bandMfStrategy,
  bisrStrategy,
  bltStrategy,
  bsrStrategy,
  checkParticipation,
  checkResolvedStrategy,
  identityStrategy,
  lambdaCgdStrategy,
  largestColumnNorm,
  type Participation,
  type Recurrence,
  type ResolvedStrategy,
  resolveStrategy,
  sensitivityOf,
} from '../../../lib/privacy/strategies';
import { denseStrategy, gram, patterns } from './dense';

/** The largest sum of |CᵀC| over one pattern, by trying them all. */
function exhaustive(strategy: ResolvedStrategy, run: Participation): number {
  const x = gram(denseStrategy(strategy));
  const all = patterns(run.steps, run.minSep ?? 1, run.maxParticipations ?? run.steps);
  const sum = (steps: number[]): number =>
    steps.flatMap((i) => steps.map((j) => Math.abs(x[i][j]))).reduce((a, b) => a + b, 0);
  return Math.max(...all.map(sum));
}

function custom(recurrence: Recurrence, steps: number, normalized = false): ResolvedStrategy {
  return checkResolvedStrategy({ name: 'bsr', steps, recurrence, normalized });
}

function squared(strategy: ResolvedStrategy, run: Participation): number {
  return sensitivityOf(strategy, checkParticipation('test', run)) ** 2;
}

const run = { steps: 12, minSep: 3, maxParticipations: 3 };

test.each([
  ['BSR', resolveStrategy(bsrStrategy({ bandwidth: 4 }), run), 1.488281, 5.714844],
  [
    'plain λ-CGD',
    resolveStrategy(lambdaCgdStrategy({ lambda: 0.9, normalized: false }), run),
    4.843335,
    29.135694,
  ],
  ['λ-CGD', resolveStrategy(lambdaCgdStrategy({ lambda: 0.9 }), run), 1, 6.679444],
  ['BISR', resolveStrategy(bisrStrategy({ bandwidth: 4 }), run), 1, 4.792017],
  [
    'BLT',
    custom({ form: 'buffers', decays: [0.9, 0.5], weights: [0.2, 0.3] }, 12),
    1.527943,
    6.856886,
  ],
])('%s has the sensitivity that exhaustive search finds', (_, strategy, column, worst) => {
  expect(largestColumnNorm(strategy) ** 2).toBeCloseTo(column, 5);
  expect(exhaustive(strategy, run)).toBeCloseTo(worst, 5);
  expect(squared(strategy, run)).toBeCloseTo(worst, 5);
});

test('the earliest pattern is not trusted for coefficients that rise again', () => {
  // The earliest pattern gives 6, the worst 9, and jax_privacy's general bound 11.
  const strategy = custom({ form: 'pastOutputs', taps: [1, 0, 0, 0, 1] }, 12);
  expect(exhaustive(strategy, run)).toBe(9);
  expect(squared(strategy, run)).toBeGreaterThanOrEqual(9);
  expect(squared(strategy, run)).toBeLessThan(11);
});

test('the earliest pattern is not trusted for normalised columns', () => {
  // C has the first column (1, 1, 0, …). Its earliest pattern gives 3.
  const strategy = custom({ form: 'pastInputs', taps: [1, -1, 1, -1, 1, -1] }, 6, true);
  expect(squared(strategy, { steps: 6, maxParticipations: 2 })).toBeCloseTo(2 + Math.SQRT2, 9);
});

test('participation is unlimited unless a limit is given, and no more than fits', () => {
  const identity = identityStrategy();
  expect(identity.sensitivity({ steps: 9 })).toBeCloseTo(3, 12);
  expect(identity.sensitivity({ steps: 10, minSep: 3 })).toBeCloseTo(2, 12);
  expect(identity.sensitivity({ steps: 10, minSep: 3, maxParticipations: 100 })).toBeCloseTo(2, 12);
});

test('repeats cost more for a matrix that is not banded', () => {
  const long = { steps: 1000, minSep: 100, maxParticipations: 10 };
  const bsr = bsrStrategy({ bandwidth: 16 });
  expect((bsr.sensitivity(long) / Math.hypot(...bsr.coefficients(long))) ** 2).toBeCloseTo(10, 9);
  expect(lambdaCgdStrategy({ lambda: 0.99 }).sensitivity(long) ** 2).toBeCloseTo(19.6414, 3);
});

test('a run too long for the Gram matrix gets a close bound from the tails', () => {
  const [lambda, steps, minSep] = [0.999, 40_000, 2000];
  const norm = (t: number): number => Math.sqrt(1 - lambda ** (2 * (steps - t)));
  let exact = 0;
  for (let i = 0; i < steps; i += minSep) {
    for (let j = i; j < steps; j += minSep) {
      exact += ((i === j ? 1 : 2) * lambda ** (j - i) * norm(j)) / norm(i);
    }
  }
  const ratio = lambdaCgdStrategy({ lambda }).sensitivity({ steps, minSep }) ** 2 / exact;
  expect(ratio).toBeGreaterThanOrEqual(1);
  expect(ratio).toBeLessThan(1.001);
});

const runs = fc.record({
  steps: fc.integer({ min: 5, max: 11 }),
  minSep: fc.integer({ min: 1, max: 6 }),
  maxParticipations: fc.integer({ min: 1, max: 5 }),
});
const hundredths = (min: number, max: number): fc.Arbitrary<number> =>
  fc.integer({ min, max }).map((value) => value / 100);

test('every recipe is bounded, and within 10% of exhaustive search', () => {
  const width = fc.integer({ min: 2, max: 5 });
  const share = hundredths(0, 95);
  const strategies = fc.oneof(
    fc.record({ bands: width, momentum: share }).map(bandMfStrategy),
    fc.record({ maxBuffers: width, momentum: share }).map(bltStrategy),
    fc.record({ lambda: share, normalized: fc.boolean() }).map(lambdaCgdStrategy),
    fc.record({ bandwidth: width, beta: share, normalized: fc.boolean() }).map(bisrStrategy),
    fc.record({ bandwidth: width, beta: share }).map(bsrStrategy),
  );
  fc.assert(
    fc.property(strategies, runs, (strategy, pattern) => {
      const ratio =
        strategy.sensitivity(pattern) ** 2 /
        exhaustive(resolveStrategy(strategy, pattern), pattern);
      expect(ratio).toBeGreaterThanOrEqual(1);
      expect(ratio).toBeLessThan(1.1);
    }),
    { seed: 1, numRuns: 400 },
  );
});

test('coefficients of any sign and order are bounded', () => {
  const taps = fc
    .tuple(hundredths(20, 200), fc.array(hundredths(-150, 150), { maxLength: 4 }))
    .map(([first, rest]) => [first, ...rest]);
  const matrices = fc.oneof(
    taps.map((taps) => [{ form: 'pastOutputs', taps }, false] as const),
    fc
      .tuple(taps, fc.boolean())
      .map(([taps, unit]) => [{ form: 'pastInputs', taps }, unit] as const),
    fc
      .tuple(hundredths(0, 100), hundredths(0, 100), hundredths(-100, 150), hundredths(-100, 150))
      .map(
        ([a, b, c, d]) => [{ form: 'buffers', decays: [a, b], weights: [c, d] }, false] as const,
      ),
  );
  fc.assert(
    fc.property(matrices, runs, ([recurrence, normalized], pattern) => {
      const strategy = custom(recurrence, pattern.steps, normalized);
      expect(squared(strategy, pattern)).toBeGreaterThanOrEqual(exhaustive(strategy, pattern));
    }),
    { seed: 2, numRuns: 1000 },
  );
});
