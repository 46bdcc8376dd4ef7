import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import {
  bestResponse,
  CalibrationError,
  ConfigurationError,
  optimalNoise,
  type Outcome,
  outcomeAt,
  simulate,
  type Utility,
} from '../../../lib/incentives';
import { meanReciprocal } from '../../../lib/tasks/incentives/squared-error';

const game = { subjects: 1000, trust: 'local' } as const;

// Continuous optima from SciPy, to half a unit in the last place.
test.each([
  ['local', 'accuracy', 1000, 1, 0.03286, 5],
  ['local', 'accuracy', 1000, 2, 0.12585, 5],
  ['local', 'accuracy', 1000, 3, 0.26196, 5],
  ['central', 'accuracy', 200, 3, 0.003023, 6],
  ['central', 'accuracy', 1000, 3, 0.0006, 6],
  ['local', 'welfare', 100, 1, 3.135, 3],
  ['local', 'welfare', 250, 1, 4.774, 3],
  ['local', 'welfare', 1000, 1, 8.379, 3],
  ['local', 'welfare', 5000, 1, 15.179, 3],
] as const)('%s %s, %d subjects, spread %d', (trust, objective, subjects, spread, σ, digits) => {
  expect(optimalNoise({ trust, objective, subjects, spread }).sigma).toBeCloseTo(σ, digits);
});

test('the exact ε stands beside the classical one', () => {
  expect(optimalNoise({ ...game, objective: 'welfare' })).toMatchObject({
    shareRate: expect.closeTo(0.9874, 4),
    classicalEpsilon: expect.closeTo(0.5782, 4),
    epsilon: expect.closeTo(0.413, 4),
  });
  expect(outcomeAt({ ...game, sigma: 1 }).shareRate).toBeCloseTo(0.841, 3);
  const { epsilon, reports } = outcomeAt({ ...game, trust: 'central', sigma: 0.01 });
  expect(epsilon).toBeCloseTo(outcomeAt({ ...game, sigma: 0.01 * reports }).epsilon, 9);
});

test('ten million subjects give the first-order optimum', () => {
  const subjects = 1e7;
  const { sigma } = optimalNoise({ subjects, trust: 'central', spread: 3, objective: 'accuracy' });
  expect(sigma * subjects).toBeCloseTo(1.5 / Math.sqrt(2 * Math.PI), 2);
});

test('the mean reciprocal equals the full binomial sum', () => {
  const rate = fc.double({ min: 1e-30, max: 0.99, noNaN: true });
  const property = fc.property(fc.integer({ min: 1, max: 100 }), rate, (n, s) => {
    let sum = 0;
    for (let k = 1, ways = n; k <= n; ways *= (n - k) / ++k) {
      sum += (ways * s ** k * (1 - s) ** (n - k)) / k;
    }
    expect(meanReciprocal(n, s) / sum).toBeCloseTo(1, 10);
  });
  fc.assert(property, { seed: 1 });
});

test.each<['linear' | 'bounded', Utility]>([
  ['linear', (c, p, sigma) => c * (0.7 - p / sigma)],
  ['bounded', (c, p, sigma) => c * (0.7 - Math.exp(p) / (1 + sigma))],
])('the numerical best response matches the %s rule', (name, utility) => {
  for (const sigma of [0.05, 1, 8]) {
    const closed = bestResponse({ utility: name, benefit: 0.7, concernDeviation: 1.5, sigma });
    expect(bestResponse({ utility, concernDeviation: 1.5, sigma })).toEqual({
      sharesWhen: [[-Infinity, expect.closeTo(closed.sharesWhen[0][1], 10)]],
      shareRate: expect.closeTo(closed.shareRate, 10),
      utility: expect.closeTo(closed.utility, 7),
    });
  }
});

test('a response need not be a threshold, and the indifferent stay out', () => {
  const { shareRate } = bestResponse({ utility: (c, p) => c * (1 - p * p), sigma: 1 });
  expect(shareRate).toBeCloseTo(0.682689492, 8);
  const nobody = outcomeAt({ ...game, utility: () => 0, prior: { deviation: 3 }, sigma: 1 });
  expect(nobody).toMatchObject({ shareRate: 0, error: 9 });
});

test.each([
  { trust: 'local', subjects: 30, sigma: 1 },
  { trust: 'central', subjects: 30, sigma: 0.1, spread: 3, utility: 'bounded' },
  { trust: 'local', subjects: 2, sigma: 0.2, prior: { mean: 5, deviation: 2 }, benefit: 2 },
  { trust: 'central', subjects: 30, sigma: 0.1, spread: 3, correlation: 0.9, concernDeviation: 2 },
] as const)('playing %j agrees with the closed forms', (options) => {
  const [exact, played] = [outcomeAt(options), simulate({ ...options, rounds: 8000 })];
  for (const name of ['shareRate', 'error', 'bias', 'utility', 'welfare'] as const) {
    expect(Math.abs(played[name] - exact[name])).toBeLessThan(4 * played.standardErrors[name]);
  }
  expect(played.standardErrors.error).toBeLessThan(0.05 * exact.error);
});

test('correlation biases the mean by the orthant formula, and a seed repeats', () => {
  const { bias } = outcomeAt({ ...game, sigma: 1e-12, correlation: 0.8 });
  expect(bias).toBeCloseTo(-Math.asin(0.8 / Math.SQRT2) / Math.PI, 9);
  const play = (seed: number) => simulate({ ...game, sigma: 1, rounds: 2, seed });
  expect(play(1)).toEqual(play(1));
  expect(play(1)).not.toEqual(play(2));
});

test('an objective of your own may carry a constraint', () => {
  const objective = ({ epsilon, error }: Outcome) => (epsilon <= 1 ? -error : -Infinity);
  const { epsilon } = optimalNoise({ ...game, objective });
  expect(epsilon).toBeLessThanOrEqual(1);
  expect(epsilon).toBeCloseTo(1, 6);
});

test('an objective with no optimum needs a limit, and bad options are refused', () => {
  const unbounded = { ...game, objective: 'welfare', utility: 'linear' } as const;
  expect(() => optimalNoise(unbounded)).toThrow(CalibrationError);
  expect(optimalNoise({ ...unbounded, minSigma: 0.1 }).sigma).toBe(0.1);
  for (const bad of [{ subjects: 0 }, { spread: NaN }, { objective: () => NaN }, { n: 1 }]) {
    expect(() => optimalNoise({ ...unbounded, ...bad })).toThrow(ConfigurationError);
  }
});

test('plots mark the optimum, and no TensorFlow.js is loaded', () => {
  // Vega is an ES module, which jest cannot load.
  const script = `const { plotGame, plotObjective } = require('./lib/incentives');
    console.log(Object.keys(require.cache).join());
    plotObjective({ subjects: 1000, trust: 'local', objective: 'welfare' }).then(console.log);
    plotGame({ trust: 'central' }).then(console.log);`;
  const output = String(execFileSync(process.execPath, ['--require', 'tsx/cjs', '-e', script]));
  expect(output).toMatch(/<svg.*Best at σ = 8.379/);
  expect(output).toMatch(/<svg.*The analyst adds noise once/);
  expect(output).not.toContain('@tensorflow');
});
