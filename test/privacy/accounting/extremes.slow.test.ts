import { calibrate, compose, dpsgd, epsilonBudget } from '../../../lib/accounting';
import { expectTightBound } from './exact';
import { griddedGaussian, step } from './steps';

// The peak of a process of its own is what the limit of 2 GB is about; jest's holds other suites too.
const startingPeak = process.resourceUsage().maxRSS;
afterAll(() => expect(process.resourceUsage().maxRSS - startingPeak).toBeLessThan(2 * 2 ** 20));

describe.each([0.05, 0.5, 1000])('σ = %d', (sigma) => {
  test.each([1, 1e4, 1e9])('%d steps rise with the rate, up to the Gaussian', (steps) => {
    const [rare, usual, most, always] = [1e-7, 0.01, 0.99, 1].map((rate) =>
      step(sigma, rate).repeat(steps).epsilonAt(1e-5),
    );
    expect(rare).toBeGreaterThanOrEqual(0);
    expect([rare, usual, most, always].toSorted((a, b) => a - b)).toEqual([
      rare,
      usual,
      most,
      always,
    ]);
    expect(most).toBeGreaterThan(0.97 * always);
  });
});

test.each([1e-5, 1e-18])('a billion steps match their closed form at δ = %d', (delta) => {
  const exact = dpsgd.gaussian(1000).repeat(1e9).epsilonAt(delta);
  expectTightBound(griddedGaussian(1000).repeat(1e9).epsilonAt(delta), exact, 1e-3);
});

test('an ε past the overflow of its exponential', () => {
  const exact = dpsgd.gaussian(0.5).repeat(500).epsilonAt(1e-5);
  expect(exact).toBeGreaterThan(710);
  expectTightBound(griddedGaussian(0.5).repeat(500).epsilonAt(1e-5), exact, 1e-6);
});

test.each([0.01, 1000])('calibrating to ε = %d over the whole range of σ', (epsilon) => {
  const { achieved } = calibrate(
    epsilonBudget(epsilon, 1e-5),
    (sigma) => step(sigma, 0.01).repeat(1000),
    { min: 0.05, max: 1000 },
  );
  expectTightBound(epsilon, achieved, 1.01e-4);
});

test('10,000 different steps lie between those of their rounded noise', () => {
  const sigmas = Array.from({ length: 10_000 }, (_, i) => 1 + i / 10_000);
  const epsilon = (round: (sigma: number) => number): number =>
    compose(...sigmas.map((sigma) => step(round(sigma), 0.01))).epsilonAt(1e-5);
  const distinct = epsilon((sigma) => sigma);
  expect(distinct).toBeLessThan(epsilon((sigma) => Math.floor(sigma * 200) / 200));
  expect(distinct).toBeGreaterThan(epsilon((sigma) => Math.ceil(sigma * 200) / 200));
});

test.each([0.1, 1, 1000])('allocation over a billion steps at σ = %d amplifies', (sigma) => {
  const over = (t: number): number =>
    dpsgd.kOutOfT(dpsgd.gaussian(sigma), { k: 1, t }).epsilonAt(1e-8);
  expect(over(1e9 - 1)).toBeGreaterThan(0);
  expect(over(1e9 - 1)).toBeLessThan(over(100));
});

test.each([0.05, 1000])(
  'a group of 10,000 at σ = %d costs about what its mean count does',
  (sigma) => {
    const group = dpsgd.groupPoisson(dpsgd.gaussian(sigma), { sampleRate: 0.5, groupSize: 10_000 });
    const meanCount = dpsgd
      .gaussian(sigma / 5000)
      .repeat(100)
      .epsilonAt(1e-5);
    expectTightBound(group.repeat(100).epsilonAt(1e-5), meanCount, 0.02);
  },
);
