import { compose, dpsgd } from '../../../lib/accounting';
import { expectNear } from './exact';
import { cases } from './fixtures/reference-epsilons.json';
import { step } from './steps';

describe.each(cases)('$name, against dp_accounting', ({ name, phases, delta, standard, fine }) => {
  const process = compose(
    ...phases.map(({ noiseMultiplier, sampleRate, steps, ...truncation }) =>
      step(noiseMultiplier, sampleRate, truncation).repeat(steps),
    ),
  );

  test('agrees on the same grid', () => {
    expectNear(process.epsilonAt(delta, { discretization: 1e-4 }), standard, 1e-5);
  });

  test('is by default within 0.1% above a much finer grid', () => {
    const epsilon = process.epsilonAt(delta);
    // Error falls as the square of the step, so a grid 5 times finer keeps a 24th of the gap.
    // The closed form has no grid error at all.
    const ownError = (standard - fine) / 24 + (name === 'gaussian' ? 1e-9 : 0);
    expect(epsilon).toBeGreaterThanOrEqual(fine - ownError);
    expect(epsilon).toBeLessThanOrEqual(fine * 1.001);
  });
});

test('all metrics of σ = 1.1, rate 0.01, 1000 steps', () => {
  const process = step(1.1, 0.01).repeat(1000);
  expectNear(process.epsilonAt(1e-5), 1.51537);
  expectNear(process.advantage(), 0.140322);
  expectNear(process.betaAt(0.01), 0.974648);
  expectNear(process.riskAt(0.5), 0.429839);
});

test.each([
  [300, 5.5545],
  [50_000, 1.6304],
])('a batch of 256 capped at %d', (truncatedBatchSize, epsilon) => {
  const process = step(0.8, 256 / 50_000, { truncatedBatchSize, datasetSize: 50_000 });
  expectNear(process.repeat(1000).epsilonAt(1e-5), epsilon, 4e-5);
});

test('four workers that each sample the whole dataset', () => {
  const process = dpsgd.parallelPoisson(dpsgd.gaussian(0.8), { sampleRate: 0.01, workers: 4 });
  expectNear(process.repeat(1000).epsilonAt(1e-5), 14.91625);
});

test('users with two records', () => {
  const process = dpsgd.groupPoisson(dpsgd.gaussian(1), { sampleRate: 0.01, groupSize: 2 });
  expectNear(process.repeat(1000).epsilonAt(1e-5), 3.97909);
});

test('a logical batch of 80 in 1000 costs far more than its chunks of 10 would', () => {
  expect(step(1, 0.08).repeat(100).epsilonAt(1e-5)).toBeCloseTo(5.6, 1);
  expect(step(1, 0.01).repeat(100).epsilonAt(1e-5)).toBeCloseTo(0.72, 2);
});
