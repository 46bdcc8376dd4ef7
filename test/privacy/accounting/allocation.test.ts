import { dpsgd, type DpProcess } from '../../../lib/accounting';
import { call, expectation, expectNear, expectTightBound, gaussianDelta } from './exact';
import { step } from './steps';

function allocation(sigma: number, k: number, t: number): DpProcess {
  return dpsgd.kOutOfT(dpsgd.gaussian(sigma), { k, t });
}

test.each([0.5, 1, 4])('one step out of two at σ = %d bounds the quadrature', (sigma) => {
  const mu = 1 / sigma;
  const ratio = (z: number): number => Math.exp(mu * z - (mu * mu) / 2);
  const exact = expectation((z) => call(mu, 2 * Math.exp(mu) - ratio(z)) / 2, 40_000);
  expectTightBound(allocation(sigma, 1, 2).deltaAt(mu), exact, 3e-4);
  if (sigma === 1) expectNear(exact, 0.0592065);
});

test('one out of three bounds the quadrature in both directions', () => {
  const ratio = (z: number): number => Math.exp(z - 0.5);
  const excess = (strike: number, intervals: number): number =>
    expectation(
      (y) => expectation((z) => call(1, 3 * strike - ratio(y) - ratio(z)) / 3, intervals, 9),
      intervals,
      9,
    );
  const process = allocation(1, 1, 3);
  expectTightBound(process.deltaAt(1), excess(Math.E, 600), 1e-4);

  // E (1 − e R)₊ = 1 − e + e E (R − 1/e)₊, since R has mean 1.
  const { lowestLoss, step: h, masses } = process.pld().add;
  const add = masses.reduce(
    (sum, p, i) => sum - p * Math.min(0, Math.expm1(1 - lowestLoss - i * h)),
    0,
  );
  expectTightBound(add, 1 - Math.E + Math.E * excess(1 / Math.E, 300), 5e-4);
});

// A NumPy implementation on one grid of 0.005, and the lower ends of the brackets in Opake's tests.
test.each([
  [1, 8, 3.71858, 3.711],
  [1, 64, 1.79875, 1.792],
  [2, 64, 0.32973, 0.314],
])('σ = %d, one out of %d', (sigma, t, oneGrid, lowerBound) => {
  const epsilon = allocation(sigma, 1, t).epsilonAt(1e-8);
  expect(epsilon).toBeLessThanOrEqual(oneGrid);
  expect(epsilon).toBeGreaterThan(Math.max(lowerBound, oneGrid * 0.999));
});

test('ten out of a thousand', () => {
  expectNear(allocation(0.8, 10, 1000).epsilonAt(1e-5), 2.90786, 1e-4);
});

test.each([7, 1000, 123_457])('the ratio for one out of %d keeps its exact variance', (t) => {
  // E_P[e^L] − 1 is the variance of a mean of t ratios. Spreading may only raise it.
  const { lowestLoss, step: h, masses } = allocation(2, 1, t).pld().remove;
  const variance = masses.reduce((sum, p, i) => sum + p * Math.expm1(lowestLoss + i * h), 0);
  expectTightBound(variance, Math.expm1(1 / 4) / t, 3e-3);
});

test('uneven blocks compose blocks of two lengths', () => {
  const blocks = allocation(1, 1, 3)
    .repeat(2)
    .compose(allocation(1, 1, 4));
  expectNear(allocation(1, 3, 10).epsilonAt(1e-5), blocks.epsilonAt(1e-5), 1e-9);
});

test('total allocation is priced as block allocation', () => {
  const total = dpsgd.kOutOfT(dpsgd.gaussian(1), { k: 3, t: 10, allocation: 'total' });
  expect(total.epsilonAt(1e-5)).toBe(allocation(1, 3, 10).epsilonAt(1e-5));
});

test('every step, or very little noise, is the plain Gaussian', () => {
  expectTightBound(allocation(3, 9, 9).deltaAt(1), gaussianDelta(1, 1), 1e-12);
  expect(allocation(0.05, 1, 9).epsilonAt(1e-5)).toBe(dpsgd.gaussian(0.05).epsilonAt(1e-5));
});

test('neither allocation nor Poisson sampling bounds the other', () => {
  const [allocated, sampled] = [allocation(1, 1, 10), step(1, 0.1).repeat(10)];
  expect(allocated.advantage()).toBeCloseTo(0.152, 3);
  expect(sampled.advantage()).toBeCloseTo(0.142, 3);
  expect(allocated.epsilonAt(1e-8)).toBeLessThan(sampled.epsilonAt(1e-8));
});

test('a narrow mean of very many terms stays on a small grid', () => {
  // By the central limit theorem this is a Gaussian with σ√t.
  expectNear(allocation(100, 1, 1e6).advantage(), gaussianDelta(1e-5, 0), 5e-3);
});
